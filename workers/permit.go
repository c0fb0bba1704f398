package workers

import (
	"context"
	"math"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

const (
	// maxChunk bounds the permits taken ahead of need, and chunkShare their part of what is free.
	maxChunk   = 512
	chunkShare = 16
	// slotPatience is how long to wait for a slot before looking again: its holder may have died.
	slotPatience = 500 * time.Millisecond
)

// permit lets one call start. It holds a slot, and one of the worker's places, until it is closed.
type permit struct {
	cost  quota.Cost
	start time.Time
	// share names the priority whose max_share it counts against, if any.
	share string
	// probe is set if the call is the one that tries a provider that is down.
	probe bool
	// void is set once its slot has gone to another worker.
	void bool
}

// blockage says how long there is no point in asking again, unless the state changes.
type blockage time.Duration

// take grants a permit that starts within the horizon, if there would be room for as many others too.
func (g *gate) take(ctx context.Context, cost quota.Cost, horizon time.Duration, others int) (*permit, blockage, error) {
	if p := g.takeAtHand(cost, others); p != nil {
		return p, 0, nil
	}
	g.writing.Lock()
	defer g.writing.Unlock()
	if p := g.takeAtHand(cost, others); p != nil { // the write ahead of this one may have brought a chunk
		return p, 0, nil
	}
	var p *permit
	var blocked blockage
	written, err := g.change(ctx, func(d *draft) bool {
		if p, blocked = g.grant(d, cost, horizon, others); p == nil {
			return false
		}
		d.slots, d.granted = d.slots+1, true
		g.takeAhead(d, p)
		return true
	})
	if !written {
		return nil, blocked, err
	}
	return p, 0, nil
}

// takeAtHand grants a permit that needs no write, or returns nil.
func (g *gate) takeAtHand(cost quota.Cost, others int) *permit {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, inForce := g.view()
	if !g.loaded || g.state.CooldownUntil.After(now) || !g.stock.left.Covers(cost, inForce) {
		return nil
	}
	if g.slotsLapsed(inForce, now) || inForce.Concurrency > 0 && g.open >= g.held || g.freeSlots(&g.state.Meter, inForce, g.open, now) <= 0 {
		return nil
	}
	if others > 0 && g.room(&g.state, inForce, now) <= float64(others) {
		return nil
	}
	if g.stock.left != (quota.Cost{}) {
		if now.Sub(g.stock.start) > 2*stockLife {
			return nil
		}
		g.stock.left = g.stock.left.Less(cost)
	}
	g.open++
	g.demand.add(time.Now())
	return &permit{cost: cost, start: now}
}

// room counts the mean jobs that could start right now.
func (g *gate) room(state *subjects.Quota, inForce api.Limits, now time.Time) float64 {
	places := int64(g.w.Settings.Current().Worker.MaxCalls) - g.w.busy.Load() + 1
	slots := g.freeSlots(&state.Meter, inForce, g.open, now)
	return min(quota.Room(&state.Meter, inForce, g.estimator.Mean(), now), float64(slots), float64(places))
}

// freeSlots is what is left of a meter's slots beside this worker's and the others'. It can be negative.
func (g *gate) freeSlots(m *subjects.Meter, inForce api.Limits, mine int, now time.Time) int {
	if inForce.Concurrency == 0 {
		return math.MaxInt
	}
	return inForce.Concurrency - mine - quota.HeldByOthers(m, g.w.id, now)
}

// slotsLapsed reports whether slots are limited and this worker has no lease on any. g.mu must be held.
func (g *gate) slotsLapsed(inForce api.Limits, now time.Time) bool {
	return inForce.Concurrency > 0 && !g.state.Slots[g.w.id].Until.After(now)
}

func (g *gate) hasRoom(jobs int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, inForce := g.view()
	return g.room(&g.state, inForce, now) >= float64(jobs)
}

func (g *gate) grant(d *draft, cost quota.Cost, horizon time.Duration, others int) (*permit, blockage) {
	if d.CooldownUntil.After(d.now) {
		return nil, blockage(d.CooldownUntil.Sub(d.now))
	}
	full := g.freeSlots(&d.Meter, d.limits, g.open, d.now) <= 0
	if full || others > 0 && g.room(&d.Quota, d.limits, d.now) <= float64(others) {
		return nil, blockage(slotPatience)
	}
	start := quota.Earliest(&d.Meter, d.limits, cost, d.now)
	if wait := start.Sub(d.now); wait > horizon {
		return nil, blockage(wait - horizon/2)
	}
	quota.Take(&d.Meter, d.limits, cost, start)
	return &permit{cost: cost, start: start}, 0
}

// takeAhead adds a chunk to the write, as large as recent demand and small against what is free.
func (g *gate) takeAhead(d *draft, p *permit) {
	wanted, mean := float64(min(2*g.demand.count(time.Now()), maxChunk)), g.estimator.Mean()
	if p.start.After(d.now) {
		return
	}
	if d.limits.Concurrency > 0 {
		d.slots += min(int(wanted), g.freeSlots(&d.Meter, d.limits, d.slots, d.now)/chunkShare)
	}
	if limits.HasRate(d.limits) || d.limits.RPD > 0 {
		permits := math.Floor(min(wanted, quota.Room(&d.Meter, d.limits, mean, d.now)/chunkShare))
		if permits > 0 {
			d.stock = stock{left: quota.Cost{}.Plus(permits, mean), start: d.now}
			quota.Take(&d.Meter, d.limits, d.stock.left, d.now)
		}
	}
}

// settle changes a permit to the cost of the job that it was pulled for. That may put off its start.
func (g *gate) settle(ctx context.Context, p *permit, cost quota.Cost) error {
	if g.settleAtHand(p, cost) {
		return nil
	}
	g.writing.Lock()
	defer g.writing.Unlock()
	var start time.Time
	_, err := g.change(ctx, func(d *draft) bool {
		start = quota.Settle(&d.Meter, d.limits, p.cost, cost, p.start, d.now)
		g.settleShare(d, p, cost)
		return true
	})
	if err == nil {
		p.cost, p.start = cost, start
	}
	return err
}

func (g *gate) settleAtHand(p *permit, cost quota.Cost) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, inForce := g.view()
	switch available := g.stock.left.Plus(1, p.cost); {
	case p.cost.Covers(cost, inForce) && cost.Covers(p.cost, inForce):
	case g.stock.left != (quota.Cost{}) && p.share == "" && available.Covers(cost, inForce):
		g.stock.left = available.Less(cost)
	default:
		return false
	}
	p.cost = cost
	return true
}

