package provider

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/config"
)

var (
	errTimedOut = errors.New("timed out")
	errTooLarge = errors.New("answer is too large")
	errNoRoom   = errors.New("no memory for the answer")
)

const forever = time.Duration(math.MaxInt64)

// watchdog enforces a call's time-outs with one timer, which cancels the call. Its clock stops while Sluice itself
// waits, so that a slow reader or a stall in NATS is not mistaken for a slow provider.
type watchdog struct {
	parent, ctx context.Context
	cancel      context.CancelCauseFunc
	alarm       *async.Alarm
	timeouts    config.Timeouts
	start       time.Time
	// raised names the time-outs that timeouts.flex stands in for.
	raised []string

	body    io.Reader
	read    int64
	maxRead int64
}

func startWatchdog(parent context.Context, t config.Timeouts) *watchdog {
	for _, timeout := range [...]*time.Duration{&t.FirstByte, &t.Silence, &t.Call} {
		if *timeout <= 0 {
			*timeout = forever
		}
	}
	w := &watchdog{parent: parent, timeouts: t, start: time.Now()}
	w.ctx, w.cancel = context.WithCancelCause(parent)
	w.alarm = async.NewAlarm(min(t.FirstByte, t.Call), func() { w.cancel(errTimedOut) })
	return w
}

func (w *watchdog) stop() {
	w.alarm.Stop()
	w.cancel(nil)
}

func (w *watchdog) allow(d time.Duration) { w.alarm.Set(min(d, w.timeouts.Call-time.Since(w.start))) }

// pause stops the clock, and returns the time to pass to resume.
func (w *watchdog) pause() time.Time {
	w.alarm.Set(forever)
	return time.Now()
}

func (w *watchdog) resume(pausedAt time.Time) {
	w.start = w.start.Add(time.Since(pausedAt))
	if w.read == 0 {
		w.allow(w.timeouts.FirstByte - time.Since(w.start))
	} else {
		w.allow(forever)
	}
}

// pauseAllButCall is pause for a wait that timeouts.call must still end.
func (w *watchdog) pauseAllButCall() time.Time {
	w.allow(forever)
	return time.Now()
}

func (w *watchdog) resumeAllButCall(pausedAt time.Time) {
	w.timeouts.Call -= time.Since(pausedAt)
	w.resume(pausedAt)
}

// finishWithin gives the call at most d more.
func (w *watchdog) finishWithin(d time.Duration) {
	w.timeouts.Call = min(w.timeouts.Call, time.Since(w.start)+d)
	w.allow(min(w.timeouts.FirstByte, w.timeouts.Silence))
}

// Read reads the reply's body. Headers alone do not end the wait for the first byte: many servers
// send them before the model has begun.
func (w *watchdog) Read(p []byte) (int, error) {
	if w.read > 0 {
		w.allow(w.timeouts.Silence)
	}
	n, err := w.body.Read(p)
	w.read += int64(n)
	if w.read > w.maxRead {
		return max(0, n-int(w.read-w.maxRead)), errTooLarge
	}
	if w.read > 0 {
		w.allow(forever)
	}
	return n, err
}

// expired names the setting whose time ran out, or is "".
func (w *watchdog) expired() string {
	if !errors.Is(context.Cause(w.ctx), errTimedOut) {
		return ""
	}
	setting := "timeouts.silence"
	if time.Since(w.start) >= w.timeouts.Call {
		setting = "timeouts.call"
	} else if w.read == 0 {
		setting = "timeouts.first_byte"
	}
	if slices.Contains(w.raised, setting) {
		return "timeouts.flex"
	}
	return setting
}
