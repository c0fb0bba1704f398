package budget

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

var noon = time.Date(2026, 1, 30, 12, 0, 0, 0, time.UTC)

func tokens(n int64) subjects.Outlay { return subjects.Outlay{Tokens: n} }

func TestAClearanceTellsWhatIsSpentFromWhatIsReserved(t *testing.T) {
	a := At(subjects.BudgetState{}, api.Spend{DailyTokens: 10, MonthlyTokens: 60}, noon)
	a.Hold("worker", subjects.Holding{Open: tokens(30), Until: noon.Add(time.Minute)})
	limit := config.Budget{DailyTokens: 1000, MonthlyTokens: 100, Hard: true}
	for wanted, want := range map[int64]string{10: "fits", 11: "waits", 40: "waits", 41: "refused"} {
		got := "waits"
		if clearance := a.Judge(limit, tokens(wanted)); clearance.Fits {
			got = "fits"
		} else if clearance.Refusal != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%d tokens: %s, want %s", wanted, got, want)
		}
	}
}

func TestWhatIsSpentFollowsTimeAndTheLedger(t *testing.T) {
	const day = 24 * time.Hour
	a := At(subjects.BudgetState{}, api.Spend{}, noon)
	a.Hold("worker", subjects.Holding{Open: tokens(30), Charged: tokens(5), Until: noon.Add(time.Minute)})
	for name, test := range map[string]struct {
		later                time.Duration
		ledger               int64
		daily, monthly, open int64
	}{
		"within the lease":                    {0, 0, 5, 5, 30},
		"its holder has died":                 {time.Minute, 0, 35, 35, 0},
		"it died the day before":              {day, 0, 0, 35, 0},
		"it died the month before":            {2 * day, 0, 0, 0, 0},
		"a clock that is behind":              {-day, 0, 5, 5, 30},
		"the ledger has a call that is open":  {0, 25, 5, 5, 30},
		"the ledger has calls that it lacked": {0, 100, 70, 70, 30},
	} {
		got := At(a.BudgetState, api.Spend{DailyTokens: test.ledger, MonthlyTokens: test.ledger}, noon.Add(test.later))
		if got.Daily.Tokens != test.daily || got.Monthly.Tokens != test.monthly || got.Reserved().Tokens != test.open {
			t.Errorf("%s: got %+v", name, got.BudgetState)
		}
	}
	if forgotten := At(a.BudgetState, api.Spend{}, noon.Add(time.Hour)); len(forgotten.Holders) > 0 {
		t.Errorf("after an hour the holders are %v", forgotten.Holders)
	}
}

// Holders repeat writes, and stall past their leases. None may get past the budget, and in the end the charge is exact.
func TestHoldersThatStallAndRepeatThemselvesStayWithinTheBudget(t *testing.T) {
	const limit, estimate = 1000, 10
	for seed := range uint64(50) {
		rng, now := rand.New(rand.NewPCG(seed, 1)), noon
		var state subjects.BudgetState
		var holdings [3]subjects.Holding
		var spent int64
		write := func(i int) *Balance {
			a := At(state, api.Spend{}, now)
			holdings[i].Until = now.Add(time.Second)
			a.Hold(fmt.Sprint(i), holdings[i])
			state = a.BudgetState
			return a
		}
		end := func(h *subjects.Holding) {
			cost := rng.Int64N(estimate + 1)
			h.Open.Tokens, h.Charged.Tokens, spent = h.Open.Tokens-estimate, h.Charged.Tokens+cost, spent+cost
		}
		for range 2000 {
			now = now.Add(time.Duration(rng.IntN(300)) * time.Millisecond)
			switch i := rng.IntN(len(holdings)); {
			case rng.IntN(3) > 0:
				if write(i).Reserve(fmt.Sprint(i), config.Budget{MonthlyTokens: limit}, tokens(estimate)).Fits {
					holdings[i].Open.Tokens += estimate
				}
			case holdings[i].Open.Tokens > 0:
				end(&holdings[i])
			}
		}
		for i := range holdings {
			for holdings[i].Open.Tokens > 0 {
				end(&holdings[i])
			}
			write(i)
		}
		if spent > limit || spent <= limit-estimate || state.Monthly.Tokens != spent {
			t.Fatalf("seed %d: %d were spent and %d charged", seed, spent, state.Monthly.Tokens)
		}
	}
}

func TestACeilingCountsOnlyWhatBoundsTheAnswer(t *testing.T) {
	const chat = "/v1/chat/completions"
	for _, test := range []struct {
		endpoint, body string
		want           subjects.Ceiling
	}{
		{chat, `{"max_tokens": null, "max_completion_tokens": 7, "n": 3}`, subjects.Ceiling{Answers: 3, MaxTokens: 7}},
		{chat, `{"max_output_tokens": 7, "service_tier": "flex"}`, subjects.Ceiling{Answers: 1, OtherBytes: 6}},
		{chat, `{"max_tokens": 7, "max_tokens": -1}`, subjects.Ceiling{Answers: 1}},
		{chat, `{"max_tokens": 1e300, "service\u005ftier": "priority"}`, subjects.Ceiling{Answers: 1, MaxTokens: maxCount, Premium: true, OtherBytes: 10}},
		{chat, `{"max_tokens": -1, "max_completion_tokens": 7}`, subjects.Ceiling{Answers: 1}},
		{chat, `{"max_tokens": 7, "max_completion_tokens": "900"}`, subjects.Ceiling{Answers: 1, MaxTokens: 7, Unclear: "max_completion_tokens"}},
		{chat, `{"N": 9, "best_of": null}`, subjects.Ceiling{Answers: 1, Unclear: "n"}},
		{chat, `{"model": "m", "messages": ["hi"], "tools": [], "seed": 1, "documents": ["text"]}`, subjects.Ceiling{Answers: 1, OtherBytes: 8}},
		{"/v1/completions", `{"prompt": ["a", "b"], "n": 2, "max_tokens": 7}`, subjects.Ceiling{Answers: 4, MaxTokens: 7}},
		{"/v1/completions", `{"prompt": [1, 2, 3], "max_tokens": 7}`, subjects.Ceiling{Answers: 1, MaxTokens: 7}},
		{"/v1/responses", `{"max_output_tokens": 7}`, subjects.Ceiling{Answers: 1, MaxTokens: 7}},
	} {
		if got := *CeilingOf(test.endpoint, []byte(test.body)); got != test.want {
			t.Errorf("%s: got %+v", test.body, got)
		}
	}
}
