package limits

import (
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

// SavedShare is the part of the burst that a token bucket saves up.
const SavedShare = 0.75

// A call that costs more tokens than a bucket holds leaves it in debt, and later calls wait until the rate has
// paid that off.

// Relieve clears the state's debt and cool-down if the limits were reset since, and cuts any other debt to a
// minute. It changes none of the state's maps, so they may be shared. It returns the limits in force.
func (s Sources) Relieve(now time.Time) api.Limits {
	q := s.State
	if !s.ResetAt.IsZero() && s.ResetAt.After(q.LastReset()) {
		q.Reset(s.ResetAt)
	}
	inForce, written := s.InForce(now), q.Clock
	if q.At.IsZero() { // nothing was ever spent
		return inForce
	}
	if q.CooldownUntil.After(written) {
		written = q.CooldownUntil
	}
	// The first release grants permits that start behind a debt, however far off that is.
	if !written.IsZero() && q.At.Sub(written).Seconds() > 60+inForce.BurstSeconds {
		q.At = written
		q.Spent.Tokens, q.Spent.Input, q.Spent.Output = inForce.TPM, inForce.InputTPM, inForce.OutputTPM
	}
	CutDebt(&q.Meter, inForce)
	return inForce
}

// CutDebt forgives what a meter owes beyond one minute of each token limit.
func CutDebt(m *subjects.Meter, l api.Limits) {
	minutes := 1 + SavedShare*l.BurstSeconds/60
	cut := func(a *subjects.Amount) {
		a.Tokens, a.Input, a.Output = min(a.Tokens, minutes*l.TPM), min(a.Input, minutes*l.InputTPM), min(a.Output, minutes*l.OutputTPM)
	}
	cut(&m.Spent)
	cut(&m.Last)
}

// Debt says how long it is until the rates have paid off a meter's debt.
func Debt(m *subjects.Meter, l api.Limits, now time.Time) time.Duration {
	var debt time.Duration
	for _, bucket := range []struct{ spent, limit float64 }{{m.Spent.Tokens, l.TPM}, {m.Spent.Input, l.InputTPM}, {m.Spent.Output, l.OutputTPM}} {
		if bucket.limit == 0 {
			continue
		}
		if owed := 60*bucket.spent/bucket.limit - SavedShare*l.BurstSeconds; owed > 0 {
			debt = max(debt, m.At.Sub(now)+time.Duration(owed*float64(time.Second)))
		}
	}
	return debt
}

// HasTokenRate reports whether any limit on tokens is set.
func HasTokenRate(l api.Limits) bool { return l.TPM > 0 || l.InputTPM > 0 || l.OutputTPM > 0 }
