package simulator

// response is an answer of OpenAI's Responses API.
type response struct {
	ID                string             `json:"id"`
	Object            string             `json:"object"`
	CreatedAt         int64              `json:"created_at"`
	Status            string             `json:"status"`
	IncompleteDetails *incompleteDetails `json:"incomplete_details"`
	Model             string             `json:"model"`
	Output            []outputItem       `json:"output"`
	ParallelToolCalls bool               `json:"parallel_tool_calls"`
	ToolChoice        string             `json:"tool_choice"`
	Tools             emptyList          `json:"tools"`
	Usage             *responseUsage     `json:"usage"`
	Conversation      conversation       `json:"conversation,omitzero"`
}

type conversation struct {
	ID string `json:"id"`
}

type emptyList [0]struct{}

type incompleteDetails struct {
	Reason string `json:"reason"`
}

type outputItem struct {
	ID      string       `json:"id"`
	Type    string       `json:"type"`
	Role    string       `json:"role"`
	Status  string       `json:"status"`
	Content []outputText `json:"content"`
}

type outputText struct {
	Type        string    `json:"type"`
	Text        string    `json:"text"`
	Annotations emptyList `json:"annotations"`
}

type responseUsage struct {
	InputTokens  int `json:"input_tokens"`
	InputDetails struct {
		CachedTokens int `json:"cached_tokens"`
	} `json:"input_tokens_details"`
	OutputTokens  int `json:"output_tokens"`
	OutputDetails struct {
		ReasoningTokens int `json:"reasoning_tokens"`
	} `json:"output_tokens_details"`
	TotalTokens int `json:"total_tokens"`
}

type responseEvent struct {
	Type           string      `json:"type"`
	SequenceNumber int         `json:"sequence_number"`
	Response       *response   `json:"response,omitempty"`
	OutputIndex    *int        `json:"output_index,omitempty"`
	Item           *outputItem `json:"item,omitempty"`
	ItemID         string      `json:"item_id,omitempty"`
	ContentIndex   *int        `json:"content_index,omitempty"`
	Part           *outputText `json:"part,omitempty"`
	Delta          *string     `json:"delta,omitempty"`
	Text           *string     `json:"text,omitempty"`
	Logprobs       *emptyList  `json:"logprobs,omitempty"`
}

type responseFormat struct{}

func (responseFormat) begun(a *Answer) *response {
	return &response{
		ID: "resp_" + a.id, Object: "response", CreatedAt: a.created, Status: "in_progress",
		Model: a.request.Model, Output: []outputItem{}, ToolChoice: "auto", Conversation: conversation{a.request.conversation},
	}
}

func (f responseFormat) ended(a *Answer) *response {
	r := f.begun(a)
	r.Status = *a.reason("completed", "incomplete")
	if a.truncated {
		r.IncompleteDetails = &incompleteDetails{Reason: "max_output_tokens"}
	}
	r.Output = []outputItem{f.item(a, r.Status, []outputText{{Type: "output_text", Text: a.text.String()}})}
	input := a.request.PromptTokens
	r.Usage = &responseUsage{InputTokens: input, OutputTokens: a.tokens, TotalTokens: input + a.tokens}
	return r
}

func (responseFormat) item(a *Answer, status string, content []outputText) outputItem {
	return outputItem{ID: "msg_" + a.id, Type: "message", Role: "assistant", Status: status, Content: content}
}

func (responseFormat) send(a *Answer, event responseEvent) {
	event.SequenceNumber = a.events
	a.send(event.Type, event)
}

// sendOfPart sends an event about the answer's one piece of text.
func (f responseFormat) sendOfPart(a *Answer, event responseEvent) {
	event.ItemID, event.OutputIndex, event.ContentIndex = "msg_"+a.id, new(0), new(0)
	f.send(a, event)
}

func (f responseFormat) whole(a *Answer) any { return f.ended(a) }

func (f responseFormat) open(a *Answer) {
	item := f.item(a, "in_progress", []outputText{})
	f.send(a, responseEvent{Type: "response.created", Response: f.begun(a)})
	f.send(a, responseEvent{Type: "response.in_progress", Response: f.begun(a)})
	f.send(a, responseEvent{Type: "response.output_item.added", OutputIndex: new(0), Item: &item})
	f.sendOfPart(a, responseEvent{Type: "response.content_part.added", Part: &outputText{Type: "output_text"}})
}

func (f responseFormat) token(a *Answer, text string) {
	f.sendOfPart(a, responseEvent{Type: "response.output_text.delta", Delta: &text, Logprobs: &emptyList{}})
}

func (f responseFormat) close(a *Answer) {
	ended := f.ended(a)
	item := &ended.Output[0]
	part := &item.Content[0]
	f.sendOfPart(a, responseEvent{Type: "response.output_text.done", Text: &part.Text, Logprobs: &emptyList{}})
	f.sendOfPart(a, responseEvent{Type: "response.content_part.done", Part: part})
	f.send(a, responseEvent{Type: "response.output_item.done", OutputIndex: new(0), Item: item})
	f.send(a, responseEvent{Type: "response." + ended.Status, Response: ended})
}
