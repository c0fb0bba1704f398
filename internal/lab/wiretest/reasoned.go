package wiretest

import "strings"

// Reasoned is the usual answer from a model that thinks "Hm" first.
type Reasoned struct {
	Whole string
	// The stream is Opening, which ends within the text, and then Rest.
	Opening, Rest string
	// Returned has, by path, the JSON that the provider wants in the next request, after one turn by the user.
	Returned map[string]string
}

const (
	reasoningItem = `{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"Hm"}],"encrypted_content":"secret"}`
	signature     = `{"google":{"thought_signature":"c2ln+/="}}`
)

func with(text, before, added string) string { return strings.Replace(text, before, added+before, 1) }

var reasonedResponse = with(ResponsesAnswer, `{"type":"message"`, reasoningItem+",")

// ReasonedIn has that answer by the name of its dialect. Chat's has both DeepSeek's reasoning and Gemini's signature.
var ReasonedIn = map[string]Reasoned{
	"chat": {
		Whole:    with(with(ChatAnswer, `"content"`, `"reasoning_content":"Hm",`), `"id":"a"`, `"extra_content":`+signature+`,`),
		Opening:  ChatStart + Data(Chunk(`{"reasoning_content":"H"}`, ""), Chunk(`{"reasoning_content":"m"}`, "")) + ChatText,
		Rest:     with(ChatCalls, `"id":"a"`, `"extra_content":`+signature+`,`) + ChatUsage + ChatDone,
		Returned: map[string]string{"messages.1.reasoning_content": `"Hm"`, "messages.1.tool_calls.#.extra_content": "[" + signature + "]"},
	},
	"messages": {
		Whole: with(MessagesAnswer, `{"type":"text"`, `{"type":"thinking","thinking":"Hm","signature":"c2ln+/="},{"type":"redacted_thinking","data":"secret"},`),
		Opening: strings.SplitAfter(MessagesStart, "\n\n")[0] + Named(
			`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"Hm"}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"c2ln+/="}}`,
			`{"type":"content_block_stop","index":0}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"redacted_thinking","data":"secret"}}`,
			`{"type":"content_block_stop","index":1}`,
			`{"type":"content_block_start","index":2,"content_block":{"type":"text","text":""}}`) + twoLater.Replace(MessagesText),
		Rest: twoLater.Replace(strings.TrimPrefix(MessagesStream, MessagesStart+MessagesText)),
		Returned: map[string]string{
			"messages.1.content.0": `{"type":"thinking","thinking":"Hm","signature":"c2ln+/="}`,
			"messages.1.content.1": `{"type":"redacted_thinking","data":"secret"}`,
		},
	},
	"responses": {
		Whole: reasonedResponse,
		Opening: Named(
			`{"type":"response.created","response":{"id":"c1","object":"response","status":"in_progress","model":"m","output":[]}}`,
			`{"type":"response.output_item.added","output_index":0,"item":{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"partial"}}`,
			`{"type":"response.reasoning_summary_text.delta","output_index":0,"item_id":"rs_1","summary_index":0,"delta":"Hm"}`,
			`{"type":"response.output_item.done","output_index":0,"item":`+reasoningItem+`}`,
			`{"type":"response.output_item.added","output_index":1,"item":{"type":"message","id":"i1","role":"assistant","content":[]}}`,
			`{"type":"response.output_text.delta","output_index":1,"item_id":"i1","content_index":0,"delta":"Hé"}`,
			`{"type":"response.output_text.delta","output_index":1,"item_id":"i1","content_index":0,"delta":"llo"}`),
		Rest: Named(
			`{"type":"response.output_item.done","output_index":1,"item":{"type":"message","id":"i1","role":"assistant","content":[{"type":"output_text","text":"Héllo"}]}}`,
			`{"type":"response.output_item.added","output_index":2,"item":{"type":"function_call","id":"i2","call_id":"a","name":"weather","arguments":""}}`,
			`{"type":"response.output_item.added","output_index":3,"item":{"type":"function_call","id":"i3","call_id":"b","name":"time","arguments":""}}`,
			`{"type":"response.function_call_arguments.delta","output_index":2,"item_id":"i2","delta":"{\"city\":"}`,
			`{"type":"response.function_call_arguments.delta","output_index":3,"item_id":"i3","delta":"{}"}`,
			`{"type":"response.function_call_arguments.delta","output_index":2,"item_id":"i2","delta":"\"Oslo\"}"}`,
			`{"type":"response.output_item.done","output_index":2,"item":{"type":"function_call","id":"i2","call_id":"a","name":"weather","arguments":"{\"city\":\"Oslo\"}"}}`,
			`{"type":"response.output_item.done","output_index":3,"item":{"type":"function_call","id":"i3","call_id":"b","name":"time","arguments":"{}"}}`,
			`{"type":"response.completed","response":`+reasonedResponse+`}`),
		Returned: map[string]string{"input.1": reasoningItem},
	},
}

var twoLater = strings.NewReplacer(`"index":0`, `"index":2`, `"index":1`, `"index":3`, `"index":2`, `"index":4`)

// EachDialect configures three models, each served in the dialect of its name by the server at %[1]s.
const EachDialect = `
providers:
  chat: {base_url: %[1]s/v1, dialects: [chat]}
  responses: {base_url: %[1]s/v1, dialects: [responses]}
  messages: {base_url: %[1]s, api: anthropic}
models:
  chat: [{provider: chat}]
  responses: [{provider: responses}]
  messages: [{provider: messages}]
`
