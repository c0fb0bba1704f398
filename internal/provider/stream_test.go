package provider

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/wiretest"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

var overloaded = wiretest.Named(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`)

func TestUsageIsAskedForAndHidden(t *testing.T) {
	requests := make(chan request, 1)
	messy := ": hello\r\n\r\nid: 1\r\n" + strings.ReplaceAll(wiretest.ChatStream, "\n", "\r\n")
	client := setup{}.serve(t, recording(requests, reply(200, messy)))
	answer := wiretest.ChatStart + wiretest.ChatText + wiretest.ChatCalls
	for body, want := range map[string]string{
		`{"model":"m","stream":true}`:                                         answer + wiretest.ChatDone,
		`{"model":"m","stream":true,"stream_options":{"include_usage":true}}`: wiretest.ChatStream,
	} {
		var sink recorder
		got := client.Do(t.Context(), Call{Endpoint: wire.Chat, Body: []byte(body), Stream: true}, &sink)
		wantVerdict(t, got, Answered, "")
		if sent := (<-requests).body; !strings.Contains(sent, `"include_usage":true`) {
			t.Errorf("the provider got %s", sent)
		}
		if sink.starts != 1 || sink.events != want || !got.Usage.Reported || got.Usage.Input != 1103 || got.ResponseChars != 22 {
			t.Errorf("got %+v and %d starts of\n%s", got, sink.starts, sink.events)
		}
	}
}

func TestServerThatRefusesStreamOptions(t *testing.T) {
	requests := make(chan request, 9)
	client := setup{}.serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		handler := reply(200, wiretest.ChatText+wiretest.ChatDone)
		if strings.Contains(string(body), "stream_options") {
			handler = reply(400, `{"error":{"message":"Unknown parameter: stream_options"}}`)
		}
		recording(requests, handler)(w, r)
	})
	for _, calls := range []int{2, 3} {
		wantVerdict(t, client.Do(t.Context(), chatCall(true), &recorder{}), Answered, "")
		if len(requests) != calls {
			t.Errorf("got %d calls, want %d", len(requests), calls)
		}
	}
}

func TestFailureBeforeContentCanBeRetried(t *testing.T) {
	created := wiretest.Named(`{"type":"response.created","response":{}}`, `{"type":"response.output_item.added","item":{}}`)
	for name, c := range map[string]struct {
		api     wire.API
		e       wire.Endpoint
		handler http.HandlerFunc
		code    string
	}{
		"overload first":       {wire.Anthropic, wire.Messages, reply(200, overloaded), CodeError},
		"overload after start": {wire.Anthropic, wire.Messages, reply(200, wiretest.MessagesStart+overloaded), CodeError},
		"translated overload":  {wire.Anthropic, wire.Chat, reply(200, wiretest.MessagesStart+overloaded), CodeError},
		"reset after the role": {wire.OpenAI, wire.Chat, reset(wiretest.ChatStart), CodeUnreachable},
		"end after the role":   {wire.OpenAI, wire.Messages, reply(200, wiretest.ChatStart), CodeBadReply},
		"response that failed": {wire.OpenAI, wire.Responses, reply(200, created+wiretest.Named(`{"type":"response.failed"}`)), CodeError},
	} {
		t.Run(name, func(t *testing.T) {
			var sink recorder
			wantVerdict(t, speaking(c.api).serve(t, c.handler).Do(t.Context(), Call{Endpoint: c.e, Body: []byte(hello), Stream: true}, &sink), Faulted, c.code)
			if sink.starts != 0 || sink.events != "" {
				t.Errorf("the sink got %q", sink.events)
			}
		})
	}
}

func TestFailureAfterContentCutsAndInventsNoEnd(t *testing.T) {
	chat, message := wiretest.ChatStart+wiretest.ChatText, wiretest.MessagesStart+wiretest.MessagesText
	for api, handlers := range map[wire.API][]http.HandlerFunc{
		wire.OpenAI:    {reset(chat), reply(200, chat), reply(200, chat+wiretest.Data(`{"error":"x"}`, "[DONE]")), reply(200, chat+wiretest.Data(`{"id`, "[DONE]"))},
		wire.Anthropic: {reset(message), reply(200, message), reply(200, message+overloaded)},
	} {
		for _, handler := range handlers {
			for _, e := range []wire.Endpoint{wire.Chat, wire.Messages} {
				var sink recorder
				got := speaking(api).serve(t, handler).Do(t.Context(), Call{Endpoint: e, Body: []byte(hello), Stream: true}, &sink)
				wantVerdict(t, got, Cut, CodeInterrupted)
				for _, end := range []string{`_reason":"`, "[DONE]", "message_stop", "error"} {
					if strings.Contains(sink.events, end) {
						t.Errorf("%s from %s has %s:\n%s", e, api, end, sink.events)
					}
				}
				if !strings.Contains(sink.events, "llo") || got.Usage.Output != 2 || got.Usage.Input == 0 || got.Body != nil {
					t.Errorf("%s from %s: got %+v after\n%s", e, api, got, sink.events)
				}
			}
		}
	}
}

