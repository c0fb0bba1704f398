package quota

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

var epoch = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

type grant struct {
	start time.Time
	cost  Cost
}

// excess plays the calls against a provider's token buckets, each a whole burst deep, and names the
// first that they would refuse. A call above a bucket's depth needs the bucket full.
func excess(l api.Limits, grants []grant) error {
	slices.SortStableFunc(grants, func(a, b grant) int { return a.start.Compare(b.start) })
	for i, rate := range rates(l) {
		depth, at := rate*l.BurstSeconds, epoch.Add(-time.Hour)
		level := depth
		for n, g := range grants {
			level, at = min(depth, level+rate*g.start.Sub(at).Seconds()), g.start
			if rate > 0 && level < min(g.cost[i], depth)-1e-6*depth {
				return fmt.Errorf("call %d needs %.2f of rate %d, which has %.2f", n, g.cost[i], i, level)
			}
			level -= g.cost[i]
		}
	}
	return nil
}

func randomLimits(rng *rand.Rand) api.Limits {
	sometimes := func(most int) float64 { return float64(rng.IntN(2) * (most/20 + rng.IntN(most))) }
	l := api.Limits{TPM: sometimes(600_000), InputTPM: sometimes(400_000), OutputTPM: sometimes(100_000), BurstSeconds: 0.5 + 4*rng.Float64()}
	l.RPM = cmp.Or(sometimes(3000), 6000)
	return l
}

func randomCost(rng *rand.Rand) Cost {
	input, output := 1+300*rng.ExpFloat64(), 60*rng.ExpFloat64()
	return Cost{1, input + output, input, output}
}

// Workers take permits as they do in earnest: for a mean job first, then settled or given back, on
// clocks that disagree.
func TestNoMoreIsGrantedThanTheLimitAllows(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 1))
		l, real := randomLimits(rng), epoch
		skews := []time.Duration{0, time.Duration(rng.Int64N(int64(10 * time.Second))), -time.Duration(rng.Int64N(int64(10 * time.Second)))}
		var state subjects.Quota
		var grants []grant
		for range 400 {
			var now time.Time
			real = real.Add(time.Duration(rng.ExpFloat64() * float64(30*time.Millisecond)))
			state, now = Draft(state, real.Add(skews[rng.IntN(len(skews))]))
			mean, cost := Cost{1, 360, 300, 60}, randomCost(rng)
			start := Earliest(&state.Meter, l, mean, now)
			if start.Sub(now) > time.Second {
				continue
			}
			if Take(&state.Meter, l, mean, start); rng.IntN(8) == 0 {
				Refund(&state.Meter, l, mean, start)
				continue
			}
			state, now = Draft(state, start)
			grants = append(grants, grant{Resize(&state.Meter, l, mean, cost, start, now), cost})
		}
		if err := excess(l, grants); err != nil || len(grants) == 0 {
			t.Fatalf("seed %d, %+v: %d calls: %v", seed, l, len(grants), err)
		}
	}
}

func TestTheCheckRefusesCallsThatSkipTheQuota(t *testing.T) {
	one := grant{epoch, Cost{Requests: 1}}
	if excess(api.Limits{RPM: 120, BurstSeconds: 1}, []grant{one, one, one}) == nil {
		t.Error("three calls at once passed a bucket of two")
	}
}

func TestABacklogUsesAllOfTheTightestRate(t *testing.T) {
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 2))
		l, cost := randomLimits(rng), Cost{1, 20, 15, 5}
		var m subjects.Meter
		now := epoch
		for range 2000 {
			now = Earliest(&m, l, cost, now)
			Take(&m, l, cost, now)
		}
		if took, ideal := now.Sub(epoch).Seconds(), 2000*Weight(l, cost); took > ideal*1.001 {
			t.Fatalf("seed %d, %+v: 2,000 calls took %.1f s, and ideally %.1f s", seed, l, took, ideal)
		}
	}
}

func TestAJobAboveTheBurstBlocksOthersOnlyForItsCost(t *testing.T) {
	l, large, small := api.Limits{TPM: 60_000, BurstSeconds: 1}, Cost{1, 10_000}, Cost{1, 100}
	var m subjects.Meter
	if start := Earliest(&m, l, large, epoch); !start.Equal(epoch) {
		t.Fatalf("it waits %v at a full bucket", start.Sub(epoch))
	}
	Take(&m, l, large, epoch)
	if wait := Earliest(&m, l, small, epoch).Sub(epoch); wait < 9*time.Second || wait > 10*time.Second {
		t.Errorf("the next job waits %v behind one that costs 10 s", wait)
	}
}

func TestNoDayHoldsMoreThanTheDailyLimit(t *testing.T) {
	rng, l, now := rand.New(rand.NewPCG(1, 3)), api.Limits{RPD: 50, BurstSeconds: 1}, epoch
	var m subjects.Meter
	var starts []time.Time
	for i := range 500 {
		now = Earliest(&m, l, Cost{Requests: 1}, now.Add(time.Duration(rng.Int64N(int64(20*time.Minute)))))
		Take(&m, l, Cost{Requests: 1}, now)
		if starts = append(starts, now); i >= l.RPD && now.Sub(starts[i-l.RPD]) < 24*time.Hour {
			t.Fatalf("calls %d and %d are %v apart", i-l.RPD, i, now.Sub(starts[i-l.RPD]))
		}
	}
}

func TestSlotsLapseWithTheirWorker(t *testing.T) {
	var m subjects.Meter
	Hold(&m, "dead", 3, epoch, time.Minute)
	Hold(&m, "live", 2, epoch.Add(30*time.Second), time.Minute)
	if before, after := HeldByOthers(&m, "new", epoch.Add(59*time.Second)), HeldByOthers(&m, "new", epoch.Add(time.Minute)); before != 5 || after != 2 {
		t.Errorf("others hold %d, then %d; want 5, then 2", before, after)
	}
}

func TestCallsUnderASlowRateLeaveRoomForJitter(t *testing.T) {
	for rpm, want := range map[float64]time.Duration{6: 10250 * time.Millisecond, 1: 60250 * time.Millisecond, 60: 1025 * time.Millisecond} {
		l, one := api.Limits{RPM: rpm, BurstSeconds: 1}, Cost{Requests: 1}
		var m subjects.Meter
		Take(&m, l, one, epoch)
		if gap := Earliest(&m, l, one, epoch).Sub(epoch).Round(time.Millisecond); gap != want {
			t.Errorf("at %g a minute, calls are %v apart, not %v", rpm, gap, want)
		}
	}
}
