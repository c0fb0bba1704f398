package translate

import (
	"github.com/sluice-llm/sluice/internal/provider/wire/chat"
	"github.com/sluice-llm/sluice/internal/provider/wire/messages"
)

const maxChatStops = 4

// MessagesRequest turns a messages request into a chat request. Its error is an *Unsupported.
func MessagesRequest(body []byte) (*chat.Request, error) {
	in, err := decode[messages.Request](body)
	if err != nil {
		return nil, err
	}
	out := &chat.Request{
		Model:           in.Model,
		MaxTokens:       in.MaxTokens,
		Temperature:     unlessOne(in.Temperature),
		TopP:            unlessOne(in.TopP),
		Stop:            in.StopSequences,
		Stream:          in.Stream,
		ReasoningEffort: in.OutputConfig.Effort,
		User:            in.Metadata.UserID,
	}
	for _, carry := range [...]func(*messages.Request, *chat.Request) error{messagesSampling, messagesFormat, messagesTools, messagesTurns} {
		if err := carry(in, out); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func messagesSampling(in *messages.Request, out *chat.Request) error {
	if in.TopK != nil {
		return &Unsupported{"top_k", "has no counterpart"}
	}
	if len(in.StopSequences) > maxChatStops {
		return &Unsupported{"stop_sequences", "has more than the four that the chat format allows"}
	}
	switch in.ServiceTier {
	case "", "auto":
	case "standard_only":
		out.ServiceTier = "default"
	default:
		return noCounterpart("service_tier", in.ServiceTier)
	}
	return nil
}

func messagesFormat(in *messages.Request, out *chat.Request) error {
	format := in.OutputConfig.Format
	if format == nil {
		return nil
	}
	if format.Type != "json_schema" {
		return noCounterpart("output_config.format.type", format.Type)
	}
	// The messages format always enforces its schema; chat does so only when strict.
	schema := chat.JSONSchema{Name: "response", Schema: format.Schema, Strict: true}
	out.ResponseFormat = &chat.ResponseFormat{Type: "json_schema", JSONSchema: schema}
	return nil
}

func messagesTools(in *messages.Request, out *chat.Request) error {
	for i, tool := range in.Tools {
		if tool.Type != "" && tool.Type != "custom" {
			return within(noCounterpart("type", tool.Type), "tools[%d]", i)
		}
		function := chat.Function{Name: tool.Name, Description: tool.Description, Parameters: tool.InputSchema, Strict: tool.Strict}
		out.Tools = append(out.Tools, chat.Tool{Type: "function", Function: function})
	}
	switch choice := in.ToolChoice; choice.Type {
	case "", "auto", "none":
		if len(in.Tools) == 0 {
			return nil
		}
		out.ToolChoice.Type = choice.Type
	case "any":
		out.ToolChoice.Type = "required"
	case "tool":
		out.ToolChoice.Type, out.ToolChoice.Function.Name = "function", choice.Name
	default:
		return noCounterpart("tool_choice.type", choice.Type)
	}
	if in.ToolChoice.DisableParallelToolUse {
		out.ParallelToolCalls = new(false)
	}
	return nil
}
