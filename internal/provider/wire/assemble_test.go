package wire

import (
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/wiretest"
)

func TestAssemble(t *testing.T) {
	for name, c := range map[string]struct {
		e            Endpoint
		stream, want string
	}{
		"chat":     {Chat, wiretest.ChatStream, wiretest.ChatAnswer},
		"messages": {Messages, wiretest.MessagesStream, wiretest.MessagesAnswer},
		"two text choices": {Completions, wiretest.Data(
			`{"id":"c","choices":[{"index":1,"text":"b\ud83d"},{"index":0,"text":"a","logprobs":{"tokens":["a"]}}]}`,
			`{"id":"c","choices":[{"index":0,"text":"c","logprobs":{"tokens":["c"]},"finish_reason":"stop"},{"index":1,"text":"\ude00","finish_reason":"length"}]}`),
			`{"id":"c","object":"text_completion","choices":[{"index":0,"text":"ac","logprobs":{"tokens":["a","c"]},"finish_reason":"stop"},{"index":1,"text":"b😀","finish_reason":"length"}]}`},
		"unknown fields": {Chat, wiretest.Data(
			`{"big":1,"choices":[{"delta":{"reasoning":"H","tool_calls":[{"id":"a","extra_content":{"s":"x"},"function":{"name":"f","arguments":"{}"}}]}}]}`,
			`{"choices":[{"delta":{"reasoning":"m"},"finish_reason":"stop"}]}`),
			`{"big":1,"object":"chat.completion","choices":[{"finish_reason":"stop","message":{"role":"assistant","content":null,"reasoning":"Hm",
			"tool_calls":[{"id":"a","extra_content":{"s":"x"},"function":{"name":"f","arguments":"{}"}}]}}]}`},
		"audio and the old call": {Chat, wiretest.Data(
			`{"choices":[{"delta":{"function_call":{"name":"f","arguments":"{"},"audio":{"id":"a","data":"AA","transcript":"H"}}}]}`,
			`{"choices":[{"delta":{"function_call":{"arguments":"}"},"audio":{"id":"a","data":"BB","transcript":"i"}}}]}`,
			`{"choices":[{"delta":{"audio":{"expires_at":7}}}]}`, "[DONE]"),
			`{"object":"chat.completion","choices":[{"message":{"role":"assistant","content":null,"function_call":{"name":"f","arguments":"{}"},
			"audio":{"id":"a","data":"AABB","transcript":"Hi","expires_at":7}}}]}`},
		"context management": {Messages, wiretest.Named(`{"type":"message_delta","context_management":{"applied_edits":[]}}`, `{"type":"message_stop"}`),
			`{"context_management":{"applied_edits":[]},"content":[],"usage":{}}`},
		"thinking and citations": {Messages, wiretest.Named(
			`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"Hm"}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"s"}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"text","text":"","citations":[]}}`,
			`{"type":"content_block_delta","index":1,"delta":{"type":"citations_delta","citation":{"n":1}}}`,
			`{"type":"content_block_delta","index":1,"delta":{"type":"citations_delta","citation":{"n":2}}}`,
			`{"type":"message_stop"}`),
			`{"content":[{"type":"thinking","thinking":"Hm","signature":"s"},{"type":"text","text":"","citations":[{"n":1},{"n":2}]}],"usage":{}}`},
	} {
		t.Run(name, func(t *testing.T) {
			whole, err := Assemble(c.e, []byte(c.stream))
			if err != nil {
				t.Fatal(err)
			}
			wiretest.Equal(t, whole, c.want)
		})
	}
}

func TestABrokenStreamIsNoShorterAnswer(t *testing.T) {
	for _, stream := range []string{"", wiretest.ChatText, wiretest.ChatText + string(ErrorEvent(Chat, 502, "x", "y")) + wiretest.ChatDone} {
		if whole, err := Assemble(Chat, []byte(stream)); err == nil {
			t.Errorf("%q became %s", stream, whole)
		}
	}
}

func TestAssembleUndoesReplay(t *testing.T) {
	for e, answer := range map[Endpoint]string{
		Chat: wiretest.ChatAnswer, Messages: wiretest.MessagesAnswer, Responses: wiretest.ResponsesAnswer,
		Completions: "{\n\"object\":\"text_completion\",\"choices\":[{\r\n\"index\":0,\"text\":\"a\",\"finish_reason\":\"stop\"}]}",
	} {
		stream, err := Replay(e, []byte(answer))
		if err != nil {
			t.Fatal(err)
		}
		checkEvents(t, stream)
		whole, _ := Assemble(e, stream)
		wiretest.Equal(t, whole, answer)
	}
}
