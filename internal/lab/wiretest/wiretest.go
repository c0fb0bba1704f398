// Package wiretest has requests, answers and streams in each format, for tests. In every answer the
// model says "Héllo", then asks for the weather in Oslo and for the time.
package wiretest

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// Data writes unnamed events, as chat has them.
func Data(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

// Named writes events that are named by their type, as messages and responses have them.
func Named(data ...string) string {
	var stream strings.Builder
	for _, d := range data {
		stream.WriteString("event: " + gjson.Get(d, "type").Str + "\n" + Data(d))
	}
	return stream.String()
}

// Chunk is a chat chunk with that delta. An empty finish is null.
func Chunk(delta, finish string) string {
	reason := "null"
	if finish != "" {
		reason = `"` + finish + `"`
	}
	return chunkHead + `"choices":[{"index":0,"delta":` + delta + `,"finish_reason":` + reason + `}]}`
}

// Equal fails the test unless both are the same JSON value.
func Equal(t testing.TB, got []byte, want string) {
	t.Helper()
	var g, w any
	if err := json.Unmarshal([]byte(want), &w); err != nil {
		t.Fatalf("the wanted JSON is broken: %v", err)
	}
	if err := json.Unmarshal(got, &g); err != nil || !reflect.DeepEqual(g, w) {
		t.Errorf("got  %s\nwant %s", got, gjson.Get(want, "@ugly").Raw)
	}
}

const (
	chunkHead = `{"id":"c1","object":"chat.completion.chunk","created":7,"model":"m",`
	chatUsage = `"usage":{"prompt_tokens":1103,"completion_tokens":9,"total_tokens":1112,"prompt_tokens_details":{"cached_tokens":1000,"cache_write_tokens":100}}`
)

// The same conversation in both formats.
const (
	ChatRequest = `{"model":"smart","max_tokens":50,"temperature":0.5,"stop":["END"],"user":"u1","reasoning_effort":"low",
"tools":[{"type":"function","function":{"name":"weather","description":"Now.","parameters":{"type":"object"},"strict":true}}],
"tool_choice":"required","parallel_tool_calls":false,
"response_format":{"type":"json_schema","json_schema":{"name":"response","schema":{"type":"object"},"strict":true}},
"messages":[{"role":"system","content":"Be brief."},
{"role":"user","content":[{"type":"text","text":"Look"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}},
 {"type":"image_url","image_url":{"url":"https://example.com/a.png"}},{"type":"file","file":{"filename":"a.pdf","file_data":"data:application/pdf;base64,BBBB"}}]},
{"role":"assistant","content":null,"tool_calls":[{"id":"a","type":"function","function":{"name":"weather","arguments":"{\"city\":\"Oslo\"}"}},
 {"id":"b","type":"function","function":{"name":"time","arguments":"{}"}}]},
{"role":"tool","tool_call_id":"a","content":"Rain"},{"role":"tool","tool_call_id":"b","content":"Noon"},{"role":"user","content":"And?"}]}`

	MessagesRequest = `{"model":"smart","max_tokens":50,"temperature":0.5,"stop_sequences":["END"],"metadata":{"user_id":"u1"},
"tools":[{"name":"weather","description":"Now.","input_schema":{"type":"object"},"strict":true}],
"tool_choice":{"type":"any","disable_parallel_tool_use":true},
"output_config":{"effort":"low","format":{"type":"json_schema","schema":{"type":"object"}}},"system":"Be brief.",
"messages":[{"role":"user","content":[{"type":"text","text":"Look"},{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}},
 {"type":"image","source":{"type":"url","url":"https://example.com/a.png"}},{"type":"document","title":"a.pdf","source":{"type":"base64","media_type":"application/pdf","data":"BBBB"}}]},
{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"weather","input":{"city":"Oslo"}},{"type":"tool_use","id":"b","name":"time","input":{}}]},
{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"Rain"},{"type":"tool_result","tool_use_id":"b","content":"Noon"},{"type":"text","text":"And?"}]}]}`
)

// Whole answers. Each used 3 fresh, 100 cache-write and 1,000 cache-read input tokens, and 9 of output.
const (
	ChatAnswer = `{"id":"c1","object":"chat.completion","created":7,"model":"m","choices":[{"index":0,"message":{"role":"assistant","content":"Héllo",` +
		`"tool_calls":[{"id":"a","type":"function","function":{"name":"weather","arguments":"{\"city\":\"Oslo\"}"}},` +
		`{"id":"b","type":"function","function":{"name":"time","arguments":"{}"}}]},"finish_reason":"tool_calls"}],` + chatUsage + `}`

	MessagesAnswer = `{"id":"c1","type":"message","role":"assistant","model":"m","content":[{"type":"text","text":"Héllo"},` +
		`{"type":"tool_use","id":"a","name":"weather","input":{"city":"Oslo"}},{"type":"tool_use","id":"b","name":"time","input":{}}],` +
		`"stop_reason":"tool_use","stop_sequence":null,"usage":{"input_tokens":3,"cache_creation_input_tokens":100,"cache_read_input_tokens":1000,"output_tokens":9}}`

	ResponsesAnswer = `{"id":"c1","object":"response","status":"completed","error":null,"model":"m","output":[` +
		`{"type":"message","id":"i1","role":"assistant","content":[{"type":"output_text","text":"Héllo","annotations":[]}]},` +
		`{"type":"function_call","id":"i2","call_id":"a","name":"weather","arguments":"{\"city\":\"Oslo\"}"},` +
		`{"type":"function_call","id":"i3","call_id":"b","name":"time","arguments":"{}"}],` +
		`"usage":{"input_tokens":1103,"output_tokens":9,"total_tokens":1112,"input_tokens_details":{"cached_tokens":1000,"cache_write_tokens":100}}}`
)

// Parts of the same answers as streams. A start has no content yet, and a text ends after "Héllo".
var (
	ChatStart = Data(Chunk(`{"role":"assistant","content":""}`, ""))
	ChatText  = Data(Chunk(`{"content":"Hé"}`, ""), Chunk(`{"content":"llo"}`, ""))
	ChatCalls = Data(
		Chunk(`{"tool_calls":[{"index":0,"id":"a","type":"function","function":{"name":"weather","arguments":""}}]}`, ""),
		Chunk(`{"tool_calls":[{"index":0,"function":{"arguments":"{\"city\":"}}]}`, ""),
		Chunk(`{"tool_calls":[{"index":0,"function":{"arguments":"\"Oslo\"}"}}]}`, ""),
		Chunk(`{"tool_calls":[{"index":1,"id":"b","type":"function","function":{"name":"time","arguments":"{}"}}]}`, ""),
		Chunk(`{}`, "tool_calls"))
	ChatUsage  = Data(chunkHead + `"choices":[],` + chatUsage + `}`)
	ChatDone   = Data("[DONE]")
	ChatStream = ChatStart + ChatText + ChatCalls + ChatUsage + ChatDone

	MessagesStart = Named(
		`{"type":"message_start","message":{"id":"c1","type":"message","role":"assistant","model":"m","content":[],"stop_reason":null,"stop_sequence":null,`+
			`"usage":{"input_tokens":3,"cache_creation_input_tokens":100,"cache_read_input_tokens":1000,"output_tokens":1}}}`,
		`{"type":"ping"}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`)
	MessagesText = Named(
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"Hé"}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"llo"}}`)
	MessagesStream = MessagesStart + MessagesText + Named(
		`{"type":"content_block_stop","index":0}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"weather","input":{}}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"city\":"}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"\"Oslo\"}"}}`,
		`{"type":"content_block_stop","index":1}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"b","name":"time","input":{}}}`,
		`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":""}}`,
		`{"type":"content_block_stop","index":2}`,
		`{"type":"message_delta","delta":{"stop_reason":"tool_use","stop_sequence":null},"usage":{"input_tokens":null,"output_tokens":9}}`,
		`{"type":"message_stop"}`)
)
