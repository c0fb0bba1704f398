// Package async holds the helpers for sleeping and signalling that all roles use.
package async

import (
	"context"
	"time"
)

// Sleep reports whether the time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return ctx.Err() == nil
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

var processStart = time.Now()

// UntilTick is the time to the next multiple of period since the process started. Chores that keep
// to it wake the process together, and waking is most of what an idle process costs.
func UntilTick(period time.Duration) time.Duration { return period - time.Since(processStart)%period }

// Tick sleeps until that time.
func Tick(ctx context.Context, period time.Duration) bool { return Sleep(ctx, UntilTick(period)) }

// Notify sends a signal, unless one is waiting already.
func Notify[T any](signal chan<- T) {
	var zero T
	select {
	case signal <- zero:
	default:
	}
}
