package main

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

// tenantLimits has a tenant with a limit of its own share a quota with one that has none.
func tenantLimits(s *stage) {
	const plans = "plans: {slow: {limits: {rpm: 600}}}\ntenants: {limited: {plan: slow}}\n"
	provider := testbed.Simulate(s, simulator.Options{RPM: 6000})
	c := s.caller(s.serveApart(testbed.OneProvider(provider.URL, "rpm: 6000")+plans, 2).URL)
	tenants := []struct {
		name, measure string
		calls         int
		must          *target
		took          time.Duration
	}{
		{name: "limited", measure: "Time for the 150 calls of a tenant with `rpm: 600`", calls: 150, must: between(14, 17)},
		{name: "other", measure: "Time for another tenant's 750", calls: 750, must: atMost(10)},
	}
	var calls sync.WaitGroup
	var answered atomic.Int64
	var mu sync.Mutex
	began, sent := time.Now(), 0
	for i := range tenants {
		tenant := &tenants[i]
		sent += tenant.calls
		for range tenant.calls {
			calls.Go(func() {
				if c.hold(order{tenant: tenant.name, body: chatBody("", 16, 16)}) == nil {
					answered.Add(1)
				}
				mu.Lock()
				defer mu.Unlock()
				tenant.took = time.Since(began)
			})
		}
	}
	calls.Wait()
	s.report(row{
		measure: fmt.Sprintf("%d calls of two tenants at once, `rpm: 6000`, two worker processes: answered", sent),
		value:   float64(answered.Load()), unit: count, must: exactly(sent),
	})
	for _, tenant := range tenants {
		s.report(row{measure: tenant.measure, value: tenant.took.Seconds(), unit: seconds, must: tenant.must})
	}
}
