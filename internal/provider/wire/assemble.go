package wire

import (
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/chat"
	"github.com/sluice-llm/sluice/internal/provider/wire/messages"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/internal/provider/wire/responses"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

// Assemble joins a stream's events into a whole answer. A stream that failed or is incomplete gives an error,
// never a shorter answer.
func Assemble(e Endpoint, events []byte) ([]byte, error) {
	p := progress{endpoint: e}
	// Only checked events are assembled: a keep-alive may hold any text.
	answer := make([]byte, 0, len(events))
	err := sse.Each(events, func(event sse.Event) error {
		role, err := p.follow(&event)
		if role != roleKeepAlive && role != roleDone {
			answer = event.Append(answer)
		}
		return err
	})
	if err == nil && !p.complete() {
		err = errUnfinished
	}
	if err != nil {
		return nil, fmt.Errorf("assemble the stream: %w", err)
	}
	switch e {
	case Messages:
		return messages.Assemble(answer)
	case Responses:
		return responses.Assemble(answer)
	}
	return chat.Assemble(answer)
}

// Tally returns the usage and the characters of a stream that may be unfinished, as a Stream would.
func Tally(e Endpoint, events []byte) (Usage, int64) {
	s := Stream{progress: progress{endpoint: e}}
	_ = sse.Each(events, func(event sse.Event) error { // what came before a broken event still counts
		_, err := s.progress.follow(&event)
		return err
	})
	return s.Usage(), s.Chars()
}

// Replay is the reverse of Assemble: it turns a whole answer into a stream.
func Replay(e Endpoint, whole []byte) ([]byte, error) {
	if !rawjson.IsObject(whole) {
		return nil, errNotJSON
	}
	switch answer := gjson.ParseBytes(whole); {
	case e == Messages && answer.Get("content").IsArray():
		return messages.Replay(answer), nil
	case e == Responses && answer.Get("output").IsArray():
		return responses.Replay(answer), nil
	case (e == Chat || e == Completions) && answer.Get("choices").IsArray():
		return chat.Replay(answer), nil
	}
	return nil, errEmpty
}
