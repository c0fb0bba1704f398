package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

const (
	// These start every prompt and every token, so that either can be found where it must not be.
	promptMark, answerMark = "prompt:", "answer:"

	// One first call in failOneIn gets a 500.
	failOneIn = 50
	// A call takes long enough for faults to land within some.
	latency, tokenInterval = 100 * time.Millisecond, 40 * time.Millisecond

	// A stream of the shared provider is longer than the buffers between an edge and a client that does not read.
	longTokens, longTokenSize = 128, 64 << 10
)

// provider plays all providers. It enforces no limit, so that the checker alone judges the limits,
// and each of its tokens names its call and its place.
type provider struct {
	url   string
	clock clock
	// batchAPIs are by provider.
	batchAPIs map[string]http.Handler

	mu     sync.Mutex
	rng    *rand.Rand
	calls  []*history.Call
	failed map[string]int
	// The flaky member's outage begins with its first call after outageDue. Until then, outageEnd is zero.
	outageDue, outageEnd history.Time
}

func startProvider(t testbed.TB, clock clock, seed uint64) *provider {
	p := &provider{clock: clock, rng: rand.New(rand.NewPCG(seed, 2)), failed: map[string]int{}}
	p.batchAPIs = map[string]http.Handler{tagged: p.batchAPI(tagged), untagged: p.batchAPI(untagged)}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, _, _ := strings.Cut(r.URL.Path[1:], "/")
	if batchAPI := p.batchAPIs[name]; batchAPI != nil {
		batchAPI.ServeHTTP(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the worker died while it sent the call
	}
	request, err := simulator.ParseRequest(r.URL.Path, body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	call, tokens := p.begin(name, request)
	if request.MaxTokens == giantTokens {
		p.end(call)
		http.Error(w, `{"error": {"message": "max_tokens is too large", "code": "invalid_value"}}`, http.StatusBadRequest)
		return
	}
	// The broken model fails at once, so that many of its failures fit between two of the quiet tenant's calls.
	if request.Model != brokenModel {
		async.Sleep(r.Context(), latency)
	}
	if call.Failed {
		p.end(call)
		http.Error(w, `{"error": {"message": "failed on purpose", "code": "server_error"}}`, http.StatusInternalServerError)
		return
	}
	answer := simulator.NewAnswer(w, request)
	if isLong(name, request) {
		// When a blocked write ends says nothing of when the worker gave up its slot, so the meter stops here.
		p.end(call)
		writeLong(r.Context(), answer, tokens)
		return
	}
	for _, token := range tokens {
		if answer.Add(token); request.Stream {
			async.Sleep(r.Context(), tokenInterval)
		}
	}
	// The call is over before the worker can know, or its next one could seem to overlap.
	p.end(call)
	answer.End()
}

func isLong(provider string, request simulator.Request) bool {
	return provider == shared && request.Stream
}

// writeLong pads each token. The history does without the padding, since no one reads these streams.
func writeLong(ctx context.Context, answer *simulator.Answer, tokens []string) {
	padding := strings.Repeat("text", longTokenSize/4)
	for _, token := range tokens {
		if !async.Sleep(ctx, time.Millisecond) {
			return
		}
		answer.Add(token + padding)
	}
	answer.End()
}

func (p *provider) planOutage(due history.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.outageDue = due
}

func (p *provider) begin(name string, request simulator.Request) (*history.Call, []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// The name is copied, or it would keep a large body in memory.
	call := &history.Call{Job: strings.Clone(strings.TrimPrefix(request.Prompt, promptMark)), Provider: name, Start: p.clock.now()}
	p.calls = append(p.calls, call)
	if name == flaky && p.outageEnd == 0 && p.outageDue != 0 && call.Start >= p.outageDue {
		p.outageEnd = call.Start + outageLength
	}
	if request.Model == brokenModel || request.MaxTokens == giantTokens || name == flaky && call.Start < p.outageEnd {
		call.Failed = true
		return call, nil
	}
	// A second failure in a row makes a job retry on its last target. A third never comes.
	odds := map[string]int{steady: failOneIn, fallback: 4, tagged: lineFailsOneIn, untagged: lineFailsOneIn}[name]
	if call.Failed = odds > 0 && p.failed[call.Job] < 2 && p.rng.IntN(odds) == 0; call.Failed {
		p.failed[call.Job]++
		return call, nil
	}
	tokens := make([]string, 4+p.rng.IntN(6))
	if isLong(name, request) {
		tokens = make([]string, longTokens)
	}
	for i := range tokens {
		tokens[i] = fmt.Sprintf("%s%d.%d ", answerMark, len(p.calls), i)
	}
	call.Answer = strings.Join(tokens, "")
	call.Tokens = history.Amounts{Requests: 1, Input: int64(request.PromptTokens), Output: int64(len(tokens))}
	return call, tokens
}

func (p *provider) end(call *history.Call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	call.End = p.clock.now()
}

// history returns copies, since a call may still be open.
func (p *provider) history() []*history.Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	calls := make([]*history.Call, len(p.calls))
	for i, call := range p.calls {
		calls[i] = new(*call)
	}
	return calls
}
