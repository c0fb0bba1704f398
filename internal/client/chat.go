package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

const maxEventBytes = 32 << 20

// Models lists the names that can be asked for, in the edge's order.
func (c *Client) Models(ctx context.Context) ([]string, error) {
	list, err := call[struct{ Data []struct{ ID string } }](ctx, c, request{method: http.MethodGet, path: "/v1/models"})
	var names []string
	for _, model := range list.Data {
		names = append(names, model.ID)
	}
	return names, err
}

// Question is one prompt for a chat model.
type Question struct {
	Model, System, Prompt string
	Labels
}

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type chatRequest struct {
	Model    string        `json:"model"`
	Messages []chatMessage `json:"messages"`
	Stream   bool          `json:"stream,omitempty"`
}

func (q Question) request(streamed bool) request {
	body := chatRequest{Model: q.Model, Stream: streamed}
	if q.System != "" {
		body.Messages = append(body.Messages, chatMessage{"system", q.System})
	}
	body.Messages = append(body.Messages, chatMessage{"user", q.Prompt})
	return request{method: http.MethodPost, path: "/v1/chat/completions", labels: q.Labels, body: body}
}

// Ask returns the whole chat completion.
func (c *Client) Ask(ctx context.Context, q Question) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, q.request(false))
}

// AskStreaming writes the answer's text to w as it arrives. An answer that breaks off is an error.
func (c *Client) AskStreaming(ctx context.Context, q Question, w io.Writer) error {
	answer := &answerText{to: w, parser: sse.Parser{Limit: maxEventBytes}}
	if err := c.copyReply(ctx, q.request(true), answer); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	if err := answer.parser.Close(answer.take); err != nil {
		return err
	}
	if !answer.ended {
		return errors.New("the answer broke off before its end")
	}
	return nil
}

// answerText is a writer that parses a chat stream and passes on only the answer's text.
type answerText struct {
	to     io.Writer
	parser sse.Parser
	ended  bool
}

func (a *answerText) Write(piece []byte) (int, error) {
	return len(piece), a.parser.Feed(piece, a.take)
}

func (a *answerText) take(event sse.Event) error {
	if string(event.Data) == "[DONE]" {
		a.ended = true
		return nil
	}
	chunk := gjson.ParseBytes(event.Data)
	if event.Name == "error" || chunk.Get("error").Type != gjson.Null {
		return readError(http.StatusOK, event.Data)
	}
	choice := chunk.Get("choices.0")
	a.ended = a.ended || choice.Get("finish_reason").String() != ""
	_, err := io.WriteString(a.to, choice.Get("delta.content").String()+choice.Get("delta.refusal").String())
	return err
}
