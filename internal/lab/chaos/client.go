package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
)

const retryPause = 250 * time.Millisecond

// edges is the way to the cluster's API.
type edges struct {
	urls  []string
	http  *http.Client
	clock clock
}

// client deals with one job, and notes in it what happens. It moves to another edge after any trouble.
type client struct {
	*edges
	*history.Job
	ctx  context.Context
	edge int
}

// request is sent with the job's tenant, priority and name.
type request struct {
	method, path, body string
	header             http.Header
}

func get(path string) request { return request{method: http.MethodGet, path: path} }

func post(path, body string) request { return request{method: http.MethodPost, path: path, body: body} }

func (c *client) nextEdge() { c.edge++ }

// open sends a request once. It notes and returns a refusal; the reply is nil unless it succeeded.
func (c *client) open(r request) (*http.Response, history.Refusal) {
	sent, err := http.NewRequestWithContext(c.ctx, r.method, c.urls[c.edge%len(c.urls)]+r.path, strings.NewReader(r.body))
	if err != nil {
		panic(err)
	}
	sent.Header.Set("Content-Type", "application/json")
	maps.Copy(sent.Header, r.header)
	if c.Session != "" {
		sent.Header.Set(api.HeaderSession, c.Session)
	}
	sent.Header.Set(api.HeaderTenant, c.Tenant)
	sent.Header.Set(api.HeaderPriority, c.Priority)
	sent.Header.Set(api.HeaderFeature, c.Name)
	reply, err := c.http.Do(sent)
	if err != nil {
		return nil, history.Refusal{}
	} else if reply.StatusCode < http.StatusBadRequest {
		return reply, history.Refusal{}
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return nil, history.Refusal{}
	}
	refusal := history.Refusal{At: c.clock.now(), Status: reply.StatusCode, Code: gjson.GetBytes(body, "error.code").String()}
	c.Refusals = append(c.Refusals, refusal)
	return nil, refusal
}

// reply is one that succeeded, and when the try that got it began.
type reply struct {
	body []byte
	sent history.Time
}

// insist repeats a request until it succeeds, is refused for good or time is up, and reports the first.
func (c *client) insist(r request) (reply, bool) {
	for {
		sent := c.clock.now()
		response, refusal := c.open(r)
		if response != nil {
			body, err := io.ReadAll(response.Body)
			if response.Body.Close(); err == nil {
				return reply{body, sent}, true
			}
		}
		if isFinal(refusal) || !c.backOff(r) {
			return reply{}, false
		}
	}
}

func isFinal(refusal history.Refusal) bool {
	return refusal.Status != 0 && refusal.Status < http.StatusInternalServerError
}

// backOff reports whether there is time for another try.
func (c *client) backOff(r request) bool {
	if c.nextEdge(); !async.Sleep(c.ctx, retryPause) {
		c.Unfinished = r.method + " " + r.path
	}
	return c.Unfinished == ""
}

// insistOn is insist for a reply in JSON. An empty one leaves the value as it is.
func (c *client) insistOn(r request, value any) (reply, bool) {
	got, ok := c.insist(r)
	if ok && len(got.body) > 0 && json.Unmarshal(got.body, value) != nil {
		c.Unfinished = "a readable reply to " + r.path
		return got, false
	}
	return got, ok
}

const chatPath = "/v1/chat/completions"

func (c *client) chatBody(model string) string {
	stream := c.Kind == history.HeldStream || c.Kind == history.KeptStream
	field, message := attackParts(c.Attack)
	if c.Tenant == budgetedTeam.tenant {
		field = fmt.Sprintf(`"max_tokens": %d, `, budgetedMaxTokens)
	}
	return fmt.Sprintf(`{"model": %q, "stream": %t, %s"messages": [%s{"role": "user", "content": %q}]}`, model, stream, field, message, promptMark+c.Name)
}

func (c *client) noteAnswer(body []byte) {
	text := gjson.GetBytes(body, "choices.0.message.content").String()
	c.Readings = append(c.Readings, history.Reading{Text: text, Ending: history.Complete})
	c.Answered = c.clock.now()
}

// hold makes a held call. It is tried once, since another try would be another job.
func (c *client) hold(model string) {
	call := post(chatPath, c.chatBody(model))
	if response, _ := c.open(call); response != nil {
		defer response.Body.Close()
		c.ID, c.Provider = response.Header.Get(api.HeaderJobID), response.Header.Get(api.HeaderProvider)
		c.Began = c.clock.now()
		if c.Kind == history.HeldStream {
			var stream streamReader
			stream.read(response.Body, 0)
			c.Readings = append(c.Readings, stream.Reading)
		} else if body, err := io.ReadAll(response.Body); err == nil {
			c.noteAnswer(body)
		}
	}
	if c.ctx.Err() != nil {
		c.Unfinished = "its answer"
	}
}
