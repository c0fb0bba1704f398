// Package messages describes Anthropic's messages format, as far as Sluice has to look into it.
package messages

import "encoding/json"

// Request has the fields that have a counterpart in the chat format.
type Request struct {
	Model         string       `json:"model"`
	MaxTokens     *int64       `json:"max_tokens"`
	System        Content      `json:"system,omitempty"`
	Messages      []Message    `json:"messages"`
	Temperature   *float64     `json:"temperature,omitempty"`
	TopP          *float64     `json:"top_p,omitempty"`
	TopK          *int64       `json:"top_k,omitempty"`
	StopSequences []string     `json:"stop_sequences,omitempty"`
	Stream        bool         `json:"stream,omitempty"`
	Tools         []Tool       `json:"tools,omitempty"`
	ToolChoice    ToolChoice   `json:"tool_choice,omitzero"`
	OutputConfig  OutputConfig `json:"output_config,omitzero"`
	ServiceTier   string       `json:"service_tier,omitempty"`
	Metadata      Metadata     `json:"metadata,omitzero"`
}

// Metadata names the end user.
type Metadata struct {
	UserID string `json:"user_id"`
}

// Message is one turn.
type Message struct {
	Role    string  `json:"role"`
	Content Content `json:"content"`
}

// Content is a list of blocks. On the wire a single text may be a plain string.
type Content []Block

// UnmarshalJSON reads a string or a list.
func (c *Content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]Block)(c))
	}
	*c = Content{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

// MarshalJSON writes a string where that says the same.
func (c Content) MarshalJSON() ([]byte, error) {
	if len(c) == 1 && c[0].Type == "text" && c[0].CacheControl == nil {
		return json.Marshal(c[0].Text)
	}
	return json.Marshal([]Block(c))
}

// Block is a piece of a request's content. Type says which of the other fields are set.
type Block struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`

	// An image or a document.
	Source Source `json:"source,omitzero"`
	Title  string `json:"title,omitempty"`

	// A tool_use.
	ID    string          `json:"id,omitempty"`
	Name  string          `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`

	// A tool_result.
	ToolUseID string  `json:"tool_use_id,omitempty"`
	Content   Content `json:"content,omitempty"`
	IsError   bool    `json:"is_error,omitempty"`

	CacheControl *json.RawMessage `json:"cache_control,omitempty"`
}

// Source says where an image or a document is.
type Source struct {
	Type      string `json:"type"`
	URL       string `json:"url,omitempty"`
	MediaType string `json:"media_type,omitempty"`
	Data      string `json:"data,omitempty"`
}

// Tool is a function that the model may call. A tool that the provider runs has a Type of its own.
type Tool struct {
	Type        string          `json:"type,omitempty"`
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema"`
	Strict      bool            `json:"strict,omitempty"`
}

// ToolChoice has the Type auto, none, any or tool.
type ToolChoice struct {
	Type                   string `json:"type"`
	Name                   string `json:"name,omitempty"`
	DisableParallelToolUse bool   `json:"disable_parallel_tool_use,omitempty"`
}

// OutputConfig shapes the answer.
type OutputConfig struct {
	Effort string  `json:"effort,omitempty"`
	Format *Format `json:"format,omitempty"`
}

// Format asks for structured output.
type Format struct {
	Type   string          `json:"type"`
	Schema json.RawMessage `json:"schema"`
}
