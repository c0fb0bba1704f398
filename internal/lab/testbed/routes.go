package testbed

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/sluice-llm/sluice/internal/api"
)

// ChatPath is the route that Chat, Submit and their kin use.
const ChatPath = "/v1/chat/completions"

// ChatBody is a chat request for the client's model, with further fields like `"max_tokens":5`.
func (c *Client) ChatBody(prompt string, fields ...string) json.RawMessage {
	body := fmt.Sprintf(`{"model":%s,"messages":[{"role":"user","content":%s}]`, c.quote(c.model), c.quote(prompt))
	return json.RawMessage(strings.Join(append([]string{body}, fields...), ",") + "}")
}

func (c *Client) quote(text string) []byte {
	quoted, err := json.Marshal(text)
	Check(c.t, "quote text", err)
	return quoted
}

// Chat makes a held call, and returns its reply of any status.
func (c *Client) Chat(prompt string, fields ...string) Reply {
	c.t.Helper()
	return c.Post(ChatPath, c.ChatBody(prompt, fields...))
}

// BeginChat makes a held call in the background.
func (c *Client) BeginChat(prompt string, fields ...string) *Pending {
	return c.Begin(http.MethodPost, ChatPath, c.ChatBody(prompt, fields...))
}

// StreamChat makes a streamed held call in the background.
func (c *Client) StreamChat(prompt string, fields ...string) *Stream {
	return c.Stream(http.MethodPost, ChatPath, c.ChatBody(prompt, append([]string{`"stream":true`}, fields...)...))
}

// Submit submits a chat job, which must be accepted.
func (c *Client) Submit(prompt string, fields ...string) api.Job {
	c.t.Helper()
	return c.SubmitJob(api.Submission{URL: ChatPath, Body: c.ChatBody(prompt, fields...)})
}

// SubmitJob submits any job, which must be accepted.
func (c *Client) SubmitJob(submission api.Submission) api.Job {
	c.t.Helper()
	return Decode[api.Job](c.Post("/v1/jobs", submission), http.StatusAccepted)
}

// Job reads a job, which must exist.
func (c *Client) Job(id string) api.Job {
	c.t.Helper()
	return Decode[api.Job](c.Get("/v1/jobs/"+id), http.StatusOK)
}

// Wait waits until a job has ended.
func (c *Client) Wait(id string) api.Signal {
	c.t.Helper()
	return c.WaitFor(id, api.AIReady)
}

// WaitFor waits until a job reaches a topic.
func (c *Client) WaitFor(id, topic string) api.Signal {
	c.t.Helper()
	return Decode[api.Signal](c.Get("/v1/jobs/"+id+"/wait?timeout=300&topic="+topic), http.StatusOK)
}

// Result reads a job's result without waiting, and returns its reply of any status.
func (c *Client) Result(id string) Reply {
	c.t.Helper()
	return c.Get("/v1/jobs/" + id + "/result")
}

// Usage waits until at least this many requests are booked, and returns the report.
// With no groups that is one row of totals.
func (c *Client) Usage(requests int, groupBy ...string) []api.UsageRow {
	c.t.Helper()
	path := "/v1/usage"
	if len(groupBy) > 0 {
		path += "?group_by=" + url.QueryEscape(strings.Join(groupBy, ","))
	}
	var rows []api.UsageRow
	var booked int64
	if !poll(func() bool {
		rows, booked = Decode[api.UsageReport](c.Get(path), http.StatusOK).Data, 0
		for _, row := range rows {
			booked += row.Requests
		}
		return booked >= int64(requests)
	}) {
		c.t.Fatalf("timed out with %d of %d requests booked", booked, requests)
	}
	return rows
}

// Status reads the state of the quotas.
func (c *Client) Status() api.Status {
	c.t.Helper()
	return Decode[api.Status](c.Get("/v1/status"), http.StatusOK)
}

// AwaitWorkers lets the workers hear of the jobs that are queued so far, which a 202 does not wait for. A status
// polls them, and they handle that poll after those jobs' notifications.
func (c *Client) AwaitWorkers() {
	c.t.Helper()
	c.Status()
}

// Depth is the sum of the queue depths in Status.
func (c *Client) Depth() (depth int) {
	c.t.Helper()
	for _, quota := range c.Status().Quotas {
		for _, queue := range quota.Queues {
			depth += queue.Depth
		}
	}
	return depth
}

// Pause holds back the jobs that match. An empty pause holds back all.
func (c *Client) Pause(pause api.Pause) {
	c.t.Helper()
	c.Post("/v1/pause", pause).Want(http.StatusOK)
}

// Resume lifts a pause. An empty one lifts all.
func (c *Client) Resume(pause api.Pause) {
	c.t.Helper()
	c.Post("/v1/resume", pause).Want(http.StatusOK)
}
