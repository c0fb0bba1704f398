package workers

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// stockLife is how long a worker keeps what it has taken of a quota ahead of need, and how late it
// may report a correction.
const stockLife = 50 * time.Millisecond

// gate is one worker's way into one quota's shared state. Most permits need no write: a quota without
// limits has nothing to share, and one with room to spare is taken in small chunks.
type gate struct {
	w          *Worker
	name       string
	configured config.Limits
	// lapses is set for a quota that a pattern brought into being.
	lapses bool
	// writing lets one change at a time go to NATS.
	writing sync.Mutex

	mu        sync.Mutex
	state     subjects.Quota
	loaded    bool
	estimator quota.Estimator
	// open counts the slots in use. The state grants this worker held, and the difference is spare.
	open, held int
	openShares map[string]int
	stock      stock
	// owed is what the provider has charged beyond the permits, and not yet written.
	owed     quota.Cost
	flushAt  time.Time
	flusher  *time.Timer
	demand   recent
	consumed lastMinute
}

// stock is allowance that was paid for at start and is not handed out yet.
type stock struct {
	left  quota.Cost
	start time.Time
}

func newGate(w *Worker, name string) *gate {
	provider, configured, _ := w.Settings.Current().QuotaLimits(name)
	g := &gate{w: w, name: name, configured: configured, openShares: map[string]int{}}
	g.lapses = !slices.Contains(w.Settings.Current().FixedQuotas(), name)
	g.estimator.Counting = w.Settings.Current().Providers[provider].TokenCounting
	g.flusher = time.AfterFunc(time.Hour, g.flush)
	g.flusher.Stop()
	return g
}

func (g *gate) sources(state *subjects.Quota) limits.Sources {
	return limits.Sources{Override: g.w.controls.Current().Overrides[g.name], Configured: g.configured, State: state}
}

// view returns the time, and the limits that the state as last seen puts in force. g.mu must be held.
func (g *gate) view() (time.Time, api.Limits) {
	now := g.w.clock.now()
	if now.Before(g.state.Clock) {
		now = g.state.Clock
	}
	return now, g.sources(&g.state).InForce(now)
}

// heard takes in another worker's write, and reports whether it was news.
func (g *gate) heard(revision uint64, read func() (subjects.Quota, error)) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if revision <= g.state.Revision {
		return false
	}
	state, err := read()
	if err == nil {
		g.state, g.loaded = state, true
	}
	return err == nil
}

// catchUp takes in the writes that the gate has not heard of yet.
func (g *gate) catchUp(ctx context.Context) error {
	state, err := g.w.Bus.Quota(ctx, g.name)
	if err == nil {
		g.heard(state.Revision, func() (subjects.Quota, error) { return state, nil })
	}
	return err
}

func (g *gate) load(ctx context.Context) error {
	state, err := g.w.Bus.Quota(ctx, g.name)
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if state.Revision == 0 || state.Revision > g.state.Revision {
		g.state = state
	}
	g.loaded = true
	return nil
}

// draft is a change of the state that is being made.
type draft struct {
	subjects.Quota
	now    time.Time
	limits api.Limits
	// slots is how many this worker will hold, and shares how many under each priority's share.
	slots  int
	shares map[string]int
	stock  stock
	// open is the gate's when the draft was made.
	open int
	// granted is set if the change grants a permit.
	granted bool
}

// change edits the state by compare-and-set, and reports whether edit agreed to a write. Every write
// also gives back the stock and the spare slots, and reports what is owed. edit runs with g.mu held,
// and may run again. g.writing must be held.
func (g *gate) change(ctx context.Context, edit func(*draft) bool) (bool, error) {
	for fresh := g.isLoaded(); ; fresh = false {
		if !fresh {
			if err := g.load(ctx); err != nil {
				return false, err
			}
		}
		g.mu.Lock()
		d := g.newDraft()
		if !edit(d) {
			g.mu.Unlock()
			return false, nil
		}
		g.seal(d)
		// What is being given back must not be handed out meanwhile.
		stock, owed := g.stock, g.owed
		g.stock.left, g.owed, g.held = quota.Cost{}, quota.Cost{}, min(g.held, g.open)
		g.mu.Unlock()

		err := g.w.Bus.SwapQuota(ctx, g.name, &d.Quota, g.lifetime(d))
		g.mu.Lock()
		if err == nil {
			g.commit(d)
		} else if g.owed = g.owed.Plus(1, owed); errors.Is(err, subjects.ErrConflict) {
			g.stock = stock
		}
		g.mu.Unlock()
		if !errors.Is(err, subjects.ErrConflict) {
			return err == nil, err
		}
	}
}

