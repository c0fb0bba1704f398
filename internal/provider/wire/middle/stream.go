package middle

import (
	"cmp"
	"crypto/rand"
	"slices"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

const (
	// maxBlocks bounds an answer's blocks, and maxWaiting those behind an unfinished call. A block takes far more
	// memory than the event that begins it.
	maxBlocks, maxWaiting = 1 << 16, 1 << 10
	// maxLabel bounds an answer's id and model, which every chunk of a chat stream repeats.
	maxLabel = 1 << 10
)

// Stream passes an answer from a Reader to a Writer, one block at a time. It gives tool calls the caller's names and ids.
//
// Providers may interleave their blocks. So one is open and relayed as it comes. If another begins while the open
// call's arguments are unfinished, it waits.
type Stream struct {
	Answer
	Origin Origin

	reply Reply
	// out is nil for a whole answer.
	out Writer
	// queue has the blocks that are not closed. seals wait for a call whose id can carry them.
	queue []*Part
	seals []*Seal

	begun, called, broken bool
	started               int
	// err is ErrBlocks once a block was refused.
	err error
}

// NewStream starts on an answer. With no writer, it only collects the blocks.
func NewStream(reply Reply, from Origin, out Writer, created int64) *Stream {
	return &Stream{Answer: Answer{Created: created}, Origin: from, reply: reply, out: out}
}

// HasContent reports whether any of the answer has been written.
func (s *Stream) HasContent() bool { return s.begun }

// Identify takes the answer's id and model from the first object that has them.
func (s *Stream) Identify(object rawjson.Value) {
	label := func(name string) rawjson.Text {
		if text := object.Get(name).Text(); len(text) <= maxLabel {
			return text.Clone()
		}
		return ""
	}
	if s.ID == "" {
		s.ID = label("id")
	}
	if s.Model == "" {
		s.Model = label("model")
	}
}

// Err returns why the answer cannot go on, or nil.
func (s *Stream) Err() error { return s.err }

// insert puts a block into the queue. One too many is closed instead, and fails the answer.
func (s *Stream) insert(at int, p *Part) {
	s.started++
	if s.started > maxBlocks || len(s.queue) > maxWaiting {
		s.err, p.closed = ErrBlocks, true
		return
	}
	s.queue = slices.Insert(s.queue, at, p)
}

// Start adds a block at the end. Those before it are closed, as far as they can be.
func (s *Stream) Start(kind Kind) *Part {
	part := &Part{Block: Block{Kind: kind}}
	s.insert(len(s.queue), part)
	for s.err == nil && len(s.queue) > 1 && s.queue[0].canClose() {
		s.closeFirst()
	}
	return part
}

// SealBefore adds reasoning without text in front of a block or, if that is nil or open already, at the end.
func (s *Stream) SealBefore(next *Part, seal *Seal) {
	at := slices.Index(s.queue, next)
	if at < 0 || next.opened {
		at = len(s.queue)
	}
	s.insert(at, &Part{Block: Block{Kind: Reasoning}, Sealer: func(rawjson.Text) *Seal { return seal }, done: true})
	s.advance()
}

// Add adds text to a block.
func (s *Stream) Add(p *Part, text rawjson.Text) error {
	isCall := p.Kind == Call || p.Kind == FreeCall
	switch {
	case s.err != nil:
		return s.err
	case text == "" || isCall && (p.Closed() || !p.hasText) && text.Blank():
		s.advance()
		return nil
	case p.Closed():
		return ErrArguments
	case s.out == nil && !p.hasText:
		p.Text = text // a whole answer's bytes stay, so they need no copy
	case p.Kind != Text || !p.opened || s.keepsBlocks():
		p.more = append(p.more, text...)
	}
	p.hasText = true
	if p.opened {
		s.write(p, text)
	}
	s.advance()
	return nil
}

// Say adds text of that kind to the last block, or to a new one.
func (s *Stream) Say(kind Kind, text rawjson.Text) {
	if text != "" {
		_ = s.Add(s.Last(kind), text) // only a closed block refuses
	}
}

// Last returns the last block if it is of that kind and takes text, and otherwise starts one.
func (s *Stream) Last(kind Kind) *Part {
	if n := len(s.queue); n > 0 && s.queue[n-1].Kind == kind && !s.queue[n-1].done {
		return s.queue[n-1]
	}
	return s.Start(kind)
}

// Finish says that a block is whole.
func (s *Stream) Finish(p *Part) {
	if p != nil {
		p.done = true
		s.advance()
	}
}

// End closes the answer, once the provider's is complete.
func (s *Stream) End(stop Stop, usage Usage) error {
	if s.err != nil {
		return s.err
	}
	for len(s.queue) > 0 {
		s.queue[0].Failed = stop == Length && len(s.queue) == 1
		s.closeFirst()
	}
	if s.broken && stop != Length {
		return ErrArguments
	}
	// With a forced tool chat says "stop", and Responses has no reason at all.
	if stop == Finished || stop == CalledTools {
		stop = Finished
		if s.called {
			stop = CalledTools
		}
	}
	s.Stop, s.Usage = stop, usage
	s.begin()
	if s.out != nil {
		s.out.End(&s.Answer)
	}
	return nil
}

func (s *Stream) keepsBlocks() bool { return s.out == nil || s.reply.Dialect == Responses }

// sealsInBlock reports whether the caller's reasoning has an opaque field. If not, a call's id carries the seals.
func (s *Stream) sealsInBlock() bool { return s.reply.Dialect == Responses || s.reply.Thinking }

// shows reports whether the caller gets the block. A Messages caller that did not ask for reasoning gets none, since it
// may expect text in the first block.
func (s *Stream) shows(p *Part) bool {
	return p.Kind != Reasoning || s.sealsInBlock() || s.reply.Dialect == Chat && p.hasText
}

func (s *Stream) advance() {
	for len(s.queue) > 0 && s.queue[0].done {
		s.closeFirst()
	}
	// A call waits for its first arguments, since its name and id may come in pieces.
	if len(s.queue) > 0 {
		if p := s.queue[0]; !p.opened && p.hasText && (p.Kind != Call || p.Name != "") {
			s.open(p)
		}
	}
}

func (s *Stream) begin() {
	if s.begun {
		return
	}
	s.begun = true
	if s.ID == "" || s.reply.Dialect == Responses {
		s.ID = rawjson.Text(rand.Text())
	}
	if s.out != nil {
		s.out.Begin(&s.Answer)
	}
}

func (s *Stream) open(p *Part) {
	p.opened = true
	if p.Kind == Call {
		s.nameCall(p)
	}
	if !s.shows(p) {
		return
	}
	s.begin()
	if s.out != nil {
		s.out.Open(&p.Block)
		s.write(p, p.text())
	}
}

// NewCallID makes up an id where a server gives none: the caller needs one to send the result back.
func NewCallID() rawjson.Text { return rawjson.Text("call_" + rand.Text()) }

func (s *Stream) nameCall(p *Part) {
	s.called = true
	if callee, adapted := s.reply.callees[p.Name]; adapted {
		p.Namespace, p.Name = callee.Namespace, callee.Name
		if callee.Free {
			p.Kind = FreeCall
		}
	}
	if p.ID == "" {
		p.ID = NewCallID()
	}
	// An id that some target would refuse is marked too, so that it is adapted for all but its own.
	odd := len(p.ID) > maxChatID || s.reply.Dialect == Messages && !isPlain(p.ID)
	if s.reply.NoMarks {
		p.ID = new(Request).CallID(p.ID, Messages, Target{})
	} else if odd || len(s.seals) > 0 {
		p.ID = mark(p.ID, s.Origin.Account, s.seals)
	}
	s.seals = nil
}

// write holds a free-form call's text back, since it is inside the arguments.
func (s *Stream) write(p *Part, text rawjson.Text) {
	if s.out != nil && text != "" && p.Kind != FreeCall && s.shows(p) {
		s.out.Add(&p.Block, text)
	}
}

func (s *Stream) closeFirst() {
	p := s.queue[0]
	s.queue, p.closed = s.queue[1:], true
	var seals []*Seal
	if p.Sealer != nil {
		if seal := p.Sealer(p.text()); seal != nil {
			seals = append(seals, seal)
		}
	}
	switch {
	case p.Kind == Call && p.Name == "":
		s.broken = s.broken || p.hasText || p.ID != ""
		return
	case p.Kind != Call && !p.hasText && seals == nil:
		return
	case !p.opened:
		s.open(p)
	}
	p.Text, p.more = p.text(), nil
	switch {
	case p.Kind == Call || p.Kind == FreeCall:
		s.completeCall(p)
	case p.Kind == Reasoning && s.sealsInBlock():
		p.ID = mark("", "", seals)
	default:
		s.seals = append(s.seals, seals...)
	}
	if s.shows(p) && s.out != nil {
		s.out.Close(&p.Block)
	}
	if s.shows(p) && s.keepsBlocks() {
		s.Blocks = append(s.Blocks, p.Block)
	}
	p.Text = ""
}

func (s *Stream) completeCall(p *Part) {
	if !p.hasText {
		p.Text = "{}"
		s.write(p, p.Text)
	}
	arguments, whole := rawjson.ObjectIn(p.Text.Decode())
	if p.Kind == FreeCall {
		if input := arguments.Get("input"); input.IsString() {
			p.Text = input.Text()
		}
		if s.out != nil {
			s.out.Add(&p.Block, p.Text)
		}
		return
	}
	// The other dialects hold arguments as text, so their callers can tell the model of its mistake.
	s.broken = s.broken || !whole && s.reply.Dialect == Messages
	p.Failed = cmp.Or(p.Failed, !whole)
}
