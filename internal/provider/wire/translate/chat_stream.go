package translate

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/wire/chat"
	"github.com/sluice-llm/sluice/internal/provider/wire/messages"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

// ChatStream turns the chunks of a streamed chat completion into the events of a message. Its zero
// value is ready for use.
//
// A message's blocks follow one another, while chat may interleave its tool calls. So one block is
// open and relayed as it comes. If another begins while the open call's arguments are unfinished,
// it and all later ones wait for the end of the stream.
type ChatStream struct {
	head         chat.Answer
	finishReason string
	counter      chat.CallCounter
	calls        []*block
	text         *block // the block that more text would join, if any
	open         *block
	waiting      []*block
	opened       int

	begun, refused bool
}

type block struct {
	start messages.AnswerBlock
	// body is all of a call's arguments, or the text that is waiting.
	body   []byte
	closed bool
}

func (b *block) isCall() bool { return b.start.Type == "tool_use" }

// HasContent reports whether any of the answer's content has been written.
func (s *ChatStream) HasContent() bool { return s.opened > 0 }

// Push appends to dst the events that one chunk amounts to.
func (s *ChatStream) Push(dst, data []byte) ([]byte, error) {
	var chunk chat.Answer
	if json.Unmarshal(data, &chunk) != nil || len(chunk.Choices) > 1 {
		return dst, errShape
	}
	// Azure's first chunk has neither id nor model.
	s.head.ID, s.head.Model = cmp.Or(s.head.ID, chunk.ID), cmp.Or(s.head.Model, chunk.Model)
	s.head.Usage = cmp.Or(chunk.Usage, s.head.Usage)
	if len(chunk.Choices) == 0 {
		return dst, nil
	}
	s.finishReason = cmp.Or(orEmpty(chunk.Choices[0].FinishReason), s.finishReason)
	delta := chunk.Choices[0].Delta
	if delta == nil {
		return dst, nil
	}
	text, err := plainText(delta.Content)
	if err != nil {
		return dst, err
	}
	s.refused = s.refused || delta.Refusal != ""
	dst = s.addText(dst, text+delta.Refusal)
	for _, fragment := range delta.ToolCalls {
		dst, err = s.addCall(dst, fragment)
		if err != nil {
			return dst, err
		}
	}
	return dst, nil
}

// End appends the last events. It is called only once the provider's stream is complete.
func (s *ChatStream) End(dst []byte) ([]byte, error) {
	reason, err := stopReason(s.finishReason, len(s.calls) > 0, s.refused)
	if err != nil {
		return dst, err
	}
	for _, call := range s.calls {
		if _, ok := toolInput(string(call.body)); !ok && reason != "max_tokens" {
			return dst, errArguments
		}
	}
	for _, b := range s.waiting {
		dst = s.write(s.openBlock(dst, b), string(b.body))
	}
	dst = s.closeBlock(dst)
	usage := messagesUsage(s.head.Usage)
	dst = s.emit(dst, messages.Event{Type: messages.MessageDelta, Delta: messages.Delta{StopReason: reason}, Usage: &usage})
	return s.emit(dst, messages.Event{Type: messages.MessageStop}), nil
}

func (s *ChatStream) addText(dst []byte, text string) []byte {
	if text == "" {
		return dst
	}
	if s.text == nil {
		s.text = &block{start: messages.AnswerBlock{Type: "text", Text: new("")}}
		dst = s.beginBlock(dst, s.text)
	}
	if s.text != s.open {
		s.text.body = append(s.text.body, text...)
		return dst
	}
	return s.write(dst, text)
}

func (s *ChatStream) addCall(dst []byte, fragment chat.ToolCall) ([]byte, error) {
	number := s.counter.Number(fragment)
	if number == len(s.calls) {
		if fragment.Function.Name == "" {
			return dst, errShape
		}
		s.calls, s.text = append(s.calls, &block{start: toolUse(fragment, json.RawMessage("{}"))}), nil
		dst = s.beginBlock(dst, s.calls[number])
	}
	call, arguments := s.calls[number], fragment.Function.Arguments
	if blank := strings.TrimSpace(arguments) == ""; blank && (call.closed || len(call.body) == 0) {
		return dst, nil
	}
	if call.closed {
		return dst, errArguments
	}
	call.body = append(call.body, arguments...)
	if call == s.open {
		dst = s.write(dst, arguments)
	}
	return dst, nil
}

func (s *ChatStream) beginBlock(dst []byte, b *block) []byte {
	if len(s.waiting) > 0 || s.open != nil && s.open.isCall() && !rawjson.IsObject(s.open.body) {
		s.waiting = append(s.waiting, b)
		return dst
	}
	return s.openBlock(dst, b)
}

func (s *ChatStream) openBlock(dst []byte, b *block) []byte {
	dst = s.closeBlock(dst)
	s.open = b
	s.opened++
	return s.emit(dst, messages.Event{Type: messages.BlockStart, Index: new(s.opened - 1), Block: &b.start})
}

func (s *ChatStream) write(dst []byte, fragment string) []byte {
	if fragment == "" {
		return dst
	}
	delta := messages.Delta{Type: "text_delta", Text: fragment}
	if s.open.isCall() {
		delta = messages.Delta{Type: "input_json_delta", PartialJSON: fragment}
	}
	return s.emit(dst, messages.Event{Type: messages.BlockDelta, Index: new(s.opened - 1), Delta: delta})
}

func (s *ChatStream) closeBlock(dst []byte) []byte {
	if s.open == nil {
		return dst
	}
	s.open.closed = true
	return s.emit(dst, messages.Event{Type: messages.BlockStop, Index: new(s.opened - 1)})
}

func (s *ChatStream) emit(dst []byte, event messages.Event) []byte {
	if !s.begun {
		s.begun = true
		dst = s.emit(dst, messages.Event{Type: messages.MessageStart, Message: emptyMessage(s.head)})
	}
	data, _ := json.Marshal(event) // strings, integers and "{}" always encode
	return sse.Event{Name: event.Type, Data: data}.Append(dst)
}
