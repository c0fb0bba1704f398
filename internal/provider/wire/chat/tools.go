package chat

import "encoding/json"

// Tool is a function that the model may call.
type Tool struct {
	Type     string   `json:"type"`
	Function Function `json:"function"`
}

// Function describes a tool.
type Function struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
	Strict      bool            `json:"strict,omitempty"`
}

// ToolChoice has the Type auto, none or required, which are plain strings on the wire, or function.
type ToolChoice struct {
	Type     string `json:"type"`
	Function struct {
		Name string `json:"name"`
	} `json:"function"`
}

type toolChoiceObject ToolChoice

// UnmarshalJSON reads a string or an object.
func (c *ToolChoice) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &c.Type)
	}
	return json.Unmarshal(data, (*toolChoiceObject)(c))
}

// MarshalJSON writes an object only for a named function.
func (c ToolChoice) MarshalJSON() ([]byte, error) {
	if c.Type != "function" {
		return json.Marshal(c.Type)
	}
	return json.Marshal(toolChoiceObject(c))
}

// ToolCall is a call of a tool or, in a stream, a fragment of one.
type ToolCall struct {
	Index    *int         `json:"index,omitempty"`
	ID       string       `json:"id,omitempty"`
	Type     string       `json:"type,omitempty"`
	Function FunctionCall `json:"function"`
}

// FunctionCall holds a call's arguments as JSON text.
type FunctionCall struct {
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments"`
}

// CallCounter tells which call of a choice a fragment belongs to. The fragment's index should say
// so, but some servers leave it out or give every call the index 0.
type CallCounter struct {
	latest map[int]countedCall
	count  int
}

type countedCall struct {
	number int
	id     string
}

// Number returns the call's number. Calls are numbered from 0 as they begin.
func (c *CallCounter) Number(fragment ToolCall) int {
	index := 0
	if fragment.Index != nil {
		index = *fragment.Index
	}
	call, known := c.latest[index]
	otherID := fragment.ID != "" && fragment.ID != call.id
	unmarked := fragment.ID == "" && fragment.Index == nil
	if !known || fragment.Function.Name != "" && (otherID || unmarked) {
		if c.latest == nil {
			c.latest = map[int]countedCall{}
		}
		call = countedCall{c.count, fragment.ID}
		c.latest[index] = call
		c.count++
	}
	return call.number
}
