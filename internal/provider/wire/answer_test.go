package wire

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/lab/wiretest"
	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
)

// answerTo returns the caller's whole answer, from a provider's whole one or from its stream.
func answerTo(t testing.TB, target Target, caller Endpoint, body []byte, answer string) ([]byte, error) {
	t.Helper()
	streamed := !strings.HasPrefix(answer, "{")
	x := prepare(t, target, caller, body, streamed)
	if !streamed {
		whole, _, err := x.Answer([]byte(answer))
		return whole, err
	}
	events, _, err := push(&x, answer)
	if err != nil {
		return nil, err
	}
	return Assemble(caller, events)
}

// nextTurn sends an answer back as SDKs do, with a result for each call.
func nextTurn(e Endpoint, fields string, answer []byte) []byte {
	var turns []string
	results := func(ids, format string) (list []string) {
		for _, id := range gjson.GetBytes(answer, ids).Array() {
			list = append(list, fmt.Sprintf(format, id.Raw))
		}
		return list
	}
	switch e {
	case Chat:
		said := `choices.0.message.{role,content,tool_calls}`
		turns = append([]string{string(at(answer, said))}, results("choices.0.message.tool_calls.#.id", `{"role":"tool","tool_call_id":%s,"content":"Fine"}`)...)
	case Messages:
		blocks := results("content.#.id", `{"type":"tool_result","tool_use_id":%s,"content":"Fine"}`)
		turns = []string{string(at(answer, "{role,content}")), `{"role":"user","content":[` + strings.Join(blocks, ",") + `]}`}
	default:
		turns = append(results("output", "%s"), results("output.#.call_id", `{"type":"function_call_output","call_id":%s,"output":"Fine"}`)...)
		return request(e, fields+`"input":[`+hi+","+strings.Join(turns, ",")+"]")
	}
	return request(e, fields+`"messages":[`+hi+","+strings.Join(turns, ",")+"]")
}

func TestReasoningReturnsToItsAccountAndToNoOther(t *testing.T) {
	eachPair(t, func(t *testing.T, caller, provider Endpoint) {
		reasoned := wiretest.ReasonedIn[nameOf(provider)]
		elsewhere := only(provider)
		elsewhere.Origin = middle.NewOrigin("other", "other")
		for _, answer := range []string{reasoned.Whole, reasoned.Opening + reasoned.Rest} {
			for _, fields := range []string{`"stream":false`, `"thinking":{"type":"adaptive"}`} {
				got, err := answerTo(t, only(provider), caller, request(caller, fields), answer)
				if err != nil {
					t.Fatal(err)
				}
				if first := gjson.GetBytes(got, "content.0.type").Str; caller == Messages && (first == "thinking") != strings.Contains(fields, "thinking") {
					t.Errorf("with %s the first block is %s", fields, first)
				}
				next := nextTurn(caller, "", got)
				x := prepare(t, only(provider), caller, next, false)
				for path, want := range reasoned.Returned {
					wiretest.Equal(t, at(x.Body, path), want)
				}
				if len(x.Dropped) > 0 || strings.Count(string(x.Body), `id":"a"`) != 2 {
					t.Errorf("dropped %q from %s", x.Dropped, x.Body)
				}
				for _, target := range []Target{elsewhere, only(caller)} {
					x = prepare(t, target, caller, next, false)
					body := string(x.Body)
					leaks := strings.Contains(body, middle.MarkPrefix) || strings.Contains(body, "Hm") || strings.Contains(body, "secret") || strings.Contains(body, "c2ln")
					if leaks || len(x.Dropped) != 1 || strings.Count(body, `id":"a"`) != 2 || !strings.Contains(body, "Héllo") {
						t.Errorf("%v got %s, without %q", target.Dialects, body, x.Dropped)
					}
				}
			}
		}
	})
}

