// Package middle is the form that every dialect is read into and written from, so that three dialects take three
// readers and three writers.
//
// A request refers to the caller's body and copies no text of it. What a target has no place for is a hint, which
// is left out and named, or a requirement, which refuses the translation. The same request is always written as the
// same bytes, and a turn's bytes do not depend on later turns, so providers' prompt caches hold.
package middle

import "github.com/sluice-llm/sluice/internal/provider/wire/rawjson"

// Dialect is a format for asking a model.
type Dialect string

// The dialects, as the configuration names them.
const (
	Chat      Dialect = "chat"
	Responses Dialect = "responses"
	Messages  Dialect = "messages"
)

// Request is a call in no dialect.
type Request struct {
	Model rawjson.Text
	Turns []Turn
	Tools []Tool
	// Choice says which tools must be called. Serial allows only one call in an answer.
	Choice Choice
	Serial bool
	Format Format

	MaxTokens, Temperature, TopP, TopK Setting
	// Stops is a string or a list of them. Effort and Tier have OpenAI's values.
	Stops, Effort, Tier, User, Verbosity Setting
	// OpenAI has the settings that chat and Responses share, and that few other servers know.
	OpenAI []Setting

	Reply Reply
	Notes

	// issuers has the account that made each call id which came back in a mark.
	issuers map[rawjson.Text]string
	// declared has the caller's tools by the names that the model sees.
	declared map[rawjson.Text]Callee
}

// Setting is a value with the caller's name for it. The zero Setting is not set.
type Setting struct {
	Name  string
	Value rawjson.Value
}

// Format asks for JSON. Without a Schema, any object will do.
type Format struct {
	JSON, Strict      bool
	Name, Description rawjson.Text
	Schema            rawjson.Value
}

// Target is what a writer must know of the call.
type Target struct {
	Quirks
	// Model replaces the caller's, unless it is empty.
	Model            string
	Stream, AskUsage bool
}

// Quirks is what sets one server apart from others of its dialect. None of it decides whether a request can be carried.
type Quirks struct {
	Origin
	// OpenAI is set for OpenAI's and Azure's own servers, which know fields that others refuse.
	OpenAI bool
	// ShortIDs is for Mistral, whose call ids are nine letters or digits.
	ShortIDs bool
	// NoReasoning leaves out all earlier reasoning. With it, Unsigned tells Gemini not to look for its signatures.
	NoReasoning, Unsigned bool
}

// ModelFor returns the name to send.
func (r *Request) ModelFor(t Target) rawjson.Text {
	if t.Model != "" {
		return rawjson.Escape(t.Model)
	}
	return r.Model
}

// NewBody returns a writer with room for the request in any dialect.
func (r *Request) NewBody() *rawjson.Writer {
	return &rawjson.Writer{Bytes: make([]byte, 0, r.size+r.size/8+512)}
}
