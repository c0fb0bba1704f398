// Package limits works out a quota's effective limits from overrides, configuration and what was learned.
package limits

import (
	"cmp"
	"math"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// OpeningRPM applies to a provider with no known limits, until its first answer.
	OpeningRPM = 600
	// After a cool-down, the pace rises by paceClimb a second. A guessed limit doubles every guessDoubling, and is
	// dropped after guessLife.
	paceClimb     = 0.02
	guessDoubling = 20 * time.Second
	guessLife     = 5 * time.Minute
)

// Sources are the places that a quota's limits come from. An override wins over the configuration, which wins over
// what was learned from the provider.
type Sources struct {
	Override   api.Limits
	Configured config.Limits
	State      *subjects.Quota
	// ResetAt is when an operator last reset the limits.
	ResetAt time.Time
}

// Stated returns the limits that an override, the configuration or the provider has set.
func (s Sources) Stated() api.Limits {
	o, c, l := &s.Override, &s.Configured, &s.State.Learned
	return api.Limits{
		RPM:          cmp.Or(o.RPM, c.RPM, l.RPM),
		TPM:          cmp.Or(o.TPM, c.TPM, l.TPM),
		InputTPM:     cmp.Or(o.InputTPM, c.InputTPM, l.InputTPM),
		OutputTPM:    cmp.Or(o.OutputTPM, c.OutputTPM, l.OutputTPM),
		RPD:          cmp.Or(o.RPD, c.RPD, l.RPD),
		Concurrency:  cmp.Or(o.Concurrency, c.Concurrency),
		BurstSeconds: cmp.Or(o.BurstSeconds, c.Burst.Seconds(), 1),
	}
}

// InForce returns the stated limits scaled by the current pace. With no stated rate, RPM is a guess.
func (s Sources) InForce(now time.Time) api.Limits {
	limits := s.Stated()
	switch pace := Pace(s.State, now); {
	case HasRate(limits):
		limits.RPM, limits.TPM = limits.RPM*pace, limits.TPM*pace
		limits.InputTPM, limits.OutputTPM = limits.InputTPM*pace, limits.OutputTPM*pace
	case None(limits) && !s.State.Heard:
		limits.RPM = OpeningRPM
	default:
		limits.RPM = Guess(s.State, now)
	}
	return limits
}

// Origins names, for each limit in force, where it comes from.
func (s Sources) Origins(now time.Time) map[string]string {
	o, c, l := s.Override, s.Configured, s.State.Learned
	origins := map[string]string{}
	if s.InForce(now).RPM > 0 {
		origins["rpm"] = "guessed"
	}
	for name, values := range map[string][3]float64{
		"rpm":         {o.RPM, c.RPM, l.RPM},
		"tpm":         {o.TPM, c.TPM, l.TPM},
		"input_tpm":   {o.InputTPM, c.InputTPM, l.InputTPM},
		"output_tpm":  {o.OutputTPM, c.OutputTPM, l.OutputTPM},
		"rpd":         {float64(o.RPD), float64(c.RPD), float64(l.RPD)},
		"concurrency": {float64(o.Concurrency), float64(c.Concurrency)},
	} {
		for i, origin := range []string{"override", "config", "learned"} {
			if values[i] > 0 {
				origins[name] = origin
				break
			}
		}
	}
	return origins
}

// Pace returns the fraction of its rate limits that a quota may use now. It is below 1 after a cool-down.
func Pace(state *subjects.Quota, now time.Time) float64 {
	if state.Pace == 0 {
		return 1
	}
	return min(1, state.Pace+paceClimb*max(0, now.Sub(state.CooldownUntil).Seconds()))
}

// Guess is the guessed requests a minute now, or zero.
func Guess(state *subjects.Quota, now time.Time) float64 {
	if state.GuessedRPM == 0 {
		return 0
	}
	quiet := max(0, now.Sub(state.CooldownUntil))
	if quiet > guessLife {
		return 0
	}
	return state.GuessedRPM * math.Exp2(float64(quiet)/float64(guessDoubling))
}

// Share returns a part of the limits. It leaves at least one slot and one request a day.
func Share(l api.Limits, part float64) api.Limits {
	whole := func(limit int) int { return min(limit, max(1, int(part*float64(limit)+1e-9))) }
	return api.Limits{
		RPM: l.RPM * part, TPM: l.TPM * part, InputTPM: l.InputTPM * part, OutputTPM: l.OutputTPM * part,
		RPD: whole(l.RPD), Concurrency: whole(l.Concurrency), BurstSeconds: l.BurstSeconds,
	}
}

// HasRate reports whether any limit per minute is set.
func HasRate(l api.Limits) bool { return l.RPM > 0 || HasTokenRate(l) }

// None reports whether no limit at all is set.
func None(l api.Limits) bool { return !HasRate(l) && l.RPD == 0 && l.Concurrency == 0 }

// hoursCounted is 25 since requests are counted by whole hour, and no span of 24 hours may exceed the limit.
const hoursCounted = 25

// Daily returns the requests that count against a daily limit now, and when the oldest of them stop counting.
func Daily(meter *subjects.Meter, now time.Time) (requests int, relief time.Time) {
	oldest := int64(math.MaxInt64 / 7200)
	for hour, count := range meter.Hours {
		if Counts(hour, now) && count > 0 {
			requests, oldest = requests+count, min(oldest, hour)
		}
	}
	return requests, time.Unix((oldest+hoursCounted)*3600, 0)
}

// Counts reports whether the requests of a Unix hour still count against a daily limit.
func Counts(hour int64, now time.Time) bool { return hour > now.Unix()/3600-hoursCounted }
