package translate

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/lab/wiretest"
)

const hi = `{"role":"user","content":"Hi"}`

// request completes fields to a body. Without messages of their own they get one.
func request(fields string) []byte {
	if !strings.HasPrefix(fields, `"messages"`) {
		fields = `"messages":[` + hi + `],` + fields
	}
	return []byte(`{"model":"m",` + fields + `}`)
}

func user(part string) string { return `"messages":[{"role":"user","content":[` + part + `]}]` }

type carried struct{ fields, path, want string }

func checkCarried[T any](t *testing.T, translate func([]byte) (T, error), cases []carried) {
	for _, c := range cases {
		out, err := translate(request(c.fields))
		if err != nil {
			t.Errorf("%s: %v", c.fields, err)
			continue
		}
		body, _ := json.Marshal(out)
		wiretest.Equal(t, []byte(gjson.GetBytes(body, c.path).Raw), c.want)
	}
}

func checkRefused[T any](t *testing.T, translate func([]byte) (T, error), cases map[string]string) {
	for fields, field := range cases {
		_, err := translate(request(fields))
		if unsupported, ok := errors.AsType[*Unsupported](err); !ok || unsupported.Field != field {
			t.Errorf("%s: got %v, want a refusal of %s", fields, err, field)
		}
	}
}

func TestChatRequestCarries(t *testing.T) {
	const tool = `"tools":[{"type":"function","function":{"name":"f"}}]`
	checkCarried(t, ChatRequest, []carried{
		{`"n":1,"temperature":1.0,"top_p":1,"frequency_penalty":0.0,"logprobs":false,"seed":null,"metadata":{},"response_format":{"type":"text"},"tool_choice":"auto"`,
			"@this", `{"model":"m","max_tokens":8192,"messages":[` + hi + `]}`},
		{`"max_tokens":1,"max_completion_tokens":2`, "max_tokens", `2`},
		{`"stop":"x"`, "stop_sequences", `["x"]`},
		{tool, "tools", `[{"name":"f","input_schema":{"type":"object","properties":{}}}]`},
		{tool + `,"parallel_tool_calls":false`, "tool_choice", `{"type":"auto","disable_parallel_tool_use":true}`},
		{tool + `,"parallel_tool_calls":false,"tool_choice":"none"`, "tool_choice", `{"type":"none"}`},
		{tool + `,"tool_choice":{"type":"function","function":{"name":"f"}}`, "tool_choice", `{"type":"tool","name":"f"}`},
		{`"response_format":{"type":"json_schema","json_schema":{"name":"x","description":"D","schema":{"type":"object"}}}`,
			"output_config.format.schema", `{"type":"object","description":"D"}`},
		{`"messages":[{"role":"developer","content":"A"},` + hi + `,{"role":"system","content":[{"type":"text","text":"B","cache_control":{"type":"ephemeral"}}]}]`,
			"system", `[{"type":"text","text":"A"},{"type":"text","text":"B","cache_control":{"type":"ephemeral"}}]`},
		// An answer as an SDK sends it back, with empty text, then two results around a user's remark.
		{`"messages":[` + hi + `,{"role":"assistant","content":"","refusal":null,"annotations":[],"audio":null,"tool_calls":[
			{"id":"f.0","type":"function","function":{"name":"f","arguments":""}},{"id":"f:0","type":"function","function":{"name":"f","arguments":"{}"}}]},
			{"role":"tool","tool_call_id":"f.0","name":"f","content":""},` + hi + `,{"role":"tool","tool_call_id":"f:0","content":"2"}]`,
			"messages", `[` + hi + `,{"role":"assistant","content":[{"type":"tool_use","id":"f_2e0","name":"f","input":{}},{"type":"tool_use","id":"f_3a0","name":"f","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"f_2e0"},{"type":"tool_result","tool_use_id":"f_3a0","content":"2"},{"type":"text","text":"Hi"}]}]`},
	})
}

func TestChatRequestNamesWhatItCannotCarry(t *testing.T) {
	checkRefused(t, ChatRequest, map[string]string{
		`"n":2`: "n", `"logprobs":true`: "logprobs", `"seed":0`: "seed", `"temperature":1.5`: "temperature", `"stop":"\n"`: "stop",
		`"web_search_options":{}`: "web_search_options", `"added_next_year":false`: "added_next_year", `"max_tokens":"9"`: "max_tokens",
		`"response_format":{"type":"json_object"}`: "response_format", `"reasoning_effort":"none"`: "reasoning_effort",
		`"tools":[{"type":"function","function":{"name":"a.b"}}]`:                                  "tools[0].function.name",
		`"messages":[` + hi + `,{"role":"user","name":"Ann","content":"x"}]`:                       "messages[1].name",
		`"messages":[` + hi + `,{"role":"assistant","content":"x"}]`:                               "messages",
		`"messages":[{"role":"assistant","tool_calls":[{"id":"a","function":{"arguments":"{"}}]}]`: "messages[0].tool_calls[0].function.arguments",
		user(`{"type":"input_audio","input_audio":{"data":"AA"}}`):                                 "messages[0].content[0].input_audio",
		user(`{"type":"file","file":{"file_id":"f"}}`):                                             "messages[0].content[0].file.file_id",
		user(`{"type":"image_url","image_url":{"url":"data:image/svg+xml;base64,AA"}}`):            "messages[0].content[0].image_url.url",
	})
}

func TestMessagesRequestCarries(t *testing.T) {
	checkCarried(t, MessagesRequest, []carried{
		{`"thinking":{"type":"disabled"},"system":[{"type":"text","text":"A","cache_control":{"type":"ephemeral"}},{"type":"text","text":"B"}]`,
			"@this", `{"model":"m","messages":[{"role":"system","content":"A\n\nB"},` + hi + `]}`},
		{`"tool_choice":{"type":"tool","name":"f"}`, "tool_choice", `{"type":"function","function":{"name":"f"}}`},
		{user(`{"type":"tool_result","tool_use_id":"a","is_error":true,"content":[{"type":"text","text":"No"},{"type":"image","source":{"type":"url","url":"u"}}]}`),
			"messages", `[{"role":"tool","tool_call_id":"a","content":"Error: No"},{"role":"user","content":[{"type":"image_url","image_url":{"url":"u"}}]}]`},
		{user(`{"type":"document","title":"T","source":{"type":"text","media_type":"text/plain","data":"D"}}`), "messages.0.content", `"T\n\nD"`},
	})
}

func TestMessagesRequestNamesWhatItCannotCarry(t *testing.T) {
	checkRefused(t, MessagesRequest, map[string]string{
		`"top_k":5`: "top_k", `"thinking":{"type":"adaptive"}`: "thinking", `"stop_sequences":["a","b","c","d","e"]`: "stop_sequences",
		`"tools":[{"type":"web_search_20250305","name":"web_search"}]`:                      "tools[0].type",
		`"messages":[` + hi + `,{"role":"assistant","content":"{"}]`:                        "messages",
		`"messages":[{"role":"assistant","content":[{"type":"thinking","thinking":"Hm"}]}]`: "messages[0].content[0].thinking",
		user(`{"type":"document","source":{"type":"url","url":"u"}}`):                       "messages[0].content[0].source.type",
		user(`{"type":"document","citations":{"enabled":true}}`):                            "messages[0].content[0].citations",
		user(strings.Repeat(`{"content":[`, 9) + strings.Repeat(`]}`, 9)):                   "messages[0]" + strings.Repeat(".content[0]", 4) + ".content",
	})
}
