package subjects

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// TimerKind is the deadline that a timer stands for.
type TimerKind string

const (
	ExpiryTimer  TimerKind = "expiry"
	MaxWaitTimer TimerKind = "max-wait"
)

// Timer asks the keeper to look at a kept job.
type Timer struct {
	Job    string    `json:"job"`
	Tenant string    `json:"tenant"`
	Kind   TimerKind `json:"kind"`
	At     time.Time `json:"at"`
}

// SetTimer has the server hold a timer back until it is due. It replaces the job's timer of that kind.
func (b *Bus) SetTimer(ctx context.Context, timer Timer) error {
	tokens := timer.Job + "." + string(timer.Kind)
	header := nats.Header{
		"Nats-Schedule":        {"@at " + timer.At.UTC().Format(time.RFC3339Nano)},
		"Nats-Schedule-Target": {duePrefix + tokens},
	}
	if _, err := b.timers.Publish(ctx, timerPrefix+tokens, format.Encode(&timer, nil), header); err != nil {
		return fmt.Errorf("set a timer for %s: %w", timer.Job, err)
	}
	return nil
}

// RestoreTimer sets a timer unless it is set already, and reports whether it did.
func (b *Bus) RestoreTimer(ctx context.Context, timer Timer) (bool, error) {
	stored, _, err := store.Load[Timer](ctx, b.timers, timerPrefix+timer.Job+"."+string(timer.Kind))
	if store.IgnoreNotFound(err) != nil || stored.At.Equal(timer.At) {
		return false, err
	}
	return true, b.SetTimer(ctx, timer)
}

// ClearTimers removes a job's timers that are not due yet.
func (b *Bus) ClearTimers(ctx context.Context, job *Label) error {
	for job.Timed {
		msg, err := b.timers.Last(ctx, timerPrefix+job.ID+".*")
		if err != nil {
			return store.IgnoreNotFound(err)
		}
		if err := b.timers.Remove(ctx, msg.Seq); err != nil {
			return err
		}
	}
	return nil
}

// FollowTimers passes every timer that is due to handle, and again if handle fails. All workers share the
// work. It returns when ctx ends.
func (b *Bus) FollowTimers(ctx context.Context, handle func(context.Context, Timer) error) {
	work := b.durable(b.timers, "keeper-timers", duePrefix+">")
	work.FollowEach(ctx, func(ctx context.Context, msg store.Message) error {
		var timer Timer
		if _, err := format.Decode(msg.Data, &timer); err != nil {
			return err
		}
		if err := handle(ctx, timer); err != nil {
			return err
		}
		return b.timers.RemoveIf(ctx, msg.Seq, store.StoredAt(msg.Time))
	})
}
