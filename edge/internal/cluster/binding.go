package cluster

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/subjects"
)

// Which limit binds is read from the meters, and not from the last minute's use. That use is far below a limit during
// the first minute, and whenever calls are charged for tokens that they do not write.

// meterLag is how long after its bucket has filled a rate still counts as binding. The next permit is then on its way.
const meterLag = 500 * time.Millisecond

// bound is a limit that has no room. The zero bound is none.
type bound struct {
	// key is the limit's name in the configuration, and unit follows its amount in a sentence.
	key, unit string
	amount    float64
	// fullAt is when a rate's bucket will be full again.
	fullAt time.Time
}

func (b bound) isRate() bool { return !b.fullAt.IsZero() }

func (b bound) String() string {
	if b.amount == 1 {
		return "1 " + strings.Replace(b.unit, "s a ", " a ", 1)
	}
	return humanize.Commaf(math.Round(b.amount*100)/100) + " " + b.unit
}

// limitOf names the limit that keeps a priority's jobs waiting at a quota, if any does.
func (s *snapshot) limitOf(cfg *config.Config, quota string, priority config.Priority) cause {
	sources, use := s.sources(cfg, quota), s.use[quota]
	inForce := sources.InForce(s.now)
	whole := s.binding(&sources.State.Meter, inForce, use.Running)
	if share := sources.State.Shares[priority.Name]; share != nil && priority.MaxShare > 0 && priority.MaxShare < 1 {
		part := s.binding(share, limits.Share(inForce, priority.MaxShare), s.slotsOf(share))
		if part.key != "" && (whole.key == "" || !part.isRate() || whole.isRate() && part.fullAt.After(whole.fullAt)) {
			return because(api.WaitShare, "gives priority %s at most %.4g%% (max_share), which is %s", priority.Name, 100*priority.MaxShare, part)
		}
	}
	// Between two calls, the slot is held although no call has it.
	whole = cmp.Or(whole, s.binding(&sources.State.Meter, inForce, s.slotsOf(&sources.State.Meter)))
	switch {
	case whole.key == "":
		return cause{}
	case sources.Origins(s.now)[whole.key] == "guessed":
		return because(api.WaitLimit, "is held to %s, a guess, since its provider has stated no limit", whole)
	case whole.key == "tpm" && use.Unwritten > use.Input+use.Output:
		return because(api.WaitLimit, "is at its limit of %s, most of it charged for max_tokens", whole)
	case whole.isRate() && limits.Pace(sources.State, s.now) < 1:
		return because(api.WaitLimit, "is slowed to %s after a 429", whole)
	default:
		return because(api.WaitLimit, "is at its limit of %s", whole)
	}
}

// binding returns the limit of a meter that has no room. Of several rates, it is the one that takes longest to recover.
func (s *snapshot) binding(meter *subjects.Meter, l api.Limits, running int) (tightest bound) {
	if today, _ := limits.Daily(meter, s.now); l.RPD > 0 && today >= l.RPD {
		return bound{key: "rpd", unit: "requests a day", amount: float64(l.RPD)}
	}
	if l.Concurrency > 0 && running >= l.Concurrency {
		return bound{key: "concurrency", unit: "at a time", amount: float64(l.Concurrency)}
	}
	for _, rate := range []struct {
		bound
		spent, last float64
	}{
		{bound{key: "rpm", unit: "requests a minute", amount: l.RPM}, meter.Spent.Requests, meter.Last.Requests},
		{bound{key: "tpm", unit: "tokens a minute", amount: l.TPM}, meter.Spent.Tokens, meter.Last.Tokens},
		{bound{key: "input_tpm", unit: "input tokens a minute", amount: l.InputTPM}, meter.Spent.Input, meter.Last.Input},
		{bound{key: "output_tpm", unit: "output tokens a minute", amount: l.OutputTPM}, meter.Spent.Output, meter.Last.Output},
	} {
		if rate.amount == 0 {
			continue
		}
		perSecond := rate.amount / 60
		drained := rate.spent+rate.last > limits.SavedShare*l.BurstSeconds*perSecond/2
		rate.fullAt = meter.At.Add(time.Duration(rate.spent / perSecond * float64(time.Second)))
		if drained && rate.fullAt.Add(meterLag).After(s.now) && rate.fullAt.After(tightest.fullAt) {
			tightest = rate.bound
		}
	}
	return tightest
}

func (s *snapshot) slotsOf(meter *subjects.Meter) (held int) {
	for _, slots := range meter.Slots {
		if slots.Until.After(s.now) {
			held += slots.Count
		}
	}
	return held
}
