package simulator

import "fmt"

// completion is an answer or a chunk, of the chat or the completions API.
type completion struct {
	ID      string           `json:"id"`
	Object  string           `json:"object"`
	Created int64            `json:"created"`
	Model   string           `json:"model"`
	Choices []choice         `json:"choices"`
	Usage   *completionUsage `json:"usage,omitempty"`
}

type choice struct {
	Index        int          `json:"index"`
	Message      *chatMessage `json:"message,omitempty"`
	Delta        *chatMessage `json:"delta,omitempty"`
	Text         *string      `json:"text,omitempty"`
	FinishReason *string      `json:"finish_reason"`
}

type chatMessage struct {
	Role    string  `json:"role,omitempty"`
	Content *string `json:"content,omitempty"`
}

type completionUsage struct {
	PromptTokens     int `json:"prompt_tokens"`
	CompletionTokens int `json:"completion_tokens"`
	TotalTokens      int `json:"total_tokens"`
}

func (a *Answer) completion(object string, choices ...choice) completion {
	return completion{ID: "cmpl-" + a.id, Object: object, Created: a.created, Model: a.request.Model, Choices: choices}
}

func (a *Answer) withUsage(c completion) completion {
	c.Usage = &completionUsage{a.request.PromptTokens, a.tokens, a.request.PromptTokens + a.tokens}
	return c
}

func (a *Answer) closeCompletion(object string, last choice) {
	last.FinishReason = a.reason("stop", "length")
	a.send("", a.completion(object, last))
	if a.request.includeUsage {
		a.send("", a.withUsage(a.completion(object, []choice{}...)))
	}
	fmt.Fprint(a.w, "data: [DONE]\n\n")
}

const (
	chatChunk      = "chat.completion.chunk"
	textCompletion = "text_completion"
)

type chatFormat struct{}

func (chatFormat) whole(a *Answer) any {
	message := &chatMessage{Role: "assistant", Content: new(a.text.String())}
	return a.withUsage(a.completion("chat.completion", choice{Message: message, FinishReason: a.reason("stop", "length")}))
}

func (chatFormat) open(a *Answer) {
	a.send("", a.completion(chatChunk, choice{Delta: &chatMessage{Role: "assistant", Content: new("")}}))
}

func (chatFormat) token(a *Answer, text string) {
	a.send("", a.completion(chatChunk, choice{Delta: &chatMessage{Content: &text}}))
}

func (chatFormat) close(a *Answer) { a.closeCompletion(chatChunk, choice{Delta: &chatMessage{}}) }

type completionFormat struct{}

func (completionFormat) whole(a *Answer) any {
	return a.withUsage(a.completion(textCompletion, choice{Text: new(a.text.String()), FinishReason: a.reason("stop", "length")}))
}

func (completionFormat) open(*Answer) {}

func (completionFormat) token(a *Answer, text string) {
	a.send("", a.completion(textCompletion, choice{Text: &text}))
}

func (completionFormat) close(a *Answer) { a.closeCompletion(textCompletion, choice{Text: new("")}) }
