package simulator

// message is an answer of Anthropic's API.
type message struct {
	ID      string      `json:"id"`
	Type    string      `json:"type"`
	Role    string      `json:"role"`
	Model   string      `json:"model"`
	Content []textBlock `json:"content"`
	messageStop
	Usage messageUsage `json:"usage"`
}

type textBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type messageStop struct {
	StopReason   *string `json:"stop_reason"`
	StopSequence *string `json:"stop_sequence"`
}

type messageUsage struct {
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
}

type tokenCount struct {
	InputTokens int `json:"input_tokens"`
}

type messageEvent struct {
	Type         string     `json:"type"`
	Message      *message   `json:"message,omitempty"`
	Index        *int       `json:"index,omitempty"`
	ContentBlock *textBlock `json:"content_block,omitempty"`
	// Delta is a textBlock or a messageStop.
	Delta any           `json:"delta,omitempty"`
	Usage *messageUsage `json:"usage,omitempty"`
}

type messageFormat struct{}

func (messageFormat) empty(a *Answer) *message {
	return &message{
		ID: "msg_" + a.id, Type: "message", Role: "assistant", Model: a.request.Model,
		Content: []textBlock{}, Usage: messageUsage{a.request.PromptTokens, a.tokens},
	}
}

func (messageFormat) stop(a *Answer) messageStop {
	return messageStop{StopReason: a.reason("end_turn", "max_tokens")}
}

func (messageFormat) send(a *Answer, event messageEvent) { a.send(event.Type, event) }

func (f messageFormat) whole(a *Answer) any {
	m := f.empty(a)
	m.Content, m.messageStop = []textBlock{{Type: "text", Text: a.text.String()}}, f.stop(a)
	return m
}

func (f messageFormat) open(a *Answer) {
	f.send(a, messageEvent{Type: "message_start", Message: f.empty(a)})
	f.send(a, messageEvent{Type: "content_block_start", Index: new(0), ContentBlock: &textBlock{Type: "text"}})
}

func (f messageFormat) token(a *Answer, text string) {
	f.send(a, messageEvent{Type: "content_block_delta", Index: new(0), Delta: textBlock{Type: "text_delta", Text: text}})
}

func (f messageFormat) close(a *Answer) {
	f.send(a, messageEvent{Type: "content_block_stop", Index: new(0)})
	f.send(a, messageEvent{Type: "message_delta", Delta: f.stop(a), Usage: &f.empty(a).Usage})
	f.send(a, messageEvent{Type: "message_stop"})
}
