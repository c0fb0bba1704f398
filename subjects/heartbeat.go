package subjects

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice-llm/sluice/subjects/internal/format"
)

// HeartbeatInterval is how often a worker says what it is doing.
const HeartbeatInterval = time.Second

const (
	// heartbeatLife is how long a silent worker counts as live.
	heartbeatLife = 3 * HeartbeatInterval
	// pollTimeout is how long a poll waits for its answers.
	pollTimeout = 200 * time.Millisecond
)

// Heartbeat is what one worker is doing. The queue alone cannot tell a job that waits from one that runs.
type Heartbeat struct {
	Worker string `json:"worker"`
	// Process is the ID of the worker's process. A worker of the first release has none, and sends no reports.
	Process string `json:"process,omitempty"`
	// Providers names the providers in the worker's configuration.
	Providers []string `json:"providers"`
	// PausesRevision is the revision of the pauses that the worker has applied.
	PausesRevision uint64 `json:"pauses_revision,omitempty"`
	// Leaving is set on a worker's last heartbeat.
	Leaving bool                `json:"leaving,omitempty"`
	Quotas  map[string]QuotaUse `json:"quotas,omitempty"`
	Lanes   []LaneUse           `json:"lanes,omitempty"`
	// Early lists the messages that it has taken, and whose calls still wait for their permits to start.
	Early   []uint64  `json:"early,omitempty"`
	Hanging []Hanging `json:"hanging,omitempty"`
	// Full is set while it has as many calls as worker.max_calls.
	Full bool `json:"full,omitempty"`
}

// QuotaUse is a worker's calls under one quota: those open now, and those of the last minute.
type QuotaUse struct {
	Running  int     `json:"running"`
	Requests float64 `json:"requests"`
	Input    float64 `json:"input"`
	Output   float64 `json:"output"`
	// Unstarted is the part of Running that is permits with no call at the provider yet.
	Unstarted int `json:"unstarted,omitempty"`
	// Charged is what the calls that began in the last minute count for against the rates.
	Charged Amount `json:"charged,omitzero"`
	// CacheRead is the part of Input that the provider read from its cache.
	CacheRead float64 `json:"cache_read,omitempty"`
	// Unwritten is the tokens that were charged for max_tokens, and not written.
	Unwritten float64 `json:"unwritten,omitempty"`
	// CountsActual is set if the provider's replies have shown that it does not count max_tokens.
	CountsActual bool `json:"counts_actual,omitempty"`
}

// LaneUse lists the messages of a lane that a worker has taken, and counts those that it has handed back
// and that are still waiting out their delay.
type LaneUse struct {
	Lane
	Taken   []uint64 `json:"taken,omitempty"`
	Delayed int      `json:"delayed,omitempty"`
}

// SendHeartbeat fills in the heartbeat's Process, and publishes it.
func (b *Bus) SendHeartbeat(heartbeat Heartbeat) {
	heartbeat.Process = cmp.Or(heartbeat.Process, b.processID)
	_ = b.send(heartbeatSubject, "", &heartbeat, nil) // the next one makes up for a lost one
}

// Roster holds the latest heartbeat of every live worker.
type Roster struct {
	bus *Bus
	// Close stops listening.
	Close func()

	mu         sync.Mutex
	heartbeats map[string]heardHeartbeat
	heard      chan struct{}
}

type heardHeartbeat struct {
	Heartbeat
	at time.Time
}

// NewRoster starts listening for heartbeats.
func (b *Bus) NewRoster() (*Roster, error) {
	r := &Roster{bus: b, heartbeats: map[string]heardHeartbeat{}, heard: make(chan struct{})}
	var err error
	r.Close, err = b.listen(heartbeatSubject, "", func(msg *nats.Msg) {
		var heartbeat Heartbeat
		if _, err := format.Decode(msg.Data, &heartbeat); err != nil {
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.heartbeats[heartbeat.Worker] = heardHeartbeat{heartbeat, time.Now()}
		if heartbeat.Leaving {
			delete(r.heartbeats, heartbeat.Worker)
		}
		close(r.heard)
		r.heard = make(chan struct{})
	})
	return r, err
}

// Heartbeats returns the latest heartbeat of every live worker.
func (r *Roster) Heartbeats() []Heartbeat {
	heartbeats, _, _ := r.since(time.Time{})
	return heartbeats
}

// HasFirstRelease reports whether a worker of the first release is live.
func (r *Roster) HasFirstRelease() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, heartbeat := range r.heartbeats {
		if heartbeat.Process == "" && time.Since(heartbeat.at) <= heartbeatLife {
			return true
		}
	}
	return false
}

// Poll asks every worker for a heartbeat, and waits a moment for them.
func (r *Roster) Poll(ctx context.Context) []Heartbeat {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	asked := time.Now()
	_ = r.bus.conn.Out.Publish(pollSubject, nil)
	for {
		heartbeats, fresh, heard := r.since(asked)
		if fresh && len(heartbeats) > 0 {
			return heartbeats
		}
		select {
		case <-heard:
		case <-ctx.Done():
			return heartbeats
		}
	}
}

// AwaitPauses returns once every live worker has applied that revision of the pauses. It waits for a
// silent worker until that no longer counts as live.
func (r *Roster) AwaitPauses(ctx context.Context, revision uint64) {
	ctx, cancel := context.WithTimeout(ctx, heartbeatLife)
	defer cancel()
	r.Poll(ctx)
	for {
		heartbeats, _, heard := r.since(time.Time{})
		if !slices.ContainsFunc(heartbeats, func(p Heartbeat) bool { return p.PausesRevision < revision }) {
			return
		}
		select {
		case <-heard:
		case <-time.After(pollTimeout): // a dead worker sends nothing, so look again to see it expire
		case <-ctx.Done():
			return
		}
	}
}

func (r *Roster) since(t time.Time) (heartbeats []Heartbeat, allFresh bool, heard <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	allFresh = true
	for worker, heartbeat := range r.heartbeats {
		if time.Since(heartbeat.at) > heartbeatLife {
			delete(r.heartbeats, worker)
			continue
		}
		heartbeats, allFresh = append(heartbeats, heartbeat.Heartbeat), allFresh && heartbeat.at.After(t)
	}
	return heartbeats, allFresh, r.heard
}
