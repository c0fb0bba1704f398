// Package budget is the arithmetic of a hard budget: what a call may cost, whether that fits, and what is charged.
//
// A tenant's state has what is spent, and a holding for each worker or provider's batch that has reserved something.
// A call starts only if its largest cost fits beside both. So spent plus reserved stays within the budget, unless a
// call costs more than its estimate. A holder writes its running totals, not increments. That makes a repeated write
// harmless, keeps the state small however many calls are open, and lets a holder that only stalled correct its charge.
//
// The functions take the time as an argument and do no I/O.
package budget

import (
	"maps"
	"math"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	nanoPerUSD = 1e9
	// maxAmount is far above any budget or cost, and keeps sums from overflowing.
	maxAmount = 1 << 58
	// holderMemory is how long a holding is remembered after its time is up.
	holderMemory = 10 * time.Minute
	// WarnAt is the part of a budget from which status and the metrics report it.
	WarnAt = 0.8
)

// Kinds are the budgets' names in the configuration.
var Kinds = [...]string{"daily_tokens", "monthly_tokens", "daily_usd", "monthly_usd"}

// amounts has one for each of Kinds.
type amounts [len(Kinds)]int64

func amountsOf(daily, monthly subjects.Outlay) amounts {
	return amounts{daily.Tokens, monthly.Tokens, daily.NanoUSD, monthly.NanoUSD}
}

func capsOf(b config.Budget) amounts {
	return amountsOf(outlayOf(b.DailyUSD, b.DailyTokens), outlayOf(b.MonthlyUSD, b.MonthlyTokens))
}

// outlayOf converts US dollars and tokens to the stored form. No amount above zero is rounded to nothing.
func outlayOf(usd float64, tokens int64) subjects.Outlay {
	charge := subjects.Outlay{Tokens: min(max(tokens, 0), maxAmount)}
	if usd > 0 {
		charge.NanoUSD = int64(min(max(math.Round(usd*nanoPerUSD), 1), maxAmount))
	}
	return charge
}

// Cost is what a call's usage is charged. If the model no longer has a price, the estimate's dollars are charged.
func Cost(used subjects.Consumption, estimate subjects.Outlay) subjects.Outlay {
	cost := outlayOf(0, used.InputTokens).Plus(outlayOf(0, used.OutputTokens))
	if used.CostUSD != nil {
		cost.NanoUSD = outlayOf(*used.CostUSD, 0).NanoUSD
	} else if cost.Tokens > 0 {
		cost.NanoUSD = estimate.NanoUSD
	}
	return cost
}

// IsHard reports whether calls must be reserved under the budget.
func IsHard(b config.Budget) bool { return b.Hard && capsOf(b) != amounts{} }

// Balance is a copy of a tenant's state, brought up to one moment.
type Balance struct {
	subjects.BudgetState
	now time.Time
}

// At returns the balance as it stands now: in the present day and month, with the reservations of dead holders
// charged, and with no less spent than the ledger has.
func At(state subjects.BudgetState, ledger api.Spend, now time.Time) *Balance {
	b := &Balance{BudgetState: state, now: now}
	b.Holders = make(map[string]subjects.Holding, len(state.Holders)+1)
	maps.Copy(b.Holders, state.Holders)
	if today := dayOf(now); today > b.Day {
		if !sameMonth(today, b.Day) {
			b.Monthly = subjects.Outlay{}
		}
		b.Day, b.Daily = today, subjects.Outlay{}
	}
	for name, h := range b.Holders {
		if h.Until.After(now) {
			continue
		}
		b.charge(h.Open, h.Until)
		b.Holders[name] = subjects.Holding{Charged: h.Charged.Plus(h.Open), Until: h.Until}
		if now.Sub(h.Until) > holderMemory {
			delete(b.Holders, name)
		}
	}
	// The ledger can have a call whose reservation is still open, and which must not count twice.
	open := b.Reserved()
	b.Daily = b.Daily.AtLeast(outlayOf(ledger.DailyUSD, ledger.DailyTokens).Minus(open))
	b.Monthly = b.Monthly.AtLeast(outlayOf(ledger.MonthlyUSD, ledger.MonthlyTokens).Minus(open))
	return b
}

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

func sameMonth(a, b string) bool {
	const month = len("2006-01")
	return len(a) > month && len(b) > month && a[:month] == b[:month]
}

