package subjects

import (
	"context"
	"time"
)

// This file keeps the names of an earlier release, as aliases of the plainer ones that replaced them.

// Deprecated: Use [Heartbeat].
type Pulse = Heartbeat

const (
	// Deprecated: Use [HeartbeatInterval].
	PulseInterval = HeartbeatInterval
	// Deprecated: Use [FrameRenew].
	FrameBeat = FrameRenew
	// Deprecated: Use [FramePing].
	FrameProbe = FramePing
)

// Deprecated: Use [Bus.SendHeartbeat].
func (b *Bus) SendPulse(heartbeat Heartbeat) { b.SendHeartbeat(heartbeat) }

// Deprecated: Use [Roster.Heartbeats].
func (r *Roster) Pulses() []Heartbeat { return r.Heartbeats() }

// Deprecated: Use [Bus.OffloadBody].
func (b *Bus) Stow(ctx context.Context, owner Owner, payload *Payload) error {
	return b.OffloadBody(ctx, owner, payload)
}

// Deprecated: Use [Bus.LoadBody].
func (b *Bus) Unstow(ctx context.Context, payload Payload) ([]byte, error) {
	return b.LoadBody(ctx, payload)
}

// Deprecated: Use [Bus.BookJournals].
func (b *Bus) SettleJournals(ctx context.Context, silence time.Duration, book func(context.Context, ...UsageEvent) error) error {
	return b.BookJournals(ctx, silence, book)
}

// Deprecated: Use [Bus.StoreOutcome].
func (b *Bus) Conclude(ctx context.Context, outcome *Outcome) (*Outcome, error) {
	return b.StoreOutcome(ctx, outcome)
}

// Deprecated: Use [Bus.CreateClaim].
func (b *Bus) StakeClaim(ctx context.Context, name string, claim Claim) (Claim, error) {
	return b.CreateClaim(ctx, name, claim)
}

// Deprecated: Use [Bus.DequeueJob]. After a power cut, a sequence can name another job's message.
func (b *Bus) Dequeue(ctx context.Context, seq uint64) error { return b.queue.Remove(ctx, seq) }
