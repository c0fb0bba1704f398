package quota

import (
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/subjects"
)

// Cost is an amount of each rate: requests, tokens, input tokens and output tokens.
type Cost [4]float64

// The rates, as indexes of a Cost.
const (
	Requests = iota
	Tokens
	Input
	Output
)

// Plus returns c + factor × other.
func (c Cost) Plus(factor float64, other Cost) Cost {
	for i := range c {
		c[i] += factor * other[i]
	}
	return c
}

// Less returns what is left of c after other, and never less than nothing.
func (c Cost) Less(other Cost) Cost {
	for i := range c {
		c[i] = max(0, c[i]-other[i])
	}
	return c
}

// Covers reports whether c is enough to pay for other, in the rates that are limited.
func (c Cost) Covers(other Cost, l api.Limits) bool {
	for i, rate := range rates(l) {
		if (rate > 0 || i == Requests && l.RPD > 0) && c[i] < other[i] {
			return false
		}
	}
	return true
}

// Capped returns c with no more tokens than a minute of each limit, or than its bucket holds if that is more.
func (c Cost) Capped(l api.Limits) Cost {
	for i, rate := range rates(l) {
		if rate > 0 && i != Requests {
			c[i] = min(c[i], rate*max(60, limits.SavedShare*l.BurstSeconds))
		}
	}
	return c
}

// Large reports whether c has more tokens than a bucket holds.
func (c Cost) Large(l api.Limits) bool {
	c[Requests], l.RPD = 0, 0
	return !Capacity(l).Covers(c, l)
}

// Unpaid returns what the rates cannot have paid off yet of a cost that was charged that long ago.
func (c Cost) Unpaid(l api.Limits, age time.Duration) Cost {
	return c.Less(Cost{}.Plus(max(0, age.Seconds()), rates(l)))
}

// Amount is the cost as it is stored.
func (c Cost) Amount() subjects.Amount {
	return subjects.Amount{Requests: c[Requests], Tokens: c[Tokens], Input: c[Input], Output: c[Output]}
}

func costOf(a subjects.Amount) Cost { return Cost{a.Requests, a.Tokens, a.Input, a.Output} }

// rates are per second, and zero where there is no limit.
func rates(l api.Limits) Cost { return Cost{l.RPM / 60, l.TPM / 60, l.InputTPM / 60, l.OutputTPM / 60} }

// Capacity is the most that each bucket saves up.
func Capacity(l api.Limits) Cost { return Cost{}.Plus(limits.SavedShare*l.BurstSeconds, rates(l)) }