// charge adds to what is spent, in the periods that have not ended since then.
func (b *Balance) charge(amount subjects.Outlay, then time.Time) {
	day := dayOf(then)
	if day == b.Day || !then.Before(b.now) {
		day = b.Day // another worker's clock may have begun the next day already
		b.Daily = b.Daily.Plus(amount).AtLeast(subjects.Outlay{})
	}
	if sameMonth(day, b.Day) {
		b.Monthly = b.Monthly.Plus(amount).AtLeast(subjects.Outlay{})
	}
}

// Hold replaces a holder's holding, and counts the change in what it has charged as spent.
func (b *Balance) Hold(holder string, h subjects.Holding) {
	b.charge(h.Charged.Minus(b.Holders[holder].Charged), b.now)
	b.Holders[holder] = h
}

// Reserved sums the open reservations.
func (b *Balance) Reserved() (open subjects.Outlay) {
	for _, h := range b.Holders {
		open = open.Plus(h.Open)
	}
	return open
}

// Spent is what is spent in the present day and month.
func (b *Balance) Spent() api.Spend { return SpendOf(b.Daily, b.Monthly) }

// SpendOf returns amounts in the units of the API.
func SpendOf(daily, monthly subjects.Outlay) api.Spend {
	return api.Spend{
		DailyTokens: daily.Tokens, MonthlyTokens: monthly.Tokens,
		DailyUSD: float64(daily.NanoUSD) / nanoPerUSD, MonthlyUSD: float64(monthly.NanoUSD) / nanoPerUSD,
	}
}

// Clearance says whether a call may start, must wait, or is refused.
type Clearance struct {
	Fits bool
	// Refusal is set if the call does not fit beside what is spent.
	Refusal *api.Refusal
}

// Refused is the clearance for a call that can never start.
func Refused(why *api.Refusal) Clearance { return Clearance{Refusal: why} }

// MustWait reports whether the call would fit but for open reservations, which may yet be given back.
func (c Clearance) MustWait() bool { return !c.Fits && c.Refusal == nil }

// Judge says whether a call of that estimate may start.
func (b *Balance) Judge(terms config.Budget, estimate subjects.Outlay) Clearance {
	open := b.Reserved()
	spent, reserved, wanted := amountsOf(b.Daily, b.Monthly), amountsOf(open, open), amountsOf(estimate, estimate)
	clearance := Clearance{Fits: true}
	for i, limit := range capsOf(terms) {
		switch left := limit - spent[i]; {
		case limit == 0:
		case wanted[i] > left:
			return Clearance{Refusal: exceeded(i, wanted[i], max(left, 0))}
		case wanted[i] > left-reserved[i]:
			clearance.Fits = false
		}
	}
	return clearance
}

// Reserve judges an estimate and, if it fits, adds it to the holder's reservations. Call Hold first.
func (b *Balance) Reserve(holder string, terms config.Budget, estimate subjects.Outlay) Clearance {
	clearance := b.Judge(terms, estimate)
	if clearance.Fits {
		h := b.Holders[holder]
		h.Open = h.Open.Plus(estimate)
		b.Holders[holder] = h
	}
	return clearance
}

func exceeded(kind int, wanted, left int64) *api.Refusal {
	const cure = "ask for fewer tokens, wait for the next UTC day or month, or raise the budget"
	if kind < 2 {
		return api.OverBudget.Refuse("the call may use %d tokens, and %d are left of the tenant's hard %s budget; %s", wanted, left, Kinds[kind], cure)
	}
	return api.OverBudget.Refuse("the call may cost $%.6f, and $%.6f is left of the tenant's hard %s budget; %s",
		float64(wanted)/nanoPerUSD, float64(left)/nanoPerUSD, Kinds[kind], cure)
}

// Used returns the part of each of Kinds that is spent, or zero where there is no cap.
func Used(b config.Budget, spent api.Spend) (parts [len(Kinds)]float64) {
	used := amountsOf(outlayOf(spent.DailyUSD, spent.DailyTokens), outlayOf(spent.MonthlyUSD, spent.MonthlyTokens))
	for i, limit := range capsOf(b) {
		if limit > 0 {
			parts[i] = float64(used[i]) / float64(limit)
		}
	}
	return parts
}