func TestOpenRoutersDetailsReturnJoined(t *testing.T) {
	detail := func(fields string) string {
		return wiretest.Chunk(`{"reasoning":"x","reasoning_details":[{"type":"reasoning.text","index":0,`+fields+`}]}`, "")
	}
	stream := wiretest.Data(detail(`"text":"H"`), detail(`"text":"m"`), detail(`"signature":"s"`)) + wiretest.ChatCalls
	got, err := answerTo(t, only(Chat), Responses, request(Responses, ""), stream)
	if err != nil {
		t.Fatal(err)
	}
	x := prepare(t, only(Chat), Responses, nextTurn(Responses, "", got), false)
	wiretest.Equal(t, at(x.Body, "messages.1.reasoning_details"), `[{"type":"reasoning.text","index":0,"text":"Hm","signature":"s"}]`)
}

func TestAForgedMarkNamesNoStoredState(t *testing.T) {
	target := only(Responses)
	content := fmt.Sprintf(`{"id":"a","seals":[{"in":"responses","by":%q,"data":{"type":"item_reference","id":"rs_theirs"}}]}`, target.Account)
	answer := strings.Replace(wiretest.ChatAnswer, `"id":"a"`, `"id":"`+middle.MarkPrefix+base64.RawURLEncoding.EncodeToString([]byte(content))+`"`, 1)
	x := prepare(t, target, Chat, nextTurn(Chat, "", []byte(answer)), false)
	wiretest.Equal(t, at(x.Body, "input.1"), `{"type":"reasoning","summary":[]}`)
}

func TestNamesAndIDsComeBackAsTheyWere(t *testing.T) {
	const tools = `"tools":[{"type":"custom","name":"apply_patch","format":{"type":"grammar","syntax":"lark","definition":"start: PATCH"}},
		{"type":"namespace","name":"mcp","tools":[{"type":"function","name":"files.read"}]}],`
	body := request(Responses, strings.TrimSuffix(tools, ","))
	sent := prepare(t, only(Chat), Responses, body, false).Body
	adapted, long := gjson.GetBytes(sent, "tools.1.function.name").Str, "functions.read:"+strings.Repeat("0", 40)
	if strings.Contains(adapted, ".") || !strings.Contains(gjson.GetBytes(sent, "tools.0.function.description").Str, "start: PATCH") {
		t.Errorf("sent %s", sent)
	}
	for _, answer := range []string{wiretest.ChatAnswer, wiretest.ChatStream} {
		answer = strings.NewReplacer("weather", "apply_patch", "city", "input", `"time"`, `"`+adapted+`"`, `"id":"b"`, `"id":"`+long+`"`).Replace(answer)
		got, err := answerTo(t, only(Chat), Responses, body, answer)
		if err != nil {
			t.Fatal(err)
		}
		wiretest.Equal(t, at(got, "[output.1.{type,name,input},output.2.{type,namespace,name}]"),
			`[{"type":"custom_tool_call","name":"apply_patch","input":"Oslo"},{"type":"function_call","namespace":"mcp","name":"files.read"}]`)
		next := nextTurn(Responses, tools, got)
		wiretest.Equal(t, at(prepare(t, only(Chat), Responses, next, false).Body, "messages.1.tool_calls.#.[id,function.name,function.arguments]"),
			`[["a","apply_patch","{\"input\":\"Oslo\"}"],["`+long+`","`+adapted+`","{}"]]`)
		mistral := only(Chat)
		mistral.Origin, mistral.ShortIDs = middle.NewOrigin("other", "other"), true
		ids := gjson.GetBytes(prepare(t, mistral, Responses, next, false).Body, "[messages.1.tool_calls.1.id,messages.3.tool_call_id]").Array()
		if len(ids[0].Str) != 9 || ids[0].Str != ids[1].Str {
			t.Errorf("Mistral got the ids %v", ids)
		}
	}
}

