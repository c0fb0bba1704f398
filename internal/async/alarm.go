package async

import (
	"sync"
	"time"
)

// Alarm is a timer that is cheap to put off, for a deadline that moves with each event of a stream. Its timer is left
// to fire early, and is then set again.
type Alarm struct {
	ring   func()
	timer  *time.Timer
	origin time.Time

	mu sync.Mutex
	// due and firesAt count from origin. firesAt is never while the timer is not set.
	due, firesAt time.Duration
}

const never = time.Duration(1<<63 - 1)

// NewAlarm calls ring after that time, on a goroutine of its own.
func NewAlarm(after time.Duration, ring func()) *Alarm {
	a := &Alarm{ring: ring, origin: time.Now(), due: after, firesAt: after}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.timer = time.AfterFunc(after, a.fire)
	return a
}

// Set makes the alarm ring once after that time, and not before.
func (a *Alarm) Set(after time.Duration) {
	now := time.Since(a.origin)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.due = now + min(after, never-now)
	if a.due < a.firesAt {
		a.firesAt = a.due
		a.timer.Reset(after)
	}
}

// Stop keeps the alarm from ringing, until it is set again.
func (a *Alarm) Stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.due, a.firesAt = never, never
	a.timer.Stop()
}

func (a *Alarm) fire() {
	a.mu.Lock()
	left := a.due - time.Since(a.origin)
	if left <= 0 {
		a.due = never
	}
	a.firesAt = a.due
	if a.due != never {
		a.timer.Reset(left)
	}
	a.mu.Unlock()
	if left <= 0 {
		a.ring()
	}
}
