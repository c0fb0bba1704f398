package translate

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/provider/wire/chat"
	"github.com/sluice-llm/sluice/internal/provider/wire/messages"
)

// These errors hold none of the answer's text, so they may be logged.
var (
	errShape      = errors.New("it does not have its API's shape")
	errBlock      = errors.New("it has a kind of content that the caller's format lacks")
	errStopReason = errors.New("it stopped for a reason that the caller's format lacks")
	errArguments  = errors.New("a tool call's arguments are not a JSON object")
)

// MessagesAnswer turns a whole message into a chat completion.
func MessagesAnswer(body []byte, now time.Time) ([]byte, error) {
	var in messages.Answer
	if json.Unmarshal(body, &in) != nil || in.Content == nil {
		return nil, errShape
	}
	message := chat.Message{Role: "assistant"}
	var text, thinking strings.Builder
	for _, block := range in.Content {
		switch block.Type {
		case "text":
			text.WriteString(orEmpty(block.Text))
		case "thinking", "redacted_thinking":
			thinking.WriteString(block.Thinking)
		case "tool_use":
			message.ToolCalls = append(message.ToolCalls, toolCall(block.ID, block.Name, block.Input))
		default:
			return nil, errBlock
		}
	}
	message.Reasoning = thinking.String()
	if text.Len() > 0 || message.ToolCalls == nil {
		message.Content = chat.Text(text.String())
	}
	reason, err := finishReason(orEmpty(in.StopReason))
	if err != nil {
		return nil, err
	}
	return json.Marshal(chat.Answer{
		ID: in.ID, Object: "chat.completion", Created: float64(now.Unix()), Model: in.Model,
		Choices: []chat.Choice{{Message: &message, FinishReason: &reason}},
		Usage:   chatUsage(in.Usage),
	})
}

// ChatAnswer turns a whole chat completion into a message.
func ChatAnswer(body []byte) ([]byte, error) {
	var in chat.Answer
	if json.Unmarshal(body, &in) != nil || len(in.Choices) != 1 || in.Choices[0].Message == nil {
		return nil, errShape
	}
	message, out := in.Choices[0].Message, emptyMessage(in)
	reason, err := stopReason(orEmpty(in.Choices[0].FinishReason), len(message.ToolCalls) > 0, message.Refusal != "")
	if err != nil {
		return nil, err
	}
	text, err := plainText(message.Content)
	if err != nil {
		return nil, err
	}
	text += message.Refusal
	if text != "" {
		out.Content = append(out.Content, messages.AnswerBlock{Type: "text", Text: &text})
	}
	for _, call := range message.ToolCalls {
		input, ok := toolInput(call.Function.Arguments)
		if !ok && reason != "max_tokens" {
			return nil, errArguments
		}
		out.Content = append(out.Content, toolUse(call, input))
	}
	out.StopReason, out.Usage = &reason, messagesUsage(in.Usage)
	return json.Marshal(out)
}

func emptyMessage(from chat.Answer) *messages.Answer {
	id := cmp.Or(from.ID, "msg_"+rand.Text())
	return &messages.Answer{ID: id, Type: "message", Role: "assistant", Model: from.Model, Content: []messages.AnswerBlock{}}
}

// toolUse makes up an id where a server gives none: the caller needs one to send the result back.
func toolUse(call chat.ToolCall, input json.RawMessage) messages.AnswerBlock {
	id := cmp.Or(toolUseID(call.ID), "toolu_"+rand.Text())
	return messages.AnswerBlock{Type: "tool_use", ID: id, Name: call.Function.Name, Input: input}
}

func plainText(content chat.Content) (string, error) {
	var text strings.Builder
	for _, part := range content {
		if part.Type != "text" && part.Type != "thinking" {
			return "", errBlock
		}
		text.WriteString(part.Text)
	}
	return text.String(), nil
}

func finishReason(stopReason string) (string, error) {
	switch stopReason {
	case "max_tokens", "model_context_window_exceeded":
		return "length", nil
	case "tool_use":
		return "tool_calls", nil
	case "refusal":
		return "content_filter", nil
	case "pause_turn", "schema_enforcement_failed":
		return "", errStopReason
	}
	return "stop", nil
}

// stopReason looks at whether tools were called, since with a forced tool chat says "stop", not "tool_calls".
func stopReason(finishReason string, calledTools, refused bool) (string, error) {
	switch {
	case finishReason == "abort":
		return "", errStopReason
	case finishReason == "length":
		return "max_tokens", nil
	case finishReason == "content_filter" || refused:
		return "refusal", nil
	case calledTools:
		return "tool_use", nil
	}
	return "end_turn", nil
}

func chatUsage(in messages.Usage) *chat.Usage {
	out := &chat.Usage{PromptTokens: in.InputTokens + in.CacheWriteTokens + in.CacheReadTokens, CompletionTokens: in.OutputTokens}
	out.TotalTokens = out.PromptTokens + out.CompletionTokens
	out.PromptDetails.CachedTokens, out.PromptDetails.CacheWriteTokens = in.CacheReadTokens, in.CacheWriteTokens
	out.CompletionDetails.ReasoningTokens = in.OutputDetails.ThinkingTokens
	return out
}

func messagesUsage(in *chat.Usage) messages.Usage {
	if in == nil {
		return messages.Usage{}
	}
	out := messages.Usage{
		CacheReadTokens:  in.PromptDetails.CachedTokens,
		CacheWriteTokens: in.PromptDetails.CacheWriteTokens,
		OutputTokens:     in.CompletionTokens,
	}
	out.InputTokens = max(0, in.PromptTokens-out.CacheReadTokens-out.CacheWriteTokens)
	out.OutputDetails.ThinkingTokens = in.CompletionDetails.ReasoningTokens
	return out
}

func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