func TestStopReasons(t *testing.T) {
	for _, c := range []struct {
		caller, provider Endpoint
		answer, path     string
		reasons          map[string]string
	}{
		{Chat, Messages, `{"content":[],"stop_reason":%q}`, "choices.0.finish_reason", map[string]string{
			"end_turn": "stop", "stop_sequence": "stop", "max_tokens": "length", "model_context_window_exceeded": "length",
			"refusal": "content_filter", "pause_turn": "", "schema_enforcement_failed": "", "new": "",
		}},
		{Messages, Chat, `{"choices":[{"message":{},"finish_reason":%q}]}`, "stop_reason", map[string]string{
			"stop": "end_turn", "length": "max_tokens", "model_length": "max_tokens", "content_filter": "refusal", "abort": "", "insufficient_system_resource": "", "new": "",
		}},
		{Responses, Chat, wiretest.ChatText + wiretest.Data(`{"choices":[{"finish_reason":%q}]}`), "output.0.status", map[string]string{
			"stop": "completed", "model_length": "incomplete", "abort": "",
		}},
		{Chat, Responses, `{"output":[],"status":"incomplete","incomplete_details":{"reason":%q}}`, "choices.0.finish_reason", map[string]string{
			"max_output_tokens": "length", "content_filter": "content_filter", "steered": "",
		}},
	} {
		for reason, want := range c.reasons {
			out, err := answerTo(t, only(c.provider), c.caller, request(c.caller, ""), fmt.Sprintf(c.answer, reason))
			if got := gjson.GetBytes(out, c.path).Str; got != want || (err != nil) != (want == "") {
				t.Errorf("%s: got %q, %v; want %q", reason, got, err, want)
			}
		}
	}
}

func TestBrokenArgumentsFailUnlessTheLimitCutThem(t *testing.T) {
	broken := strings.Replace(wiretest.ChatAnswer, `\"Oslo\"}`, `\"Os`, 1)
	if _, err := answerTo(t, only(Chat), Messages, []byte(hello), broken); !errors.Is(err, middle.ErrArguments) {
		t.Errorf("got %v", err)
	}
	out, err := answerTo(t, only(Chat), Messages, []byte(hello), strings.Replace(broken, `"finish_reason":"tool_calls"`, `"finish_reason":"length"`, 1))
	if err != nil || gjson.GetBytes(out, "stop_reason").Str != "max_tokens" {
		t.Errorf("got %s, %v", out, err)
	}
}

func TestAnAnswerTranslatesBothWays(t *testing.T) {
	asChat, _ := answerTo(t, only(Messages), Chat, []byte(hello), wiretest.MessagesAnswer)
	wiretest.Equal(t, asChat, strings.Replace(wiretest.ChatAnswer, `"created":7`, `"created":`+string(at(asChat, "created")), 1))
	for provider, answer := range map[Endpoint]string{Chat: wiretest.ChatAnswer, Responses: wiretest.ResponsesAnswer} {
		asMessage, _ := answerTo(t, only(provider), Messages, []byte(hello), answer)
		wiretest.Equal(t, asMessage, wiretest.MessagesAnswer)
	}
}

func TestSparseResponseStreamsAreRead(t *testing.T) {
	end := `{"type":"response.completed","response":` + wiretest.ResponsesAnswer + `}`
	start := `{"type":"response.created","response":{"id":"c1","model":"m"}}`
	done := func(i string) string {
		return `{"type":"response.output_item.done","item":` + gjson.Get(wiretest.ResponsesAnswer, "output."+i).Raw + `}`
	}
	for name, stream := range map[string]string{
		"only the end":    wiretest.Named(end),
		"only done items": wiretest.Named(start, done("0"), done("1"), done("2"), end),
		"no indexes":      wiretest.Named(start, `{"type":"response.output_text.delta","item_id":"i1","delta":"Héllo"}`, done("1"), done("0"), done("2"), end),
		"only text":       wiretest.Named(start, `{"type":"response.output_text.delta","delta":"Héllo"}`, end),
	} {
		t.Run(name, func(t *testing.T) {
			got, err := answerTo(t, only(Responses), Messages, []byte(hello), stream)
			if err != nil {
				t.Fatal(err)
			}
			wiretest.Equal(t, got, wiretest.MessagesAnswer)
		})
	}
}