// giveBack returns a permit that no call has used.
func (g *gate) giveBack(p *permit) {
	g.writing.Lock()
	defer g.writing.Unlock()
	g.releaseSlot(p.share)
	_, err := g.change(g.w.living, func(d *draft) bool {
		quota.Refund(&d.Meter, d.limits, p.cost, p.start)
		return !limits.None(d.limits)
	})
	g.w.warn("return a permit", err)
}

// finish closes a permit whose call has ended.
func (g *gate) finish(p *permit, size quota.Size, usage wire.Usage) {
	g.mu.Lock()
	g.consumed.add(time.Now(), usage)
	if usage.Reported {
		difference := g.estimator.Charged(size, usage).Plus(-1, p.cost)
		if _, inForce := g.view(); inForce.TPM+inForce.InputTPM+inForce.OutputTPM > 0 {
			g.owed = g.owed.Plus(1, difference)
			g.flushIn(stockLife)
		}
	}
	g.mu.Unlock()
	g.releaseSlot(p.share)
}

func (g *gate) releaseSlot(share string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open--; share != "" {
		g.openShares[share]--
	}
	if g.held == 0 {
		return
	}
	// Where slots are scarce, one stays only long enough for this worker's next job to take it.
	now, inForce := g.view()
	if scarce := 2*(g.held+quota.HeldByOthers(&g.state.Meter, g.w.id, now)) > inForce.Concurrency; scarce || share != "" {
		g.flushIn(time.Millisecond)
	} else {
		g.flushIn(stockLife)
	}
}