func (g *gate) isLoaded() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.loaded
}

func (g *gate) newDraft() *draft {
	d := &draft{open: g.open, slots: g.open, shares: maps.Clone(g.openShares)}
	d.Quota, d.now = quota.Draft(g.state, g.w.clock.now())
	d.limits = g.sources(&d.Quota).InForce(d.now)
	if g.stock.left != (quota.Cost{}) {
		quota.Refund(&d.Meter, d.limits, g.stock.left, g.stock.start)
	}
	if g.owed != (quota.Cost{}) {
		quota.Correct(&d.Meter, d.limits, g.owed, d.now)
	}
	return d
}

func (g *gate) seal(d *draft) {
	if d.limits.Concurrency == 0 {
		d.slots, d.shares = 0, nil
	}
	quota.Hold(&d.Meter, g.w.id, d.slots, d.now, g.w.Settings.Current().Jobs.Lease)
	for priority, share := range d.Shares {
		quota.Hold(share, g.w.id, d.shares[priority], d.now, g.w.Settings.Current().Jobs.Lease)
	}
}

func (g *gate) commit(d *draft) {
	if d.Revision > g.state.Revision {
		g.state = d.Quota
	}
	if g.open < d.open && d.slots > 0 {
		g.flushIn(time.Millisecond) // calls ended during the write, so their slots are still in it
	}
	if g.held, g.stock = d.slots, d.stock; d.granted {
		g.open++
		g.demand.add(time.Now())
	}
	if d.stock.left != (quota.Cost{}) || d.slots > g.open {
		g.flushIn(stockLife)
	} else if d.slots > 0 {
		g.flushIn(g.w.Settings.Current().Jobs.Lease / 3)
	}
}

// lifetime lets a pattern's quota lapse once nothing in its state matters any more.
func (g *gate) lifetime(d *draft) time.Duration {
	switch {
	case !g.lapses:
		return 0
	case len(d.Hours) > 0:
		return 26 * time.Hour
	default:
		return max(jobs.PatternQuotaIdle, g.w.Settings.Current().Jobs.Lease) + max(0, d.At.Sub(d.now))
	}
}

// flushIn makes sure of a flush within that time. g.mu must be held.
func (g *gate) flushIn(d time.Duration) {
	if at := time.Now().Add(d); g.flushAt.IsZero() || at.Before(g.flushAt) {
		g.flushAt = at
		g.flusher.Reset(d)
	}
}

// flush gives back what the worker holds beyond its open calls, and renews the lease of their slots.
func (g *gate) flush() {
	g.writing.Lock()
	defer g.writing.Unlock()
	g.mu.Lock()
	g.flushAt = time.Time{}
	g.mu.Unlock()
	lease := g.w.Settings.Current().Jobs.Lease
	_, err := g.change(g.w.living, func(d *draft) bool {
		mine := d.Slots[g.w.id]
		stale := mine.Count != g.open || g.open > 0 && mine.Until.Sub(d.now) < 3*lease/4
		for priority, share := range d.Shares {
			stale = stale || share.Slots[g.w.id].Count != g.openShares[priority]
		}
		return stale && d.limits.Concurrency > 0 || g.stock.left != (quota.Cost{}) || g.owed != (quota.Cost{})
	})
	g.w.warn("write a quota", err)
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, inForce := g.view(); g.w.living.Err() == nil && (err != nil || g.open > 0 && inForce.Concurrency > 0) {
		g.flushIn(lease / 3)
	}
}
