package wire

import (
	"errors"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/lab/wiretest"
)

func calls(fragments ...string) string {
	stream := wiretest.ChatStart + wiretest.ChatText
	for _, fragment := range fragments {
		stream += wiretest.Data(wiretest.Chunk(`{"tool_calls":[`+fragment+`]}`, ""))
	}
	return stream + wiretest.Data(wiretest.Chunk(`{}`, "stop")) + wiretest.ChatUsage
}

var interleavedCalls = calls(
	`{"index":0,"id":"a","function":{"name":"weather","arguments":"{\"city\":"}}`,
	`{"index":1,"id":"b","function":{"name":"time","arguments":"{"}}`,
	`{"index":0,"function":{"arguments":"\"Oslo\"}"}}`,
	`{"index":1,"function":{"arguments":"}"}}`)

func TestChatStreamsBecomeOneWellFormedMessage(t *testing.T) {
	const weather, now = `"id":"a","function":{"name":"weather","arguments":"{\"city\":\"Oslo\"}"}}`, `"id":"b","function":{"name":"time"}}`
	for name, stream := range map[string]string{
		"plain":                  wiretest.ChatStream,
		"interleaved":            interleavedCalls,
		"no index":               calls("{"+weather, "{"+now),
		"all index 0":            calls(`{"index":0,`+weather, `{"index":0,`+now),
		"both in one":            calls(`{"index":0,` + weather + `,{"index":1,` + now),
		"late name":              calls(`{"index":0,"id":"a","function":{"arguments":"{"}}`, `{"index":0,"function":{"name":"weather","arguments":"\"city\":\"Oslo\"}"}}`, `{"index":1,`+now),
		"late name and no index": calls(`{"id":"a"}`, `{"function":{"name":"weather","arguments":"{\"city\":\"Oslo\"}"}}`, `{"id":"b"}`, `{"function":{"name":"time"}}`),
		"split name":             calls(`{"index":0,"id":"a","function":{"name":"we"}}`, `{"index":0,"function":{"name":"ather","arguments":{"city":"Oslo"}}}`, `{"index":1,`+now, `{"index":1,`+now),
		"Mistral's thinking":     wiretest.Data(wiretest.Chunk(`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hm"}]}]}`, "")) + wiretest.ChatStream,
		"Azure": wiretest.Data(`{"id":"","object":"","model":"","created":0,"choices":[],"prompt_filter_results":[]}`) +
			wiretest.ChatText + wiretest.ChatCalls + wiretest.Data(`{"id":"","choices":[{"index":0,"finish_reason":null}]}`) + wiretest.ChatUsage,
	} {
		t.Run(name, func(t *testing.T) {
			out, _, err := relay(t, OpenAI, Messages, hello, stream)
			if err != nil {
				t.Fatal(err)
			}
			checkBlocksFollowEachOther(t, out)
			whole, _ := Assemble(Messages, out)
			wiretest.Equal(t, whole, wiretest.MessagesAnswer)
		})
	}
}

func TestToolCallsAreNumberedFromZeroAfterText(t *testing.T) {
	out, _, err := relay(t, Anthropic, Chat, hello, wiretest.MessagesStream)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, event := range SplitEvents(out) {
		if call := gjson.GetBytes(event[len("data: "):], "choices.0.delta.tool_calls.0"); call.Exists() {
			got = append(got, call.Get("index").Raw+call.Get("id").Str+call.Get("function.arguments").Str)
		}
	}
	if want := `0a 0{"city": 0"Oslo"} 1b 1{}`; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
	if strings.Contains(string(out), "usage") {
		t.Errorf("the caller asked for no usage, and got\n%s", out)
	}
}

func TestOnlyACompleteStreamEnds(t *testing.T) {
	finish := wiretest.Data(wiretest.Chunk(`{}`, "stop"))
	for name, c := range map[string]struct {
		e               Endpoint
		request, stream string
		complete        bool
	}{
		"finish without DONE":  {Chat, hello, wiretest.ChatText + finish, true},
		"DONE without finish":  {Chat, hello, wiretest.ChatText + wiretest.ChatDone, true},
		"empty but finished":   {Chat, hello, wiretest.ChatStart + finish + wiretest.ChatDone, true},
		"neither":              {Chat, hello, wiretest.ChatText, false},
		"DONE alone":           {Chat, hello, wiretest.ChatStart + wiretest.ChatDone, false},
		"one of two choices":   {Chat, `{"model":"m","n":2}`, wiretest.ChatText + finish, false},
		"half an event":        {Chat, hello, wiretest.ChatText + `data: {"id":`, false},
		"no message_stop":      {Messages, hello, wiretest.MessagesStart + wiretest.MessagesText, false},
		"response cut by DONE": {Responses, hello, wiretest.Named(`{"type":"response.output_text.delta","delta":"Hi"}`) + wiretest.ChatDone, false},
		"response incomplete":  {Responses, hello, wiretest.Named(`{"type":"response.incomplete","response":{}}`), true},
	} {
		api := OpenAI
		if c.e == Messages {
			api = Anthropic
		}
		out, _, err := relay(t, api, c.e, c.request, c.stream)
		if (err == nil) != c.complete || c.e == Chat && strings.HasSuffix(string(out), wiretest.ChatDone) != c.complete {
			t.Errorf("%s: got %v after\n%s", name, err, out)
		}
	}
}

