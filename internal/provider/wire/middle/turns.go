package middle

import (
	"iter"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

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

// Add appends a turn.
func (r *Request) Add(role Role, blocks ...Block) {
	r.countPart()
	if r.Unmet == nil {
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
