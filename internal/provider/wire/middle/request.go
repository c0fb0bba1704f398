// Package middle is the form that every dialect is read into and written from, so that three dialects take three
// readers and three writers.
//
// A request refers to the caller's body and copies no text of it. What a target has no place for is a hint, which
// is left out and named, or a requirement, which refuses the translation. The same request is always written as the
// same bytes, and a turn's bytes do not depend on later turns, so providers' prompt caches hold.
package middle

import (
	"iter"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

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

// Role is who speaks in a turn. The results of tools are the user's.
type Role uint8

// The roles.
const (
	System Role = iota
	User
	Assistant
)

// Turn is one message.
type Turn struct {
	Role   Role
	Blocks []Block
}

// Kind is what a block holds.
type Kind uint8

// The kinds of block. Refusal and FreeCall are only in answers.
const (
	Text Kind = iota
	Image
	File
	Call
	Result
	Reasoning
	Refusal
	// FreeCall is the call of a tool that takes free text.
	FreeCall
)

// Block is a piece of a turn or of an answer.
type Block struct {
	Kind Kind
	// Failed marks a Result that is an error, or a block of an answer that was cut short.
	Failed bool
	// Text is also a call's arguments, and an attachment's address or base64 data.
	Text rawjson.Text
	// ID is that of a call or of a result's call. For an answer's Reasoning it is the mark.
	ID rawjson.Text
	// Name is a tool's or a file's. Namespace is set only in answers.
	Name, Namespace rawjson.Text
	// Parts are a Result's content.
	Parts      []Block
	Attachment *Attachment
	Seal       *Seal
	// Cache asks the provider to cache the prompt up to here.
	Cache *Setting
}

// The names of a cache mark: Anthropic's, and OpenAI's.
const (
	CacheControl    = "cache_control"
	CacheBreakpoint = "prompt_cache_breakpoint"
)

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

// Add appends a turn.
func (r *Request) Add(role Role, blocks ...Block) {
	if r.HasRoom() {
		r.Turns = append(r.Turns, Turn{role, blocks})
	}
}

// Opening returns the system turns that come first, and the rest. Many servers take a system turn only there, and
// moving a later one would change the cached prompt. So writers give those to the user, where they stand.
func (r *Request) Opening() (system, rest []Turn) {
	n := 0
	for n < len(r.Turns) && r.Turns[n].Role == System {
		n++
	}
	return r.Turns[:n], r.Turns[n:]
}

// Runs yields the assistant's turns that follow one another, and those between them.
func Runs(turns []Turn) iter.Seq[[]Turn] {
	return func(yield func([]Turn) bool) {
		for len(turns) > 0 {
			n := 1
			for n < len(turns) && (turns[n].Role == Assistant) == (turns[0].Role == Assistant) {
				n++
			}
			if !yield(turns[:n]) {
				return
			}
			turns = turns[n:]
		}
	}
}

// Blocks yields the blocks of the turns.
func Blocks(turns []Turn) iter.Seq[*Block] {
	return func(yield func(*Block) bool) {
		for _, turn := range turns {
			for i := range turn.Blocks {
				if !yield(&turn.Blocks[i]) {
					return
				}
			}
		}
	}
}

// Has reports whether any block of the turns is of that kind.
func Has(turns []Turn, kind Kind) bool {
	for block := range Blocks(turns) {
		if block.Kind == kind {
			return true
		}
	}
	return false
}

// JoinTexts adds the turns' texts to the open string, with a blank line between them.
func JoinTexts(w *rawjson.Writer, turns ...Turn) *rawjson.Writer {
	var gap rawjson.Text
	for block := range Blocks(turns) {
		if block.Kind == Text && block.Text != "" {
			w.More(gap).More(block.Text)
			gap = `\n\n`
		}
	}
	return w
}

// ErrorPrefix is what starts a failed result's text in a dialect that has no flag for it.
func (b *Block) ErrorPrefix() rawjson.Text {
	if b.Failed {
		return "Error: "
	}
	return ""
}

// CheckTurns refuses turns that no target takes, or that would mean something else in its dialect.
func (r *Request) CheckTurns(to Dialect) {
	field := "messages"
	if r.Reply.Dialect == Responses {
		field = "input"
	}
	system, rest := r.Opening()
	switch {
	case Has(system, Image) || Has(system, File):
		r.Refuse(field, "has an image or a file in its system prompt")
	case len(rest) == 0 && (len(system) == 0 || to != Chat):
		r.Refuse(field, "has no turn besides the system prompt")
	case len(rest) > 0 && rest[len(rest)-1].Role == Assistant && (to == Messages || r.Reply.Dialect == Messages):
		r.Refuse(field, "ends with an assistant's turn, which only Messages continues")
	}
}

// NewBody returns a writer with room for the request in any dialect.
func (r *Request) NewBody() *rawjson.Writer {
	return &rawjson.Writer{Bytes: make([]byte, 0, r.size+r.size/8+512)}
}
