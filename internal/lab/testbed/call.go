package testbed

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/simulator"
)

// Call is one call to a Provider. Its methods answer it from any goroutine, and do nothing once it is Done.
type Call struct {
	// Request gives Model, Prompt, Stream and the token counts.
	simulator.Request
	Method, Path string
	Query        url.Values
	Header       http.Header
	Body         []byte
	At           time.Time
	// Done is closed when the caller closes the connection, or the answer is complete.
	Done <-chan struct{}

	w          http.ResponseWriter
	r          *http.Request
	answer     *simulator.Answer
	unreadable error
	steps      chan step
}

// step runs on the server's goroutine, which alone may touch the reply.
type step struct {
	run  func()
	last bool
	ran  chan struct{}
}

func (c *Call) follow() {
	for {
		select {
		case <-c.Done:
			return
		case step := <-c.steps:
			step.run()
			if step.last {
				return
			}
			close(step.ran)
		}
	}
}

func (c *Call) do(run func()) { c.take(step{run: run, ran: make(chan struct{})}) }

func (c *Call) end(run func()) { c.take(step{run: run, last: true}) }

func (c *Call) take(step step) {
	select {
	case c.steps <- step:
	case <-c.Done:
	}
	select {
	case <-step.ran:
	case <-c.Done:
	}
}

// Get reads a field of the body by its gjson path.
func (c *Call) Get(path string) gjson.Result { return gjson.GetBytes(c.Body, path) }

// WithHeader sets a header of the answer, before anything is sent.
func (c *Call) WithHeader(name, value string) *Call {
	c.do(func() { c.w.Header().Set(name, value) })
	return c
}

// Reply answers in the form that the call asked for, whole or streamed. Each text counts as one token.
// After Token, it sends the rest and closes the stream properly.
func (c *Call) Reply(texts ...string) {
	if c.unreadable != nil {
		c.Simulate()
		return
	}
	for _, text := range texts {
		c.Token(text)
	}
	c.end(c.answer.End)
}

// Token sends one piece of a streamed answer, in the events of the call's API, and leaves it open.
func (c *Call) Token(text string) { c.do(func() { c.answer.Add(text) }) }

// Status answers with exactly this. The headers may be nil; the content type defaults to JSON.
func (c *Call) Status(code int, headers map[string]string, body string) {
	c.end(func() {
		c.w.Header().Set("Content-Type", "application/json")
		for name, value := range headers {
			c.w.Header().Set(name, value)
		}
		c.w.WriteHeader(code)
		fmt.Fprint(c.w, body)
	})
}

// Event sends one event of the test's own making. The name may be empty.
func (c *Call) Event(name, data string) {
	if name != "" {
		name = "event: " + name + "\n"
	}
	c.Raw(name + "data: " + data + "\n\n")
}

// Raw sends these bytes of a stream at once. With none, it sends only the headers.
func (c *Call) Raw(text string) {
	c.do(func() {
		if c.w.Header().Get("Content-Type") == "" {
			c.w.Header().Set("Content-Type", "text/event-stream")
		}
		fmt.Fprint(c.w, text)
		_ = http.NewResponseController(c.w).Flush() // Done tells of a caller who has left.
	})
}

// Close ends the body as HTTP should, and adds no event.
func (c *Call) Close() { c.end(func() {}) }

// Reset breaks the connection with a TCP reset. The caller may lose what it has not read yet.
func (c *Call) Reset() {
	c.end(func() {
		if conn, _, err := http.NewResponseController(c.w).Hijack(); err == nil {
			_ = conn.(*net.TCPConn).SetLinger(0) // Failing that, the connection still closes.
			conn.Close()
		}
	})
}

// Simulate lets a simulator with no limits answer.
func (c *Call) Simulate() { c.HandTo(simulator.New(simulator.Options{})) }

// HandTo lets a handler answer, such as a simulator with limits, and waits until it has.
func (c *Call) HandTo(handler http.Handler) {
	c.end(func() {
		c.r.Body = io.NopCloser(bytes.NewReader(c.Body))
		handler.ServeHTTP(c.w, c.r)
	})
}
