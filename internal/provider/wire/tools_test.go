package wire

import (
	"errors"
	"slices"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/wiretest"
)

func TestNoToolsNameIsSentTwice(t *testing.T) {
	const spaced = `{"type":"namespace","name":"n","tools":[{"type":"function","name":"f"}]}`
	foundAgain := `"tools":[` + spaced + `],"input":[` + hi + `,{"type":"tool_search_output","tools":[` + spaced + `]}]`
	x := prepare(t, only(Messages), Responses, request(Responses, foundAgain), false)
	wiretest.Equal(t, at(x.Body, "tools.#.name"), `["n__f"]`)
	if !slices.Equal(x.Dropped, []string{"tools.repeated"}) {
		t.Errorf("dropped %q", x.Dropped)
	}

	err := Carries(only(Chat), Responses, request(Responses, `"tools":[`+spaced+`,{"type":"function","name":"n__f"}]`))
	if refusal, ok := errors.AsType[*RequestError](err); !ok || refusal.Param != "tools[1].name" {
		t.Errorf("two tools with one name got %v", err)
	}
}
