package subjects

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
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
	if _, err := b.timers.publish(ctx, timerPrefix+tokens, encode(&timer, nil), header); err != nil {
		return fmt.Errorf("set a timer for %s: %w", timer.Job, err)
	}
	return nil
}

// ClearTimers removes a job's timers that are not due yet.
func (b *Bus) ClearTimers(ctx context.Context, job *Label) error {
	for job.Timed {
		msg, err := b.timers.last(ctx, timerPrefix+job.ID+".*")
		if err != nil {
			return unlessMissing(err)
		}
		if err := b.timers.remove(ctx, msg.Seq); err != nil {
			return err
		}
	}
	return nil
}

// FollowTimers passes every timer that is due to handle, until it succeeds once.
// All workers share the work. It returns when ctx ends.
func (b *Bus) FollowTimers(ctx context.Context, handle func(context.Context, Timer) error) {
	work := durable{store: b.timers, name: "keeper-timers", filter: duePrefix + ">"}
	work.followEach(ctx, func(ctx context.Context, msg stored) error {
		var timer Timer
		if _, err := decode(msg.Data, &timer); err != nil {
			return err
		}
		if err := handle(ctx, timer); err != nil {
			return err
		}
		return b.timers.remove(ctx, msg.Seq)
	})
}
