package testbed

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/simulator"
)

// Simulator is a simulated provider in this process.
type Simulator struct {
	*simulator.Server
	// URL has no /v1.
	URL string
}

// Simulate starts a provider that answers by itself.
func Simulate(t TB, options simulator.Options) *Simulator {
	server := simulator.New(options)
	return &Simulator{Server: server, URL: listen(t, server)}
}

func listen(t TB, handler http.Handler) (url string) {
	server := httptest.NewServer(logRequests(t, handler))
	// The test server's own Close would wait for calls that a test has left unanswered.
	t.Cleanup(func() { server.Config.Close() })
	return server.URL
}

// Provider is a provider that a test answers call by call.
type Provider struct {
	// URL has no /v1.
	URL string
	// Calls gives, in order, the calls that no handler took.
	Calls <-chan *Call

	t       TB
	calls   chan *Call
	mu      sync.Mutex
	handler func(*Call)
	seen    []*Call
}

// NewProvider starts a provider whose calls wait until the test answers them.
func NewProvider(t TB) *Provider {
	calls := make(chan *Call, 1<<14)
	p := &Provider{t: t, Calls: calls, calls: calls}
	p.URL = listen(t, http.HandlerFunc(p.serve))
	return p
}

// Next waits for the next call.
func (p *Provider) Next() *Call {
	p.t.Helper()
	return Receive(p.t, "a call to the provider", p.Calls)
}

// Handle gives each later call to the handler, on a goroutine of its own. Nil returns them to Next.
// (*Call).Simulate is such a handler.
func (p *Provider) Handle(handler func(*Call)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.handler = handler
}

// Seen returns every call so far, in order, whoever answered it.
func (p *Provider) Seen() []*Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return append([]*Call(nil), p.seen...)
}

func (p *Provider) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	call := &Call{
		Method: r.Method, Path: r.URL.Path, Query: r.URL.Query(), Header: r.Header, Body: body,
		Done: r.Context().Done(), w: w, r: r, steps: make(chan step),
	}
	call.Request, call.unreadable = simulator.ParseRequest(call.Path, body)
	call.answer = simulator.NewAnswer(w, call.Request)
	if handler := p.note(call); handler != nil {
		go handler(call)
	}
	call.follow()
}

func (p *Provider) note(call *Call) (handler func(*Call)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	call.At = time.Now()
	p.seen = append(p.seen, call)
	if p.handler == nil {
		p.calls <- call
	}
	return p.handler
}
