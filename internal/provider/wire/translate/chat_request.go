package translate

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/chat"
	"github.com/sluice-llm/sluice/internal/provider/wire/messages"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// defaultMaxTokens fills a field that only the messages format requires. Every current model allows it.
const defaultMaxTokens int64 = 8192

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// ChatRequest turns a chat request into a messages request. Its error is an *Unsupported.
func ChatRequest(body []byte) (*messages.Request, error) {
	in, err := decode[chat.Request](body)
	if err != nil {
		return nil, err
	}
	out := &messages.Request{
		Model:         in.Model,
		MaxTokens:     cmp.Or(in.MaxCompletionTokens, in.MaxTokens, new(defaultMaxTokens)),
		Temperature:   unlessOne(in.Temperature),
		TopP:          unlessOne(in.TopP),
		TopK:          in.TopK,
		StopSequences: in.Stop,
		Stream:        in.Stream,
		Metadata:      messages.Metadata{UserID: cmp.Or(in.SafetyIdentifier, in.User)},
	}
	for _, carry := range [...]func(*chat.Request, *messages.Request) error{chatSampling, chatFormat, chatTools, chatToolChoice, chatTurns} {
		if err := carry(in, out); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// unlessOne drops a value of 1, the default, since newer models refuse the field whatever its value.
func unlessOne(value *float64) *float64 {
	if value != nil && *value == 1 {
		return nil
	}
	return value
}

func chatSampling(in *chat.Request, out *messages.Request) error {
	if in.Temperature != nil && *in.Temperature > 1 {
		return &Unsupported{"temperature", "is above 1, the most that the messages format allows"}
	}
	for _, stop := range in.Stop {
		if strings.TrimSpace(stop) == "" {
			return &Unsupported{"stop", "has a sequence that is only white space"}
		}
	}
	switch in.ReasoningEffort {
	case "", "low", "medium", "high", "xhigh", "max":
		out.OutputConfig.Effort = in.ReasoningEffort
	default:
		return noCounterpart("reasoning_effort", in.ReasoningEffort)
	}
	switch in.ServiceTier {
	case "", "auto":
	case "default":
		out.ServiceTier = "standard_only"
	default:
		return noCounterpart("service_tier", in.ServiceTier)
	}
	return nil
}

func chatFormat(in *chat.Request, out *messages.Request) error {
	format := in.ResponseFormat
	switch {
	case format == nil || format.Type == "text":
		return nil
	case format.Type != "json_schema":
		return noCounterpart("response_format", format.Type)
	case !rawjson.IsObject(format.JSONSchema.Schema):
		return &Unsupported{"response_format.json_schema.schema", "is not a JSON object"}
	}
	schema := format.JSONSchema.Schema
	if outer := format.JSONSchema.Description; outer != "" {
		parsed := gjson.ParseBytes(schema)
		described := rawjson.Copy(parsed)
		described.SetString("description", strings.TrimSpace(outer+"\n\n"+parsed.Get("description").Str))
		schema = described.Bytes()
	}
	out.OutputConfig.Format = &messages.Format{Type: "json_schema", Schema: schema}
	return nil
}

func chatTools(in *chat.Request, out *messages.Request) error {
	for i, tool := range in.Tools {
		f := tool.Function
		if tool.Type != "function" {
			return within(noCounterpart("type", tool.Type), "tools[%d]", i)
		}
		if !toolName.MatchString(f.Name) {
			return within(&Unsupported{"function.name", "is not 1 to 64 letters, digits, dashes and underscores"}, "tools[%d]", i)
		}
		schema, err := inputSchema(f.Parameters)
		if err != nil {
			return within(err, "tools[%d]", i)
		}
		out.Tools = append(out.Tools, messages.Tool{Name: f.Name, Description: f.Description, InputSchema: schema, Strict: f.Strict})
	}
	return nil
}

// inputSchema spells out what chat leaves implied: a tool's input is an object.
func inputSchema(parameters json.RawMessage) (json.RawMessage, error) {
	parsed := gjson.ParseBytes(parameters)
	switch {
	case parsed.Type == gjson.Null:
		return json.RawMessage(`{"type":"object","properties":{}}`), nil
	case !parsed.IsObject():
		return nil, &Unsupported{"function.parameters", "is not a JSON object"}
	case parsed.Get("type").Exists():
		return parameters, nil
	}
	typed := rawjson.Copy(parsed)
	typed.SetString("type", "object")
	return typed.Bytes(), nil
}

func chatToolChoice(in *chat.Request, out *messages.Request) error {
	serial := in.ParallelToolCalls != nil && !*in.ParallelToolCalls
	choice := messages.ToolChoice{DisableParallelToolUse: serial}
	switch kind := in.ToolChoice.Type; kind {
	case "", "auto":
		if len(in.Tools) == 0 || kind == "" && !serial {
			return nil
		}
		choice.Type = "auto"
	case "none":
		if len(in.Tools) == 0 {
			return nil
		}
		choice = messages.ToolChoice{Type: "none"}
	case "required":
		choice.Type = "any"
	case "function":
		choice.Type, choice.Name = "tool", in.ToolChoice.Function.Name
	default:
		return noCounterpart("tool_choice", kind)
	}
	out.ToolChoice = choice
	return nil
}
