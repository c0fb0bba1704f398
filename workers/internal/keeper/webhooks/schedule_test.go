package webhooks

import (
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// replay runs a schedule on a clock of its own, and notes when each event is tried.
type replay struct {
	schedule
	now   time.Time
	tries map[uint64][]time.Time
}

func newReplay(events int) *replay {
	r := &replay{schedule: schedule{random: rand.New(rand.NewPCG(1, 2))}, now: time.Unix(0, 0), tries: map[uint64][]time.Time{}}
	for seq := range uint64(events) {
		r.try(retry{seq: seq + 1}, false)
	}
	return r
}

func (r *replay) try(event retry, accepted bool) {
	r.tries[event.seq] = append(r.tries[event.seq], r.now)
	if accepted {
		r.succeeded()
	} else {
		r.failed(event, r.now)
	}
}

func (r *replay) play(length time.Duration, accepts func(seq uint64) bool) (tries int) {
	for end := r.now.Add(length); r.now.Before(end); r.now = r.now.Add(retryCheck) {
		for event, due := r.take(r.now); due; event, due = r.take(r.now) {
			r.try(event, accepts(event.seq))
			tries++
		}
	}
	return tries
}

func none(uint64) bool { return false }

func TestAReceiverThatIsDownIsOnlyProbedAndThenGetsAllAtOnce(t *testing.T) {
	const events, outage = 1000, 20 * time.Hour
	r := newReplay(events)
	tries, probes := r.play(outage, none), int(outage/probeGap)
	if most := quickRetries*events + probes; tries > most || tries < most-5 {
		t.Errorf("%d tries in the outage, want about %d", tries, most)
	}
	r.play(probeGap+retryCheck, func(uint64) bool { return true })
	if r.len() > 0 {
		t.Errorf("%d events still wait", r.len())
	}
}

func TestEventsThatAreRefusedDoNotHideAReceiversReturn(t *testing.T) {
	const refused, welcome = 200, 800
	r := newReplay(refused + welcome)
	r.play(time.Minute, none)
	tries := r.play(time.Minute, func(seq uint64) bool { return seq > refused })
	if r.len() != refused || tries > welcome+3*refused+int(time.Minute/probeGap) {
		t.Errorf("after a minute and %d tries, %d events wait", tries, r.len())
	}
}

func TestARefusedEventBacksOffWhileOthersAreAccepted(t *testing.T) {
	r := newReplay(1)
	for r.now.Before(time.Unix(0, 0).Add(retryLife)) {
		r.succeeded()
		r.play(time.Second, none)
	}
	tries := r.tries[1]
	for i := 1; i < len(tries); i++ {
		gap, want := tries[i].Sub(tries[i-1]), backoff[min(i, len(backoff))-1]
		if gap < want || gap > want*6/5+retryCheck {
			t.Errorf("retry %d came after %v, want %v", i, gap, want)
		}
	}
	if last := tries[len(tries)-1]; r.now.Sub(last) > 2*time.Hour {
		t.Errorf("the last try was %v before the day's end", r.now.Sub(last))
	}
}

func TestOnlyBacklogsThatAreTooLongAreTrimmed(t *testing.T) {
	webhooks := []config.Webhook{{Name: "small", MaxBacklog: 10}, {Name: "large", MaxBacklog: 1000}}
	for name, c := range map[string]struct {
		small          int
		bytes, storage int64
		want           map[string]int
	}{
		"within bounds":       {10, 100, 1000, nil},
		"too many":            {11, 100, 1000, map[string]int{"small": 10}},
		"too much storage":    {10, 101, 1000, map[string]int{"large": 450}},
		"no storage is known": {10, 1 << 40, 0, nil},
	} {
		backlogs := subjects.Backlogs{Events: map[string]int{"small": c.small, "large": 500}, Bytes: c.bytes}
		if got := limits(webhooks, backlogs, c.storage); !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
