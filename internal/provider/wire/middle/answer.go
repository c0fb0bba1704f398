package middle

import (
	"errors"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// These errors hold none of the answer's text, so they may be logged.
var (
	ErrShape     = errors.New("it does not have its API's shape")
	ErrStop      = errors.New("it stopped for a reason that is not a normal end")
	ErrArguments = errors.New("a tool call's arguments are not a JSON object")
	ErrBlocks    = errors.New("it has too many blocks")
)

// Reply is what the answer's translation needs of the request. It shares no memory with the body.
type Reply struct {
	Dialect Dialect
	// Usage asks for a chat stream's usage chunk. Thinking is set if a Messages caller expects thinking blocks.
	Usage, Thinking bool
	// Echo is an object with settings that a response repeats.
	Echo rawjson.Value
	// NoMarks keeps marks out of call ids, since the next turn may reach a worker that cannot read them.
	NoMarks bool

	callees map[rawjson.Text]Callee
}

// Answer is what a model said.
type Answer struct {
	ID, Model rawjson.Text
	Created   int64
	// Blocks are kept for a whole answer, and for a Responses stream, whose last event repeats them.
	Blocks []Block
	Stop   Stop
	Usage  Usage
}

// Stop is why an answer ended.
type Stop uint8

// The reasons. Any other fails the attempt.
const (
	Finished Stop = iota
	CalledTools
	Length
	Filtered
)

// Usage counts tokens. Input includes the two cache counts, and Output includes Reasoning.
type Usage struct{ Input, Output, CacheRead, CacheWrite, Reasoning int64 }

// Reader reads a provider's answer into a Stream: whole, or event by event. Its input is valid only during a call.
type Reader interface {
	Whole(answer rawjson.Value) error
	Event(data rawjson.Value) error
	// Stop is asked once the answer is complete.
	Stop() (Stop, error)
}

// Writer writes a stream's events. Blocks follow one another: each is opened, added to and closed. A block has its
// Text only when it is closed, and then only if the answer keeps its blocks.
type Writer interface {
	Begin(*Answer)
	Open(*Block)
	Add(*Block, rawjson.Text)
	Close(*Block)
	End(*Answer)
}
