package wire

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/provider/wire/responses"
)

func TestEveryReadingOfARequestsReferencesIsFound(t *testing.T) {
	for fields, want := range map[string]string{
		`"previous_response_id":null,"conversation":"","input":"{\"id\":\"a\"}"`:                "",
		`"metadata":{"previous_response_id":"a"},"input":[1,"a",null,[{"id":"a"}],{"id":5}]`:    "",
		`"input":[{"id":"c"}],"conversation":{"id":"b"},"previous_response_id":"a"`:             "a b c",
		`"CONVERSATION":{"id":"a","ID":"b"},"Input":{"i\u0064":"\u0063"}`:                       "a b c",
		`"input":[{"id":"a","id":"b"},{"id":"a"},{"id":"c","role":"user"}]`:                     "a b c",
		`"input":[{"id":"a","Type":"message"},{"id":"b","type":"message","type":null}]`:         "a b",
		`"input":[{"id":"a","type":"item_reference","type":"message"}]`:                         "a",
		`"input":[{"id":"a","type":"message","content":[]},{"id":"b","type":"function_call"}]`:  "",
		`"input":[{"id":"a","type":"reasoning","encrypted_content":"x"}]`:                       "",
		`"input":[{"id":"a","type":"reasoning"},{"id":"b","role":"assistant","content":"yes"}]`: "a? b?",
		`"input":[{"id":"a","type":"reasoning"},{"id":"a"}]`:                                    "a",
		`"input":[{"id":"a"},{"id":"b"},{"id":"c"},{"id":"d"}]`:                                 "too many",
	} {
		found, all := responses.References([]byte("{"+fields+"}"), 3)
		var got []string
		for _, reference := range found {
			got = append(got, reference.Text+map[bool]string{true: "?"}[reference.Optional])
		}
		if !all {
			got = []string{"too many"}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", fields, got, want)
		}
	}
}

func TestAnAnswersIDsAreCollectedUnlessNoParserWouldStoreIt(t *testing.T) {
	const answer = `{"id":"r","conversation":{"id":"c"},"output":[{"id":"m"},{"type":"x"},{"id":"m"}]}`
	const all = "[{r false} {c true} {m false}]"
	for fields, want := range map[string]string{
		`"n":1`: all, `"store":null`: all, `"Store":false`: all, `"store":true,"store":false`: all, `"store":false,"STORE":true`: all,
		`"store":false`: "[]", `"stor\u0065":false`: "[]",
	} {
		exchange, err := Prepare(Target{Server: Server{API: OpenAI}}, Responses, []byte(`{"model":"m",`+fields+"}"), false)
		if err == nil {
			_, _, err = exchange.Answer([]byte(answer))
		}
		if got := fmt.Sprint(exchange.Issued.Take()); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", fields, got, err, want)
		}
	}
}
