package simulator

import (
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/tidwall/gjson"
)

var anthropicCustomID = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// createAnthropic checks only the ids. As at Anthropic, a bad request shows in the results.
func (s *Server) createAnthropic(w http.ResponseWriter, r *http.Request, body []byte) {
	b, seen := &batch{id: newID("msgbatch_"), anthropic: true, createdAt: time.Now()}, map[string]bool{}
	for i, request := range gjson.GetBytes(body, "requests").Array() {
		id := request.Get("custom_id").Str
		if !anthropicCustomID.MatchString(id) || seen[id] {
			writeError(w, Messages, badRequest, fmt.Sprintf("requests.%d.custom_id: must be unique, and match %s", i, anthropicCustomID))
			return
		}
		seen[id] = true
		b.add(id, string(Messages), []byte(request.Get("params").Raw))
	}
	switch {
	case b.total == 0 || !gjson.ValidBytes(body):
		writeError(w, Messages, badRequest, "the body must be JSON, with at least one of requests")
	case !s.hasRoom(b):
		s.countBatch(func(stats *BatchStats) { stats.Refused++ })
		writeError(w, Messages, rateLimited, "the simulated provider's queue of batches is full")
	default:
		s.countBatch(func(stats *BatchStats) { stats.Made, stats.Stored = stats.Made+1, stats.Stored+1 })
		s.keep(b)
		writeJSON(w, http.StatusOK, b.asAnthropic(r))
	}
}

type anthropicBatch struct {
	ID         string    `json:"id"`
	Type       string    `json:"type"`
	Status     string    `json:"processing_status"`
	CreatedAt  time.Time `json:"created_at"`
	ExpiresAt  time.Time `json:"expires_at"`
	EndedAt    time.Time `json:"ended_at,omitzero"`
	ResultsURL string    `json:"results_url,omitempty"`
	Counts     struct {
		Processing int `json:"processing"`
		Succeeded  int `json:"succeeded"`
		Errored    int `json:"errored"`
		Canceled   int `json:"canceled"`
		Expired    int `json:"expired"`
	} `json:"request_counts"`
}

func (b *batch) asAnthropic(r *http.Request) anthropicBatch {
	object := anthropicBatch{
		ID: b.id, Type: "message_batch", Status: "in_progress", CreatedAt: b.createdAt, ExpiresAt: b.createdAt.Add(24 * time.Hour), EndedAt: b.endedAt,
	}
	if b.endedAt.IsZero() {
		object.Counts.Processing = b.total
		if !b.cancelledAt.IsZero() {
			object.Status = "canceling"
		}
		return object
	}
	object.Status, object.ResultsURL = "ended", "http://"+r.Host+"/v1/messages/batches/"+b.id+"/results"
	object.Counts.Succeeded, object.Counts.Errored, object.Counts.Canceled = b.completed, b.failed, b.total-b.completed-b.failed
	return object
}
