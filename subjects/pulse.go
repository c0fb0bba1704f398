package subjects

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// PulseInterval is how often a worker says what it is doing.
const PulseInterval = time.Second

const (
	// pulseLife is how long a silent worker counts as live.
	pulseLife = 3 * PulseInterval
	// pollPatience is how long a poll waits for its answers.
	pollPatience = 200 * time.Millisecond
)

// Pulse is what one worker is doing. The queue alone cannot tell a job that waits from one that runs.
type Pulse struct {
	Worker string `json:"worker"`
	// Providers are those that its configuration has.
	Providers []string `json:"providers"`
	// PausesRevision is that of the pauses which it obeys.
	PausesRevision uint64 `json:"pauses_revision,omitempty"`
	// Leaving is set on a worker's last pulse.
	Leaving bool                `json:"leaving,omitempty"`
	Quotas  map[string]QuotaUse `json:"quotas,omitempty"`
	Lanes   []LaneUse           `json:"lanes,omitempty"`
}

// QuotaUse is a worker's calls under one quota: those open now, and those of the last minute.
type QuotaUse struct {
	Running  int     `json:"running"`
	Requests float64 `json:"requests"`
	Input    float64 `json:"input"`
	Output   float64 `json:"output"`
}

// LaneUse lists the messages of a lane that a worker has taken, and counts those that it has handed
// back with a delay that is not over.
type LaneUse struct {
	Lane
	Taken   []uint64 `json:"taken,omitempty"`
	Delayed int      `json:"delayed,omitempty"`
}

// SendPulse publishes a pulse.
func (b *Bus) SendPulse(pulse Pulse) { _ = b.send(pulseSubject, "", &pulse, nil) }

// Roster holds the latest pulse of every live worker.
type Roster struct {
	bus *Bus
	// Close stops listening.
	Close func()

	mu     sync.Mutex
	pulses map[string]heardPulse
	heard  chan struct{}
}

type heardPulse struct {
	Pulse
	at time.Time
}

// NewRoster starts listening for pulses.
func (b *Bus) NewRoster() (*Roster, error) {
	r := &Roster{bus: b, pulses: map[string]heardPulse{}, heard: make(chan struct{})}
	var err error
	r.Close, err = b.listen(pulseSubject, "", func(msg *nats.Msg) {
		var pulse Pulse
		if _, err := decode(msg.Data, &pulse); err != nil {
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.pulses[pulse.Worker] = (heardPulse{pulse, time.Now()}); pulse.Leaving {
			delete(r.pulses, pulse.Worker)
		}
		close(r.heard)
		r.heard = make(chan struct{})
	})
	return r, err
}

// Pulses returns the pulses as last heard.
func (r *Roster) Pulses() []Pulse {
	pulses, _, _ := r.since(time.Time{})
	return pulses
}

// Poll asks every worker for a pulse, and waits a moment for them.
func (r *Roster) Poll(ctx context.Context) []Pulse {
	ctx, cancel := context.WithTimeout(ctx, pollPatience)
	defer cancel()
	asked := time.Now()
	_ = r.bus.out.Publish(pollSubject, nil)
	for {
		pulses, fresh, heard := r.since(asked)
		if fresh && len(pulses) > 0 {
			return pulses
		}
		select {
		case <-heard:
		case <-ctx.Done():
			return pulses
		}
	}
}

// AwaitPauses returns once every live worker obeys the pauses of that revision. It waits for a silent
// one as long as that counts as live.
func (r *Roster) AwaitPauses(ctx context.Context, revision uint64) {
	ctx, cancel := context.WithTimeout(ctx, pulseLife)
	defer cancel()
	r.Poll(ctx)
	for {
		pulses, _, heard := r.since(time.Time{})
		if !slices.ContainsFunc(pulses, func(p Pulse) bool { return p.PausesRevision < revision }) {
			return
		}
		select {
		case <-heard:
		case <-time.After(pollPatience): // a dead worker drops out unheard
		case <-ctx.Done():
			return
		}
	}
}

func (r *Roster) since(t time.Time) (pulses []Pulse, allFresh bool, heard <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	allFresh = true
	for worker, pulse := range r.pulses {
		if time.Since(pulse.at) > pulseLife {
			delete(r.pulses, worker)
			continue
		}
		pulses, allFresh = append(pulses, pulse.Pulse), allFresh && pulse.at.After(t)
	}
	return pulses, allFresh, r.heard
}
