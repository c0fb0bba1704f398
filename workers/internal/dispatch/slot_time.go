package dispatch

import (
	"time"

	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/call"
)

// Under a limit on concurrency, a job costs the time that its call holds a slot, if that is more than its part of
// the rates. The time is charged as it passes, so a tenant cannot take every slot before its first call has ended.

const (
	// If calls are shorter than shortCall, one stall in Sluice would cost their tenant many turns. So a tenant is
	// charged for time only once its calls have lasted for longRun in all, with no short one among them.
	shortCall = 25 * time.Millisecond
	longRun   = time.Second
	// chargeGap is the least time between two passes over a quota's running calls.
	chargeGap = 20 * time.Millisecond
)

// occupant is a call that holds one of a quota's slots.
type occupant struct {
	tenant *tenant
	since  time.Time
	slots  float64
	// charged is what its tenant has paid for it so far.
	charged float64
}

// Occupy charges a pulled job's tenant for a slot, until vacate is called. It also charges for the time that the
// job's body took to load, or large bodies could fill every slot for free while NATS is slow.
func (d *dispatcher) Occupy(message *call.Message, loading time.Duration) (vacate func()) {
	if message == nil { // a job that was offered kept nobody waiting
		return func() {}
	}
	slots := d.limiter.Slots()
	if slots == 0 {
		return func() {}
	}
	o := &occupant{since: time.Now().Add(-loading), slots: float64(slots), charged: message.Weight}
	d.backlog.occupy(d.quota, message.Lane, o)
	return func() { d.backlog.vacate(o, time.Now()) }
}

// SlotWanted reports whether the quota's slots are all taken, and another tenant is waiting for it.
func (d *dispatcher) SlotWanted(tenant string) bool {
	return d.limiter.OutOfSlots() && d.backlog.othersWait(d.quota, tenant)
}

func (b *backlog) occupy(quota string, name subjects.Lane, o *occupant) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if seat := b.get(name).seatAt(quota); seat != nil {
		o.tenant = seat.tenant
		o.tenant.schedule.occupants[o] = struct{}{}
	}
}

func (b *backlog) vacate(o *occupant, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	t := o.tenant
	if t == nil {
		return
	}
	o.charge(now)
	if held := now.Sub(o.since); held < shortCall {
		t.run, t.unpaid = 0, 0
	} else {
		t.run, t.unpaid = t.run+held, t.unpaid+o.due(now)
	}
	delete(t.schedule.occupants, o)
}

func (s *schedule) chargeOccupants(now time.Time) {
	if now.Sub(s.chargedAt) < chargeGap {
		return
	}
	s.chargedAt = now
	for o := range s.occupants {
		o.charge(now)
	}
}

func (o *occupant) due(now time.Time) float64 {
	return max(0, now.Sub(o.since).Seconds()/o.slots-o.charged)
}

func (o *occupant) charge(now time.Time) {
	t, due := o.tenant, o.due(now)
	if due > 0 && t.run+now.Sub(o.since) > longRun {
		t.schedule.fair.Extend(t.flow, due+t.unpaid)
		o.charged, t.unpaid = o.charged+due, 0
	}
}

func (b *backlog) othersWait(quota, name string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.schedules[quota]
	if s == nil {
		return false
	}
	for _, t := range s.tenants {
		if t.name != name && t.waiting > 0 {
			return true
		}
	}
	return false
}
