package messages

import "encoding/json"

// The types of a stream's events.
const (
	MessageStart = "message_start"
	BlockStart   = "content_block_start"
	BlockDelta   = "content_block_delta"
	BlockStop    = "content_block_stop"
	MessageDelta = "message_delta"
	MessageStop  = "message_stop"
)

// Answer is a whole message.
type Answer struct {
	ID           string        `json:"id"`
	Type         string        `json:"type"`
	Role         string        `json:"role"`
	Model        string        `json:"model"`
	Content      []AnswerBlock `json:"content"`
	StopReason   *string       `json:"stop_reason"`
	StopSequence *string       `json:"stop_sequence"`
	Usage        Usage         `json:"usage"`
}

// AnswerBlock is a piece of an answer. Type says which of the other fields are set.
type AnswerBlock struct {
	Type     string          `json:"type"`
	Text     *string         `json:"text,omitempty"`
	Thinking string          `json:"thinking,omitempty"`
	ID       string          `json:"id,omitempty"`
	Name     string          `json:"name,omitempty"`
	Input    json.RawMessage `json:"input,omitempty"`
}

// Usage counts tokens. InputTokens excludes the cached ones.
type Usage struct {
	InputTokens      int64 `json:"input_tokens"`
	CacheWriteTokens int64 `json:"cache_creation_input_tokens"`
	CacheReadTokens  int64 `json:"cache_read_input_tokens"`
	OutputTokens     int64 `json:"output_tokens"`
	OutputDetails    struct {
		ThinkingTokens int64 `json:"thinking_tokens"`
	} `json:"output_tokens_details,omitzero"`
}

// Event is one event of a stream. Type says which of the other fields are set.
type Event struct {
	Type    string       `json:"type"`
	Message *Answer      `json:"message,omitempty"`
	Index   *int         `json:"index,omitempty"`
	Block   *AnswerBlock `json:"content_block,omitempty"`
	Delta   Delta        `json:"delta,omitzero"`
	Usage   *Usage       `json:"usage,omitempty"`
}

// Delta is what an event adds to a block, or to the message.
type Delta struct {
	Type        string `json:"type,omitempty"`
	Text        string `json:"text,omitempty"`
	Thinking    string `json:"thinking,omitempty"`
	PartialJSON string `json:"partial_json,omitempty"`
	StopReason  string `json:"stop_reason,omitempty"`
}
