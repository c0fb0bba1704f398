package main

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
)

const (
	// A prompt that begins with slowLabel is answered after slowAnswer, so that large calls overlap.
	slowLabel, slowAnswer = "slowly ", time.Second
	// One that begins with verboseLabel gets an answer of verboseSize bytes.
	verboseLabel, verboseSize = "verbosely ", 20 * megabyte
)

// sink starts a provider that discards what it is sent, and returns its URL. The simulator would hold
// and parse each body.
func (s *stage) sink() string {
	server := httptest.NewServer(http.HandlerFunc(discardAndAnswer))
	s.Cleanup(func() { server.Config.Close() })
	return server.URL
}

func discardAndAnswer(w http.ResponseWriter, r *http.Request) {
	start, _ := io.ReadAll(io.LimitReader(r.Body, 256)) // The next read fails too.
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	text := filler()[:10]
	if bytes.Contains(start, []byte(verboseLabel)) {
		text = filler()[:verboseSize]
	}
	if bytes.Contains(start, []byte(slowLabel)) {
		async.Sleep(r.Context(), slowAnswer)
	}
	const opening = `{"id":"sink","object":"chat.completion","model":"bench","choices":[{"index":0,"message":{"role":"assistant","content":"`
	const closing = `"},"finish_reason":"stop"}],"usage":{"prompt_tokens":10,"completion_tokens":2,"total_tokens":12}}`
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(opening)+len(text)+len(closing)))
	_, _ = (&net.Buffers{[]byte(opening), text, []byte(closing)}).WriteTo(w) // It fails only when Sluice has left.
}
