package wire

import (
	"time"

	"github.com/sluice-llm/sluice/internal/provider/wire/chat"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
	"github.com/sluice-llm/sluice/internal/provider/wire/translate"
)

type translator interface {
	Push(dst, data []byte) ([]byte, error)
	End(dst []byte) ([]byte, error)
	HasContent() bool
}

// Stream turns a provider's events into the caller's, and keeps track of the answer.
type Stream struct {
	progress   progress
	translator translator // nil if both speak the same format
	hideUsage  bool
}

// NewStream starts on the exchange's streamed answer.
func (x *Exchange) NewStream() *Stream {
	s := &Stream{progress: progress{endpoint: x.Endpoint, choices: x.choices, issued: x.Issued}, hideUsage: x.AskedUsage}
	switch {
	case !x.Translated():
	case x.caller == Chat:
		s.translator = translate.NewMessagesStream(x.callerWantsUsage, time.Now())
	default:
		s.translator = &translate.ChatStream{}
	}
	return s
}

// Push appends to dst what the caller gets for one of the provider's events. A failure that the
// event reports is an *InBandError, and is not appended.
func (s *Stream) Push(dst []byte, event sse.Event) ([]byte, error) {
	role, err := s.progress.follow(&event)
	switch {
	case err != nil || role == roleKeepAlive || role == roleDone:
		return dst, err
	case s.translator != nil:
		return s.translator.Push(dst, event.Data)
	case role == roleUsage && s.hideUsage:
		return dst, nil
	}
	return event.Append(dst), nil
}

// HasContent reports whether the caller's events hold any content yet. Until they do, they can be held back and
// the call retried without the caller noticing.
func (s *Stream) HasContent() bool {
	if s.translator != nil {
		return s.translator.HasContent()
	}
	return s.progress.hasContent
}

// Ended reports whether the provider has sent its last event.
func (s *Stream) Ended() bool { return s.progress.ended }

// Complete reports whether the answer is whole, though usage or a last event may still follow.
func (s *Stream) Complete() bool { return s.progress.complete() }

// End appends the caller's last events, or fails if the answer is not complete.
func (s *Stream) End(dst []byte) ([]byte, error) {
	switch e := s.progress.endpoint; {
	case !s.Complete():
		return dst, errUnfinished
	case s.translator != nil:
		return s.translator.End(dst)
	case e == Chat || e == Completions:
		return sse.Event{Data: []byte(chat.Done)}.Append(dst), nil
	}
	return dst, nil
}

// Usage is the usage so far. Unless it is Reported, its output is an estimate and its input may be 0.
func (s *Stream) Usage() Usage {
	usage := s.progress.usage
	if !usage.Reported {
		// Each piece of text is at least one token.
		usage.Output = max(usage.Output, estimateTokens(s.progress.bytes), s.progress.pieces)
	}
	return usage
}

// Chars counts the characters of the text and the tool arguments so far.
func (s *Stream) Chars() int64 { return s.progress.chars }
