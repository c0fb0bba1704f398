package cluster

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// load keeps callers busy until it is stopped. Each request has a prompt of its own.
type load struct {
	t              *testing.T
	started, ended atomic.Int64
	stopping       atomic.Bool
	callers        sync.WaitGroup
}

// startLoad runs each caller in a loop. A caller reports what went wrong, and then ends the load.
func startLoad(t *testing.T, callers ...func(prompt string) error) *load {
	l := &load{t: t}
	t.Cleanup(func() { l.stop() })
	for _, call := range callers {
		l.callers.Go(func() {
			for !l.stopping.Load() {
				prompt := fmt.Sprintf("prompt-%d.", l.started.Add(1))
				if err := call(prompt); err != nil {
					t.Errorf("%s %v", prompt, err)
					l.stopping.Store(true)
				}
				l.ended.Add(1)
			}
		})
	}
	return l
}

// advance waits until that many more requests have ended.
func (l *load) advance(requests int64) {
	l.t.Helper()
	goal := l.ended.Load() + requests
	testbed.Eventually(l.t, "the load to go on", func() bool { return l.ended.Load() >= goal || l.stopping.Load() })
}

// stop returns the number of requests.
func (l *load) stop() int {
	l.stopping.Store(true)
	l.callers.Wait()
	return int(l.ended.Load())
}

// balancer spreads requests over edges. Like any, it tries the next one when an edge does not take a
// request. That would also hide a call that was dropped, so a test must count the provider's calls.
type balancer struct {
	edges []*testbed.Client
	turn  atomic.Int64
}

func (b *balancer) do(method, path string, body any) (testbed.Reply, error) {
	for deadline := time.Now().Add(testbed.Patience); ; {
		reply, err := b.edges[int(b.turn.Add(1))%len(b.edges)].Try(context.Background(), method, path, body)
		taken := reply.Status != 0 && reply.Status != http.StatusNoContent && reply.ErrorCode() != api.ShuttingDown.Name &&
			!bytes.Contains(reply.Body, []byte("this process is starting"))
		if taken || time.Now().After(deadline) {
			return reply, err
		}
	}
}

// expect sends a request whose reply must have the status and each text.
func (b *balancer) expect(method, path string, body any, status int, texts ...string) (testbed.Reply, error) {
	reply, err := b.do(method, path, body)
	fits := err == nil && reply.Status == status
	for _, text := range texts {
		fits = fits && bytes.Contains(reply.Body, []byte(text))
	}
	if !fits {
		return reply, fmt.Errorf("%s %s: status %d, error %v: %.500s", method, path, reply.Status, err, reply.Body) //nolint:errorlint // it may be nil
	}
	return reply, nil
}

func (b *balancer) held(prompt string) error {
	_, err := b.expect(http.MethodPost, testbed.ChatPath, b.edges[0].ChatBody(prompt), http.StatusOK, prompt)
	return err
}

func (b *balancer) streamed(prompt string) error {
	_, err := b.expect(http.MethodPost, testbed.ChatPath, b.edges[0].ChatBody(prompt, `"stream":true`), http.StatusOK, prompt, "[DONE]")
	return err
}

func (b *balancer) submit(prompt string) (id string, err error) {
	reply, err := b.expect(http.MethodPost, "/v1/jobs", api.Submission{URL: testbed.ChatPath, Body: b.edges[0].ChatBody(prompt)}, http.StatusAccepted)
	return reply.Get("id").String(), err
}

func (b *balancer) kept(prompt string) error {
	id, err := b.submit(prompt)
	if err == nil {
		_, err = b.expect(http.MethodGet, "/v1/jobs/"+id+"/wait?timeout=300", nil, http.StatusOK, string(api.Succeeded))
	}
	if err == nil {
		_, err = b.expect(http.MethodGet, "/v1/jobs/"+id+"/result", nil, http.StatusOK, prompt)
	}
	return err
}