func TestErrorsInsideAStream(t *testing.T) {
	for event, status := range map[string]int{
		wiretest.Data(`{"error":{"message":"x","code":"server_is_overloaded"}}`):                      503,
		wiretest.Data(`{"error":{"code":429},"choices":[{"finish_reason":"error"}]}`):                 429,
		wiretest.Data(`{"choices":[{"finish_reason":"error"}]}`):                                      502,
		wiretest.Data(`{"choices":[],"x_groq":{"error":"stopped"}}`):                                  502,
		wiretest.Named(`{"type":"error","code":"context_length_exceeded","message":"x"}`):             400,
		wiretest.Named(`{"type":"response.failed","response":{"error":{"code":"server_error"}}}`):     500,
		wiretest.Named(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`): 529,
		"error: " + `{"code":400,"message":"too long","type":"exceed_context_size_error"}` + "\n\n":   400,
		"event: error\ndata: it broke\n\n":                                                            502,
	} {
		out, _, err := relay(t, OpenAI, Chat, hello, event)
		if reported, ok := errors.AsType[*InBandError](err); !ok || ReadError(reported.Body).Status() != status || len(out) > 0 {
			t.Errorf("%q: got %q, %v; want an error with status %d", event, out, err, status)
		}
	}
}

func TestUnnamedMessageEventsGetTheirNames(t *testing.T) {
	var unnamed string
	for line := range strings.Lines(wiretest.MessagesStream) {
		if !strings.HasPrefix(line, "event:") {
			unnamed += line
		}
	}
	if out, _, err := relay(t, Anthropic, Messages, hello, unnamed); err != nil || string(out) != wiretest.MessagesStream {
		t.Errorf("got %v after\n%s", err, out)
	}
}

func TestNullIsAsGoodAsEmpty(t *testing.T) {
	finish := wiretest.Data(`{"choices":[{"delta":null,"finish_reason":"stop"}]}`)
	out, s, err := relay(t, OpenAI, Chat, hello, finish+wiretest.Data(`{"choices":null,"usage":{"prompt_tokens":4}}`))
	if err != nil || string(out) != finish+wiretest.ChatDone || s.Usage().Input != 4 {
		t.Errorf("got %+v, %v after\n%s", s.Usage(), err, out)
	}
	whole, _ := Assemble(Chat, out)
	wiretest.Equal(t, whole, `{"object":"chat.completion","choices":[{"finish_reason":"stop","message":{"role":"assistant","content":null}}]}`)
}

func TestUsageOfAStream(t *testing.T) {
	groq := wiretest.Data(`{"choices":[{"finish_reason":"stop"}],"x_groq":{"usage":{"prompt_tokens":4,"completion_tokens":2}}}`)
	for name, c := range map[string]struct {
		api    API
		stream string
		want   Usage
	}{
		"chat":         {OpenAI, wiretest.ChatStream, Usage{Input: 1103, Output: 9, CacheRead: 1000, CacheWrite: 100, Reported: true}},
		"messages":     {Anthropic, wiretest.MessagesStream, Usage{Input: 1103, Output: 9, CacheRead: 1000, CacheWrite: 100, Reported: true}},
		"Groq":         {OpenAI, groq, Usage{Input: 4, Output: 2, Reported: true}},
		"cut messages": {Anthropic, wiretest.MessagesStart + wiretest.MessagesText, Usage{Input: 1103, Output: 2, CacheRead: 1000, CacheWrite: 100}},
	} {
		if _, s, _ := relay(t, c.api, Chat, hello, c.stream); s.Usage() != c.want {
			t.Errorf("%s: got %+v, want %+v", name, s.Usage(), c.want)
		}
	}
}
