package translate

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/wire/chat"
	"github.com/sluice-llm/sluice/internal/provider/wire/messages"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

const pdf = "application/pdf"

// errPrefill applies in both directions: messages continues a final assistant turn, but chat starts a new one.
var errPrefill = &Unsupported{"messages", "ends with an assistant's turn, which the two formats treat differently"}

// chatTurns hoists the system prompts, and merges the turns so that user and assistant alternate.
func chatTurns(in *chat.Request, out *messages.Request) error {
	for i, message := range in.Messages {
		role, blocks, err := chatTurn(message)
		last := len(out.Messages) - 1
		switch {
		case err != nil:
			return within(err, "messages[%d]", i)
		case len(blocks) == 0:
		case role == "system":
			out.System = append(out.System, blocks...)
		case last >= 0 && out.Messages[last].Role == role:
			out.Messages[last].Content = append(out.Messages[last].Content, blocks...)
		default:
			out.Messages = append(out.Messages, messages.Message{Role: role, Content: blocks})
		}
	}
	if len(out.Messages) == 0 {
		return &Unsupported{"messages", "has no turn with content besides the system prompt"}
	}
	if out.Messages[len(out.Messages)-1].Role == "assistant" {
		return errPrefill
	}
	for _, message := range out.Messages {
		slices.SortStableFunc(message.Content, func(a, b messages.Block) int { return resultsFirst(a) - resultsFirst(b) })
	}
	return nil
}

func resultsFirst(block messages.Block) int {
	if block.Type == "tool_result" {
		return 0
	}
	return 1
}

func chatTurn(message chat.Message) (role string, blocks messages.Content, err error) {
	// A tool result's name only repeats that of its call, so it can be dropped.
	if message.Name != "" && message.Role != "tool" {
		return "", nil, &Unsupported{"name", "has no counterpart"}
	}
	blocks, err = chatParts(append(message.Content, chat.Part{Type: "refusal", Refusal: message.Refusal}))
	if err != nil {
		return "", nil, err
	}
	for i, call := range message.ToolCalls {
		block, err := chatCall(call)
		if err != nil {
			return "", nil, within(err, "tool_calls[%d]", i)
		}
		blocks = append(blocks, block)
	}
	switch message.Role {
	case "system", "developer":
		return "system", blocks, nil
	case "user", "assistant":
		return message.Role, blocks, nil
	case "tool":
		return "user", messages.Content{{Type: "tool_result", ToolUseID: toolUseID(message.ToolCallID), Content: blocks}}, nil
	}
	return "", nil, noCounterpart("role", message.Role)
}

func chatParts(parts chat.Content) (messages.Content, error) {
	var blocks messages.Content
	for i, part := range parts {
		block, err := chatPart(part)
		if err != nil {
			return nil, within(err, "content[%d]", i)
		}
		// The messages format refuses a text with nothing in it.
		if block.Type != "text" || strings.TrimSpace(block.Text) != "" {
			block.CacheControl = part.CacheControl
			blocks = append(blocks, block)
		}
	}
	return blocks, nil
}

func chatPart(part chat.Part) (messages.Block, error) {
	switch part.Type {
	case "text", "refusal":
		return messages.Block{Type: "text", Text: part.Text + part.Refusal}, nil
	case "image_url":
		source, err := imageSource(part.ImageURL)
		return messages.Block{Type: "image", Source: source}, err
	case "file":
		source := inlineSource(part.File.FileData)
		if source.MediaType != pdf {
			return messages.Block{}, &Unsupported{"file.file_data", "is not a PDF in a base64 data URL"}
		}
		return messages.Block{Type: "document", Source: source, Title: part.File.Filename}, nil
	}
	return messages.Block{}, noCounterpart("type", part.Type)
}

func imageSource(image chat.ImageURL) (messages.Source, error) {
	if !slices.Contains([]string{"", "auto", "high"}, image.Detail) {
		return messages.Source{}, noCounterpart("image_url.detail", image.Detail)
	}
	if strings.HasPrefix(image.URL, "https://") || strings.HasPrefix(image.URL, "http://") {
		return messages.Source{Type: "url", URL: image.URL}, nil
	}
	source := inlineSource(image.URL)
	switch source.MediaType {
	case "image/jpg":
		source.MediaType = "image/jpeg"
	case "image/jpeg", "image/png", "image/gif", "image/webp":
	default:
		return source, &Unsupported{"image_url.url", "is neither a web address nor a JPEG, PNG, GIF or WebP in a base64 data URL"}
	}
	return source, nil
}

// inlineSource splits a base64 data URL. Anything else gives a source without a media type.
func inlineSource(url string) messages.Source {
	head, data, _ := strings.Cut(url, ",")
	head, isData := strings.CutPrefix(head, "data:")
	if !isData || !strings.HasSuffix(head, ";base64") {
		return messages.Source{}
	}
	mediaType, _, _ := strings.Cut(head, ";")
	return messages.Source{Type: "base64", MediaType: strings.ToLower(mediaType), Data: data}
}

func chatCall(call chat.ToolCall) (messages.Block, error) {
	if call.Type != "" && call.Type != "function" {
		return messages.Block{}, noCounterpart("type", call.Type)
	}
	input, ok := toolInput(call.Function.Arguments)
	if !ok {
		return messages.Block{}, &Unsupported{"function.arguments", "is not a JSON object"}
	}
	return messages.Block{Type: "tool_use", ID: toolUseID(call.ID), Name: call.Function.Name, Input: input}, nil
}

// toolInput reads a call's arguments. If they are missing or not an object, the input is empty.
func toolInput(arguments string) (input json.RawMessage, ok bool) {
	input = json.RawMessage(arguments)
	if rawjson.IsObject(input) {
		return input, true
	}
	return json.RawMessage("{}"), strings.TrimSpace(arguments) == ""
}

var notInID = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// toolUseID escapes the characters that the messages format forbids in an id. Different ids stay different.
func toolUseID(id string) string {
	return notInID.ReplaceAllStringFunc(id, func(c string) string { return fmt.Sprintf("_%x", c) })
}
