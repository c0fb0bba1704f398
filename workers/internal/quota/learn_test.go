package quota

import (
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

func TestWhatAnotherProgramUsesIsTakenFromTheBucket(t *testing.T) {
	l := api.Limits{RPM: 6000, BurstSeconds: 1}
	for remaining, want := range map[float64]float64{5000: 0, 70: 0, 10: 65} {
		reply := wire.RateLimits{RemainingRequests: remaining, RemainingTokens: -1, RemainingInput: -1, RemainingOutput: -1}
		if got := Shortfall(new(subjects.Meter), l, reply, epoch); got != (Cost{Requests: want}) {
			t.Errorf("with %v remaining: got %v, want %v", remaining, got, want)
		}
	}
}

func TestRefusalsLowerTheRateAndQuietRaisesItAgain(t *testing.T) {
	for name, configured := range map[string]float64{"a stated limit": 3000, "a guess": 0} {
		sources, now := limits.Sources{Configured: config.Limits{RPM: configured}, State: new(subjects.Quota)}, epoch
		for range 3 {
			Throttle(sources, time.Second, 3000, now, now)
			if start := Earliest(&sources.State.Meter, sources.InForce(now), Cost{Requests: 1}, now); start.Sub(now) < time.Second {
				t.Fatalf("%s: a permit starts %v into the cool-down", name, start.Sub(now))
			}
			now = now.Add(time.Second)
		}
		if lowered, later := sources.InForce(now).RPM, sources.InForce(now.Add(time.Minute)).RPM; lowered > 1600 || later < 3000 {
			t.Errorf("%s: the rate is %v, and a minute later %v", name, lowered, later)
		}
	}
}

func TestOneWaveOfRefusalsCountsOnce(t *testing.T) {
	sources := limits.Sources{Configured: config.Limits{RPM: 3000}, State: new(subjects.Quota)}
	for i := range 20 {
		Throttle(sources, time.Second, 3000, epoch, epoch.Add(time.Duration(i)*time.Millisecond))
	}
	if rpm := sources.InForce(epoch.Add(time.Second)).RPM; rpm != 3000 {
		t.Errorf("the rate fell to %v", rpm)
	}
}
