package translate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/wire/chat"
	"github.com/sluice-llm/sluice/internal/provider/wire/messages"
)

func messagesTurns(in *messages.Request, out *chat.Request) error {
	if len(in.System) > 0 {
		system, err := systemTurn(in.System)
		if err != nil {
			return within(err, "system")
		}
		out.Messages = system
	}
	for i, message := range in.Messages {
		var (
			turns []chat.Message
			err   error
		)
		switch message.Role {
		case "system":
			turns, err = systemTurn(message.Content)
		case "user":
			turns, err = userTurns(message.Content)
		case "assistant":
			turns, err = assistantTurn(message.Content)
		default:
			return within(noCounterpart("role", message.Role), "messages[%d]", i)
		}
		if err != nil {
			return within(err, "messages[%d].content", i)
		}
		out.Messages = append(out.Messages, turns...)
	}
	if len(in.Messages) == 0 {
		return &Unsupported{"messages", "is empty"}
	}
	if out.Messages[len(out.Messages)-1].Role == "assistant" {
		return errPrefill
	}
	return nil
}

func systemTurn(content messages.Content) ([]chat.Message, error) {
	var texts []string
	for i, block := range content {
		if block.Type != "text" {
			return nil, within(noCounterpart("type", block.Type), "[%d]", i)
		}
		texts = append(texts, block.Text)
	}
	return []chat.Message{{Role: "system", Content: chat.Text(strings.Join(texts, "\n\n"))}}, nil
}

func assistantTurn(content messages.Content) ([]chat.Message, error) {
	turn := chat.Message{Role: "assistant"}
	var texts []string
	for i, block := range content {
		switch block.Type {
		case "text":
			texts = append(texts, block.Text)
		case "tool_use":
			turn.ToolCalls = append(turn.ToolCalls, toolCall(block.ID, block.Name, block.Input))
		default:
			return nil, within(noCounterpart("type", block.Type), "[%d]", i)
		}
	}
	if texts != nil || turn.ToolCalls == nil {
		turn.Content = chat.Text(strings.Join(texts, "\n\n"))
	}
	return []chat.Message{turn}, nil
}

func toolCall(id, name string, input []byte) chat.ToolCall {
	return chat.ToolCall{ID: id, Type: "function", Function: chat.FunctionCall{Name: name, Arguments: cmp.Or(string(input), "{}")}}
}

// userTurns gives each tool's result a turn of its own, and puts the rest into a user's turn after them.
func userTurns(content messages.Content) ([]chat.Message, error) {
	var (
		turns []chat.Message
		parts chat.Content
	)
	for i, block := range content {
		if block.Type == "tool_result" {
			turn, attachments, err := toolTurn(block)
			if err != nil {
				return nil, within(err, "[%d]", i)
			}
			turns, parts = append(turns, turn), append(parts, attachments...)
			continue
		}
		part, err := blockPart(block)
		if err != nil {
			return nil, within(err, "[%d]", i)
		}
		parts = append(parts, part)
	}
	parts = slices.DeleteFunc(parts, func(p chat.Part) bool { return p.Type == "text" && p.Text == "" })
	if len(parts) == 0 {
		if turns != nil {
			return turns, nil
		}
		parts = chat.Text("")
	}
	return append(turns, chat.Message{Role: "user", Content: parts}), nil
}

// toolTurn returns a result's images and files apart, since a tool's turn can hold only text.
func toolTurn(result messages.Block) (turn chat.Message, attachments chat.Content, err error) {
	var texts []string
	for i, block := range result.Content {
		part, err := blockPart(block)
		switch {
		case err != nil:
			return turn, nil, within(err, "content[%d]", i)
		case part.Type == "text":
			texts = append(texts, part.Text)
		default:
			attachments = append(attachments, part)
		}
	}
	text := strings.Join(texts, "\n\n")
	if result.IsError {
		text = "Error: " + text
	}
	return chat.Message{Role: "tool", ToolCallID: result.ToolUseID, Content: chat.Text(text)}, attachments, nil
}

func blockPart(block messages.Block) (chat.Part, error) {
	source := block.Source
	dataURL := func() string { return "data:" + source.MediaType + ";base64," + source.Data }
	switch {
	case block.Type == "text":
		return chat.Part{Type: "text", Text: block.Text}, nil
	case block.Type == "image" && source.Type == "url":
		return chat.Part{Type: "image_url", ImageURL: chat.ImageURL{URL: source.URL}}, nil
	case block.Type == "image" && source.Type == "base64":
		return chat.Part{Type: "image_url", ImageURL: chat.ImageURL{URL: dataURL()}}, nil
	case block.Type == "document" && source.Type == "base64":
		return chat.Part{Type: "file", File: chat.File{Filename: cmp.Or(block.Title, "document.pdf"), FileData: dataURL()}}, nil
	case block.Type == "document" && source.Type == "text":
		return chat.Part{Type: "text", Text: strings.TrimPrefix(block.Title+"\n\n"+source.Data, "\n\n")}, nil
	case block.Type == "image" || block.Type == "document":
		return chat.Part{}, noCounterpart("source.type", source.Type)
	}
	return chat.Part{}, noCounterpart("type", block.Type)
}
