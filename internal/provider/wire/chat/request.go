// Package chat describes OpenAI's chat completions format, as far as Sluice has to look into it.
package chat

import "encoding/json"

// Request has the fields that have a counterpart in the messages format.
type Request struct {
	Model               string          `json:"model"`
	Messages            []Message       `json:"messages"`
	MaxTokens           *int64          `json:"max_tokens,omitempty"`
	MaxCompletionTokens *int64          `json:"max_completion_tokens,omitempty"`
	Temperature         *float64        `json:"temperature,omitempty"`
	TopP                *float64        `json:"top_p,omitempty"`
	TopK                *int64          `json:"top_k,omitempty"` // known to local servers only
	Stop                Stop            `json:"stop,omitempty"`
	Stream              bool            `json:"stream,omitempty"`
	StreamOptions       StreamOptions   `json:"stream_options,omitzero"`
	Tools               []Tool          `json:"tools,omitempty"`
	ToolChoice          ToolChoice      `json:"tool_choice,omitzero"`
	ParallelToolCalls   *bool           `json:"parallel_tool_calls,omitempty"`
	ResponseFormat      *ResponseFormat `json:"response_format,omitempty"`
	ReasoningEffort     string          `json:"reasoning_effort,omitempty"`
	ServiceTier         string          `json:"service_tier,omitempty"`
	User                string          `json:"user,omitempty"`
	SafetyIdentifier    string          `json:"safety_identifier,omitempty"`
}

// StreamOptions tunes a stream.
type StreamOptions struct {
	IncludeUsage bool `json:"include_usage"`
}

// Message is one turn, in a request or an answer.
type Message struct {
	Role       string     `json:"role"`
	Content    Content    `json:"content"`
	Name       string     `json:"name,omitempty"`
	Refusal    string     `json:"refusal,omitempty"`
	Reasoning  string     `json:"reasoning_content,omitempty"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

// Content is a list of parts. On the wire a single text is a plain string.
type Content []Part

// Text returns content that is one text.
func Text(text string) Content { return Content{{Type: "text", Text: text}} }

// UnmarshalJSON reads a string or a list.
func (c *Content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]Part)(c))
	}
	*c = Text("")
	return json.Unmarshal(data, &(*c)[0].Text)
}

// MarshalJSON writes a string where it can, since not every server takes a list.
func (c Content) MarshalJSON() ([]byte, error) {
	if len(c) == 1 && c[0].Type == "text" {
		return json.Marshal(c[0].Text)
	}
	return json.Marshal([]Part(c))
}

// Part is a piece of content. Type says which of the other fields is set.
type Part struct {
	Type     string   `json:"type"`
	Text     string   `json:"text,omitempty"`
	Refusal  string   `json:"refusal,omitempty"`
	ImageURL ImageURL `json:"image_url,omitzero"`
	File     File     `json:"file,omitzero"`
	// CacheControl is Anthropic's field, which callers of routers put into chat requests.
	CacheControl *json.RawMessage `json:"cache_control,omitempty"`
}

// ImageURL is a link to an image, or a data URL.
type ImageURL struct {
	URL    string `json:"url"`
	Detail string `json:"detail,omitempty"`
}

// File is a document, given as a data URL.
type File struct {
	Filename string `json:"filename"`
	FileData string `json:"file_data"`
}

// Stop is a list of stop sequences.
type Stop []string

// UnmarshalJSON reads a string or a list.
func (s *Stop) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]string)(s))
	}
	*s = Stop{""}
	return json.Unmarshal(data, &(*s)[0])
}

// ResponseFormat asks for structured output.
type ResponseFormat struct {
	Type       string     `json:"type"`
	JSONSchema JSONSchema `json:"json_schema,omitzero"`
}

// JSONSchema is the schema of a structured output.
type JSONSchema struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema"`
	Strict      bool            `json:"strict"`
}
