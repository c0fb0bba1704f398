package wire

import (
	"github.com/sluice-llm/sluice/internal/provider/wire/chat"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

// Stream turns a provider's events into the caller's, and keeps track of the answer.
type Stream struct {
	progress    progress
	translation *translation // nil if both speak the same format
	hideUsage   bool
}

// NewStream starts on the exchange's streamed answer.
func (x *Exchange) NewStream() *Stream {
	s := &Stream{progress: progress{endpoint: x.Endpoint, choices: x.choices, issued: x.Issued}, hideUsage: x.AskedUsage}
	if x.Translated() {
		s.translation = x.newTranslation(true)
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
	case s.translation != nil:
		return s.translation.push(dst, event.Data, s.progress.usage)
	case role == roleUsage && s.hideUsage:
		return dst, nil
	}
	return event.Append(dst), nil
}

// HasContent reports whether the caller's events hold any content yet. Until they do, they can be held back and
// the call retried without the caller noticing.
func (s *Stream) HasContent() bool {
	if s.translation != nil {
		return s.translation.stream.HasContent()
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
	case s.translation != nil:
		return s.translation.end(dst, s.progress.usage)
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
