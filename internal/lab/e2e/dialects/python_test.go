package dialects

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/need"
	"github.com/sluice-llm/sluice/internal/lab/wiretest"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

func TestEachPythonSDKFinishesAToolLoopOnEachDialect(t *testing.T) {
	t.Parallel()
	python, provider := need.Python(t, "openai", "anthropic"), testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) {
		reasoned := wiretest.ReasonedIn[call.Model]
		switch {
		case strings.Contains(string(call.Body), "is fine"):
			call.Reply(historyIn(call))
		case call.Stream && call.Model == "responses": // this SDK wants every event of a stream that is passed on
			events, _ := wire.Replay(wire.Responses, []byte(reasoned.Whole))
			call.Raw(string(events))
			call.Close()
		case call.Stream:
			call.Raw(reasoned.Opening + reasoned.Rest)
			call.Close()
		default:
			call.Status(http.StatusOK, nil, reasoned.Whole)
		}
	})
	url := testbed.Serve(t, fmt.Sprintf(wiretest.EachDialect, provider.URL)).URL

	var complaints bytes.Buffer
	script := exec.CommandContext(t.Context(), python, "testdata/tool_loops.py", url, "chat", "responses", "messages")
	script.Env, script.Stderr = testbed.Environ(), &complaints
	printed, err := script.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &complaints)
	}
	var answers map[string]string
	testbed.Check(t, "read the answers", json.Unmarshal(printed, &answers))
	if len(answers) != 18 {
		t.Errorf("%d loops ran", len(answers))
	}
	for loop, saw := range answers {
		if saw != wantHistory {
			t.Errorf("%s: the model saw\n%s\nwant\n%s", loop, saw, wantHistory)
		}
	}
}
