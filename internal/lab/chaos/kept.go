package main

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
)

// habits vary what is done with a kept job.
type habits struct {
	// withInput sends the job's name as an input, after the job.
	withInput bool
	cancels   bool
	// comesLate waits once more after the signal.
	comesLate bool
}

// keep sees a kept job through, going from edge to edge between the steps.
func (c *client) keep(model string, habits habits) {
	if !c.submit(model, habits.withInput) || habits.withInput && !c.putInput() {
		return
	}
	if habits.cancels {
		c.cancel()
	}
	if c.nextEdge(); c.Kind == history.KeptStream {
		c.follow()
	}
	if c.collect() && habits.comesLate {
		c.wait(api.AIReady, c.clock.now())
	}
}

// submit reports whether the job was accepted. Its key makes it safe to repeat.
func (c *client) submit(model string, withInput bool) bool {
	submission := api.Submission{URL: chatPath, Body: json.RawMessage(c.chatBody(model))}
	if withInput {
		submission.Inputs = []string{"name"}
		submission.Body = json.RawMessage(strings.Replace(string(submission.Body), promptMark+c.Name, promptMark+"{{name}}", 1))
	}
	body, _ := json.Marshal(submission) // its parts are valid
	call := post("/v1/jobs", string(body))
	call.header = http.Header{api.HeaderIdempotencyKey: {c.Name}}
	var job api.Job
	_, ok := c.insistOn(call, &job)
	if ok {
		c.ID, c.Accepted = job.ID, c.clock.now()
	}
	return ok
}

func (c *client) path(rest string) string { return "/v1/jobs/" + c.ID + rest }

func (c *client) putInput() bool {
	c.nextEdge()
	if _, ok := c.insist(request{method: http.MethodPut, path: c.path("/inputs/name"), body: c.Name}); !ok {
		return false
	}
	c.nextEdge()
	_, ok := c.wait(api.CoreReady, c.clock.now())
	return ok
}

func (c *client) cancel() {
	c.Cancelled = c.clock.now()
	c.insist(post(c.path("/cancel"), ""))
}

// wait polls until the topic is signalled, and returns the last poll's place in Waits. Due is when the
// topic is known to have been reached, or zero.
func (c *client) wait(topic string, due history.Time) (int, bool) {
	for {
		var signal api.Signal
		got, ok := c.insistOn(get(c.path("/wait?topic="+topic)), &signal)
		if !ok {
			return 0, false
		}
		c.Waits = append(c.Waits, history.Wait{Topic: topic, Start: got.sent, End: c.clock.now(), Due: due, Signal: signal.Status})
		if signal.Status != "" {
			return len(c.Waits) - 1, true
		}
	}
}

// collect waits for the outcome on one edge, and reads it at once on the other.
func (c *client) collect() bool {
	signalled, ok := c.wait(api.AIReady, 0)
	if !ok {
		return false
	}
	c.nextEdge()
	var job api.Job
	if _, ok := c.insistOn(get(c.path("")), &job); !ok {
		return false
	}
	if c.Waits[signalled].Read = job.Status; job.Status == api.Succeeded {
		var body []byte
		if job.Response != nil {
			body = job.Response.Body
		}
		c.Provider = job.Provider
		c.noteAnswer(body)
	}
	return true
}
