package main

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const connections = 64

// order is one chat call. Only its body is required.
type order struct {
	tenant, priority, session string
	body                      []byte
}

// chatBody has a prompt of four bytes a token, which begins with the label.
func chatBody(label string, promptTokens, maxTokens int) []byte {
	const words = " and some more text"
	prompt := label + strings.Repeat(words, 4*promptTokens/len(words)+1)
	return fmt.Appendf(nil, `{"model":"bench","max_tokens":%d,"messages":[{"role":"user","content":%q}]}`,
		maxTokens, prompt[:max(4*promptTokens, len(label))])
}

var kilobytePrompt = chatBody("bench", 256, 16)

func kilobyteOrder(int) order { return order{body: kilobytePrompt} }

func tenantName(i int) string { return "tenant-" + strconv.Itoa(i) }

// caller is the one load client, for every leg. It is cheap, since it shares the cores with what it measures.
type caller struct {
	url    string
	client *fasthttp.HostClient
}

func (s *stage) caller(url string) *caller {
	client := &fasthttp.HostClient{
		Addr: strings.TrimPrefix(url, "http://"), MaxConns: math.MaxInt32,
		ReadTimeout: testbed.Patience, WriteTimeout: testbed.Patience,
		// A repeated request would hide a dropped connection.
		MaxIdemponentCallAttempts: 1,
	}
	s.Cleanup(client.CloseIdleConnections)
	return &caller{url: url, client: client}
}

// send posts the body, or gets the path if there is none, and returns one field of the reply.
func (c *caller) send(path string, o order, status int, field string) (string, error) {
	request, reply := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(reply)
	request.SetRequestURI(c.url + path)
	if o.body != nil {
		request.Header.SetMethod(http.MethodPost)
		request.Header.SetContentType("application/json")
		request.SetBodyRaw(o.body)
	}
	if o.tenant != "" {
		request.Header.Set(api.HeaderTenant, o.tenant)
	}
	if o.priority != "" {
		request.Header.Set(api.HeaderPriority, o.priority)
	}
	if o.session != "" {
		request.Header.Set(api.HeaderSession, o.session)
	}
	if err := c.client.Do(request, reply); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	value := gjson.GetBytes(reply.Body(), field)
	if reply.StatusCode() != status || !value.Exists() {
		return "", fmt.Errorf("%s: status %d: %.300s", path, reply.StatusCode(), reply.Body())
	}
	return value.String(), nil
}

// hold makes a held call.
func (c *caller) hold(o order) error {
	_, err := c.send(testbed.ChatPath, o, http.StatusOK, "choices.0.finish_reason")
	return err
}

func (c *caller) submit(o order) (id string, err error) {
	o.body = fmt.Appendf(nil, `{"url":%q,"body":%s}`, testbed.ChatPath, o.body)
	return c.send("/v1/jobs", o, http.StatusAccepted, "id")
}

func waitPath(id string) string { return "/v1/jobs/" + id + "/wait?timeout=300&topic=" + api.AIReady }

// keep submits a job and waits for its outcome.
func (c *caller) keep(o order) error {
	id, err := c.submit(o)
	if err != nil {
		return err
	}
	status, err := c.send(waitPath(id), order{}, http.StatusOK, "status")
	if err == nil && status != string(api.Succeeded) {
		return fmt.Errorf("%s ended as %s", id, status)
	}
	return err
}

// drive does steps 0, 1, 2 and so on, width at a time, while more(i) holds, and returns the steps
// a second. One failed step ends the scene.
func (s *stage) drive(width int, more func(i int) bool, step func(i int) error) float64 {
	var next, done atomic.Int64
	workers, ctx := errgroup.WithContext(s.ctx)
	start := time.Now()
	for range width {
		workers.Go(func() error {
			for ctx.Err() == nil {
				i := int(next.Add(1) - 1)
				if !more(i) {
					return nil
				}
				if err := step(i); err != nil {
					return err
				}
				done.Add(1)
			}
			return ctx.Err()
		})
	}
	testbed.Check(s, "load", workers.Wait())
	return float64(done.Load()) / time.Since(start).Seconds()
}

func upTo(n int) func(int) bool { return func(i int) bool { return i < n } }

func during(d time.Duration) func(int) bool {
	end := time.Now().Add(d)
	return func(int) bool { return time.Now().Before(end) }
}

// enqueue submits n jobs, and returns the submits a second.
func (g *gateway) enqueue(n int, nth func(i int) order) float64 {
	c := g.stage.caller(g.URL)
	defer c.client.CloseIdleConnections()
	return g.stage.drive(connections, upTo(n), func(i int) error {
		_, err := c.submit(nth(i))
		return err
	})
}
