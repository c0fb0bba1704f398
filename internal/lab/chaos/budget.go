package main

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
)

const (
	// priced is a provider and its model. Only its output has a price.
	priced            = "priced"
	usdPerOutputToken = 0.001
	// budgetedMaxTokens is more than any answer has, so each call costs less than it reserves.
	budgetedMaxTokens = 10
	budgetedEvery     = 60 * time.Millisecond
	// tokensPerBudgetedJob is about half of what an answer has, so the money runs out among the faults.
	tokensPerBudgetedJob = 3
)

var budgetedTeam = team{"budgeted", "high"}

func budgetRules(length time.Duration) *history.Budget {
	return &history.Budget{Tenant: budgetedTeam.tenant, OutputTokens: tokensPerBudgetedJob * int64(length/budgetedEvery)}
}

// budgetConfig returns the parts for the configuration's plans, tenants, models and providers.
func budgetConfig(b *history.Budget, providerURL string) (plan, tenant, model, provider string) {
	if b == nil {
		return "", "", "", ""
	}
	return fmt.Sprintf(", prepaid: {limits: {concurrency: 8}, budget: {monthly_usd: %g, hard: true}}", usdPerOutputToken*float64(b.OutputTokens)),
		fmt.Sprintf(", %s: {plan: prepaid}", b.Tenant),
		fmt.Sprintf("\n  %[1]s: [{provider: %[1]s}]", priced),
		fmt.Sprintf("  %[1]s: {base_url: %[2]q, models: {%[1]s: {price: {input: 0, output: %[3]g}}}}\n", priced, providerURL+"/"+priced, 1e6*usdPerOutputToken)
}

// spendBudget sends every kind of job for a tenant with a hard budget, for that long. It waits for them all.
func (l *load) spendBudget(seed uint64, length time.Duration) {
	rng, start := rand.New(rand.NewPCG(seed, 5)), l.clock.now()
	kinds := []history.Kind{history.Kept, history.Kept, history.KeptStream, history.Held, history.HeldStream}
	var open sync.WaitGroup
	for at := time.Duration(0); at < length && async.Sleep(l.ctx, start+at-l.clock.now()); at += budgetedEvery {
		c := l.newClient(kinds[rng.IntN(len(kinds))], budgetedTeam)
		if c.Kind.IsHeld() {
			open.Go(func() { c.hold(priced) })
		} else {
			open.Go(func() { c.keep(priced, habits{}) })
		}
	}
	open.Wait()
}
