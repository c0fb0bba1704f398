package provider

import (
	"bytes"
	"errors"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

const (
	readSize = 4 << 10
	// maxPreamble bounds the events that are held back until there is content. The Responses API
	// repeats the request's instructions and tools in them.
	maxPreamble = 1 << 20
	// streamFactor is how many times max_body a stream may be: most of its bytes are framing.
	streamFactor = 8
	// drainTime is how long the end of the HTTP body is awaited after the last event, so that the
	// connection can be used again.
	drainTime = 100 * time.Millisecond
)

// errEnded stops the parser at the provider's last event.
var errEnded = errors.New("stream has ended")

// relay carries one streamed answer to its sink.
type relay struct {
	*attempt
	sink    Sink
	parser  framing
	answer  *wire.Stream
	pending []byte
	started bool
}

func (a *attempt) stream(sink Sink) Result {
	a.watchdog.maxRead = min(a.maxBody, math.MaxInt64/streamFactor) * streamFactor
	r := relay{attempt: a, sink: sink, parser: a.newFraming(), answer: a.exchange.NewStream()}
	result := r.run()
	result.Usage, result.ResponseChars = r.answer.Usage(), r.answer.Chars()
	if r.started && result.Kind != Answered && result.Kind != Aborted {
		result.Kind, result.Scope, result.Ambiguous, result.Body = Cut, min(result.Scope, EndpointScope), false, nil
		if result.Code != CodeTooLarge {
			result.Code, result.Message = CodeInterrupted, "The answer is incomplete. "+result.Message
		}
	}
	return result
}

func (r *relay) run() Result {
	buffer, sniffed := make([]byte, readSize), false
	// This is bound once. A stream that allocates for each event must help the garbage collector, and is late meanwhile.
	push := r.push
	for {
		n, readErr := r.watchdog.Read(buffer)
		piece := buffer[:n]
		// Content-Type is unreliable, so use the first byte to tell a whole JSON answer from a stream.
		if first := bytes.TrimSpace(piece); !sniffed && len(first) > 0 {
			sniffed = true
			if first[0] == '{' || first[0] == '[' {
				return r.replay(piece)
			}
		}
		err := r.parser.Feed(piece, push)
		if err == nil && errors.Is(readErr, io.EOF) {
			err = r.parser.Close(push)
		}
		if err != nil || readErr != nil {
			return r.finish(err, readErr)
		}
		if r.flushIfDue() != nil {
			return aborted()
		}
	}
}

// replay serves a provider that answered a request for a stream with a whole answer.
func (r *relay) replay(start []byte) Result {
	body, err := r.readAll(start)
	if err != nil {
		return r.readFailed(err)
	}
	body, err = r.exchange.AnswerAsStream(body)
	if err != nil {
		return r.unusable(err)
	}
	return r.finish(sse.Each(body, r.push), io.EOF)
}

func (r *relay) push(event sse.Event) (err error) {
	r.pending, err = r.answer.Push(r.pending, event)
	if err == nil && r.answer.Ended() {
		return errEnded
	}
	return err
}

// finish ends the relay, given the errors from parsing and from reading. A read error after a complete answer is
// ignored.
func (r *relay) finish(eventErr, readErr error) Result {
	var failed Result
	switch {
	case errors.Is(eventErr, sse.ErrTooLarge) || errors.Is(readErr, errTooLarge):
		failed = r.readFailed(errTooLarge)
	case eventErr != nil && !errors.Is(eventErr, errEnded):
		failed = r.unusable(eventErr)
	case !r.answer.Complete() && readErr != nil && !errors.Is(readErr, io.EOF):
		failed = r.readFailed(readErr)
	default:
		var err error
		r.pending, err = r.answer.End(r.pending)
		if err == nil {
			return r.deliverEnd()
		}
		failed = r.unusable(err)
	}
	// Relay the content that arrived with the failure. Otherwise the result would be Cut or Faulted depending on how
	// the network split the stream.
	if failed.Kind != Aborted && r.flushIfDue() != nil {
		return aborted()
	}
	return failed
}

func (r *relay) deliverEnd() Result {
	if r.flush() != nil {
		return aborted()
	}
	r.watchdog.finishWithin(drainTime)
	_, _ = io.CopyN(io.Discard, r.watchdog, readSize) // failing only costs the connection
	return Result{Status: http.StatusOK, Header: r.relayed(contentEvents)}
}

func (r *relay) flushIfDue() error {
	if r.started || r.answer.HasContent() || len(r.pending) > maxPreamble {
		return r.flush()
	}
	return nil
}

func (r *relay) flush() error {
	if len(r.pending) == 0 {
		return nil
	}
	pausedAt := r.watchdog.pause()
	defer r.watchdog.resume(pausedAt)
	if err := r.reportStored(); err != nil {
		return err
	}
	if !r.started {
		r.started = true
		if r.call.sent != nil {
			r.call.sent.streaming()
		}
		if err := r.sink.Start(r.relayed(contentEvents)); err != nil {
			return err
		}
	}
	events := r.pending
	r.pending = r.pending[:0]
	return r.sink.Events(events)
}
