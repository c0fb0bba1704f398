package translate

import (
	"encoding/json"
	"time"

	"github.com/sluice-llm/sluice/internal/provider/wire/chat"
	"github.com/sluice-llm/sluice/internal/provider/wire/messages"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

// MessagesStream turns the events of a streamed message into chat chunks.
type MessagesStream struct {
	includeUsage      bool
	head              chat.Answer // the fields that every chunk repeats
	usage             messages.Usage
	stopReason        string
	openCalls         map[int]*openCall // by the block's index, which counts texts too
	calls             int
	begun, hasContent bool
}

type openCall struct {
	index int
	// unsent is the input that the block began with. It counts only if no fragment follows.
	unsent string
}

// NewMessagesStream starts a translation. With includeUsage it ends in a usage chunk.
func NewMessagesStream(includeUsage bool, now time.Time) *MessagesStream {
	return &MessagesStream{
		includeUsage: includeUsage,
		head:         chat.Answer{Object: "chat.completion.chunk", Created: float64(now.Unix())},
		openCalls:    map[int]*openCall{},
	}
}

// HasContent reports whether any of the answer's content has been written.
func (s *MessagesStream) HasContent() bool { return s.hasContent }

// Push appends to dst the chunks that one event's data amounts to.
func (s *MessagesStream) Push(dst, data []byte) ([]byte, error) {
	// Counts are cumulative, so decoding into s.usage merges them.
	event := messages.Event{Usage: &s.usage, Index: new(0)}
	if json.Unmarshal(data, &event) != nil || event.Index == nil {
		return dst, errShape
	}
	switch event.Type {
	case messages.MessageStart:
		if event.Message == nil || s.begun {
			return dst, errShape
		}
		s.head.ID, s.head.Model, s.usage = event.Message.ID, event.Message.Model, event.Message.Usage
		return s.begin(dst), nil
	case messages.BlockStart:
		return s.startBlock(dst, *event.Index, event.Block)
	case messages.BlockDelta:
		return s.addToBlock(dst, *event.Index, event.Delta)
	case messages.BlockStop:
		if call := s.openCalls[*event.Index]; call != nil {
			delete(s.openCalls, *event.Index)
			return s.arguments(dst, call, call.unsent), nil
		}
	case messages.MessageDelta:
		if event.Delta.StopReason != "" {
			s.stopReason = event.Delta.StopReason
		}
	}
	return dst, nil
}

// End appends the last chunks. It is called only once the provider's stream is complete, so that a
// cut stream never gets a finish_reason.
func (s *MessagesStream) End(dst []byte) ([]byte, error) {
	reason, err := finishReason(s.stopReason)
	if err != nil {
		return dst, err
	}
	dst = s.chunk(s.begin(dst), []chat.Choice{{Delta: &chat.Delta{}, FinishReason: &reason}}, nil)
	if s.includeUsage {
		dst = s.chunk(dst, []chat.Choice{}, chatUsage(s.usage))
	}
	return sse.Event{Data: []byte(chat.Done)}.Append(dst), nil
}

func (s *MessagesStream) startBlock(dst []byte, index int, block *messages.AnswerBlock) ([]byte, error) {
	if block == nil {
		return dst, errShape
	}
	switch block.Type {
	case "text", "thinking", "redacted_thinking":
		return s.text(dst, orEmpty(block.Text), block.Thinking), nil
	case "tool_use":
		call := toolCall(block.ID, block.Name, block.Input)
		open := &openCall{s.calls, call.Function.Arguments}
		s.openCalls[index] = open
		s.calls++
		call.Index, call.Function.Arguments = &open.index, ""
		return s.say(dst, chat.Delta{ToolCalls: []chat.ToolCall{call}}), nil
	}
	return dst, errBlock
}

func (s *MessagesStream) addToBlock(dst []byte, index int, delta messages.Delta) ([]byte, error) {
	if delta.PartialJSON == "" {
		return s.text(dst, delta.Text, delta.Thinking), nil
	}
	call := s.openCalls[index]
	if call == nil {
		return dst, errShape
	}
	call.unsent = ""
	return s.arguments(dst, call, delta.PartialJSON), nil
}

func (s *MessagesStream) text(dst []byte, text, thinking string) []byte {
	if thinking != "" {
		dst = s.say(dst, chat.Delta{Reasoning: thinking})
	}
	if text != "" {
		dst = s.say(dst, chat.Delta{Content: chat.Text(text)})
	}
	return dst
}

func (s *MessagesStream) arguments(dst []byte, call *openCall, fragment string) []byte {
	if fragment == "" {
		return dst
	}
	return s.say(dst, chat.Delta{ToolCalls: []chat.ToolCall{{Index: &call.index, Function: chat.FunctionCall{Arguments: fragment}}}})
}

func (s *MessagesStream) say(dst []byte, delta chat.Delta) []byte {
	s.hasContent = true
	return s.chunk(s.begin(dst), []chat.Choice{{Delta: &delta}}, nil)
}

func (s *MessagesStream) begin(dst []byte) []byte {
	if s.begun {
		return dst
	}
	s.begun = true
	return s.chunk(dst, []chat.Choice{{Delta: &chat.Delta{Role: "assistant", Content: chat.Text("")}}}, nil)
}

func (s *MessagesStream) chunk(dst []byte, choices []chat.Choice, usage *chat.Usage) []byte {
	chunk := s.head
	chunk.Choices, chunk.Usage = choices, usage
	data, _ := json.Marshal(chunk) // strings and finite numbers always encode
	return sse.Event{Data: data}.Append(dst)
}