func endless(events string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		for r.Context().Err() == nil {
			send(w, events)
		}
	}
}

func TestBounds(t *testing.T) {
	within := func(t config.Timeouts) setup { return setup{timeouts: t, maxBody: 1 << 40} }
	const ample = 10 * short // for the first bytes to arrive on a busy machine
	small, big := setup{maxBody: 1000}, strings.Repeat("x", 1000)
	for name, c := range map[string]struct {
		setup      setup
		handler    http.HandlerFunc
		stream     bool
		kind       Kind
		code, says string
	}{
		"nothing at all":     {within(config.Timeouts{FirstByte: short}), stall(""), false, Faulted, CodeTimeout, "first_byte"},
		"half an answer":     {within(config.Timeouts{Silence: short}), stall(`{"id`), false, Faulted, CodeTimeout, "silence"},
		"silent after start": {within(config.Timeouts{Silence: short}), stall(wiretest.ChatStart), true, Faulted, CodeTimeout, "silence"},
		"silent after text":  {within(config.Timeouts{Silence: short}), stall(wiretest.ChatText), true, Cut, CodeInterrupted, "silence"},
		"silent after end":   {within(config.Timeouts{Silence: short}), stall(wiretest.ChatCalls), true, Answered, "", ""},
		"open after DONE":    {setup{}, stall(wiretest.ChatStream), true, Answered, "", ""},
		"endless comments":   {within(config.Timeouts{Call: ample}), endless(":\n"), true, Faulted, CodeTimeout, "timeouts.call"},
		"endless text":       {small, endless(wiretest.ChatText), true, Cut, CodeTooLarge, "max_body"},
		"endless answer":     {small, endless(" "), false, Rejected, CodeTooLarge, "max_body"},
		"large answer":       {small, reply(200, `{"a":"`+big+`"}`), false, Rejected, CodeTooLarge, "max_body"},
		"large event":        {small, reply(200, wiretest.Data(`{"a":"`+big+`"}`)), true, Rejected, CodeTooLarge, "max_body"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := c.setup.serve(t, c.handler).Do(t.Context(), chatCall(c.stream), &recorder{})
			wantVerdict(t, got, c.kind, c.code)
			if !strings.Contains(got.Message, c.says) {
				t.Errorf("%q does not name %s", got.Message, c.says)
			}
		})
	}
}

func TestSlowReaderIsNotASilentProvider(t *testing.T) {
	t.Parallel()
	const silence = 10 * short
	relayed := make(chan struct{}, 1)
	client := setup{timeouts: config.Timeouts{Silence: silence}}.serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		send(w, wiretest.ChatText)
		select {
		case <-relayed: // so the text was relayed before the rest was sent
			send(w, wiretest.ChatCalls)
		case <-r.Context().Done():
		}
	})
	sink := &recorder{}
	sink.onEvents = func() error {
		sink.onEvents = nil
		time.Sleep(silence + short)
		relayed <- struct{}{}
		return nil
	}
	wantVerdict(t, client.Do(t.Context(), chatCall(true), sink), Answered, "")
}

func TestHangUpClosesTheCallAndEstimatesUsage(t *testing.T) {
	for _, bySink := range []bool{false, true} {
		closed := make(chan struct{})
		client := setup{}.serve(t, func(w http.ResponseWriter, r *http.Request) {
			stall(strings.Repeat(wiretest.ChatText, 25))(w, r)
			close(closed)
		})
		ctx, hangUp := context.WithCancel(t.Context())
		sink := &recorder{}
		sink.onEvents = func() error {
			switch {
			case strings.Count(sink.events, "\n\n") < 50:
			case bySink:
				return errors.New("gone")
			default:
				hangUp()
			}
			return nil
		}
		if got := client.Do(ctx, chatCall(true), sink); got.Kind != Aborted || got.Usage != (wire.Usage{Input: 42, Output: 50}) {
			t.Errorf("got %+v", got)
		}
		select {
		case <-closed:
		case <-time.After(patience):
			t.Error("the provider's call stayed open")
		}
		hangUp()
	}
}

func TestLargeBodiesArriveWhole(t *testing.T) {
	requests := make(chan request, 1)
	prompt := strings.Replace(hello, "Hi", strings.Repeat("p", 10<<20), 1)
	answer := strings.Replace(wiretest.ChatAnswer, "Héllo", strings.Repeat("a", 5<<20), 1)
	got := setup{}.serve(t, recording(requests, reply(200, answer))).Do(t.Context(), Call{Endpoint: wire.Chat, Body: []byte(prompt)}, nil)
	if string(got.Body) != answer || (<-requests).body != prompt {
		t.Errorf("got %v with %d bytes", got.Kind, len(got.Body))
	}
	var sink recorder
	stream := wiretest.Data(wiretest.Chunk(`{"content":"`+strings.Repeat("e", 2<<20)+`"}`, "stop"), "[DONE]")
	got = (setup{}).serve(t, reply(200, stream)).Do(t.Context(), chatCall(true), &sink)
	if sink.events != stream {
		t.Errorf("got %v with %d bytes", got.Kind, len(sink.events))
	}
}
