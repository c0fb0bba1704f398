package main

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
)

// The pool's members, which are named for their limits or their part.
const (
	rated   = "rated"
	slotted = "slotted"
	flaky   = "flaky"
	spare   = "spare"
)

// pooledModel goes to the pool. The models named rated and slotted go directly to those members, on the same quotas.
const pooledModel = "pooled"

const (
	// The steady load is light, so that the members can catch up after a stall. Each batch makes a backlog for them.
	poolJobEvery           = 80 * time.Millisecond
	batchEvery, batchLines = 8 * time.Second, 80
	sessions               = 12

	// The flaky member fails the first call that it gets after outageAfter, and all for outageLength from then.
	outageAfter, outageLength = 4 * time.Second, 6 * time.Second
)

var poolRules = history.Pool{Members: []string{rated, slotted, flaky, spare}, Broken: flaky, Overflow: spare}

// poolConfig returns the lines for the configuration's models, and its pools.
func poolConfig() (models, pools string) {
	models = fmt.Sprintf(`
  %[1]s: [{pool: fleet}]
  %[2]s: [{provider: %[2]s, model: %[1]s}]
  %[3]s: [{provider: %[3]s, model: %[1]s}]`, pooledModel, rated, slotted)
	pools = fmt.Sprintf(`
pools:
  fleet:
    affinity_wait: 500ms
    members: [{provider: %s}, {provider: %s}, {provider: %s}, {provider: %s, overflow_after: 1s}]`, rated, slotted, flaky, spare)
	return models, pools
}

// usePool sends every kind of job through the pool for that long, and some past it to its members. It waits for them all.
func (l *load) usePool(seed uint64, length time.Duration) {
	rng, start := rand.New(rand.NewPCG(seed, 4)), l.clock.now()
	oneIn := func(n int) bool { return rng.IntN(n) == 0 }
	kinds := []history.Kind{history.Kept, history.Kept, history.Kept, history.KeptStream, history.Held, history.HeldStream}
	var open sync.WaitGroup
	for at := time.Duration(0); at < length && async.Sleep(l.ctx, start+at-l.clock.now()); at += poolJobEvery {
		c, model := l.newClient(kinds[rng.IntN(len(kinds))], steadyTeams[rng.IntN(len(steadyTeams))]), pooledModel
		switch {
		case oneIn(5):
			model = []string{rated, slotted}[rng.IntN(2)]
		case oneIn(2):
			c.Session = fmt.Sprint("session-", rng.IntN(sessions))
		}
		c.Pooled = model == pooledModel
		habits := habits{withInput: oneIn(25), cancels: oneIn(50), comesLate: oneIn(10)}
		if c.Kind.IsHeld() {
			open.Go(func() { c.hold(model) })
		} else {
			open.Go(func() { c.keep(model, habits) })
		}
		if at%batchEvery == 0 {
			open.Go(func() { l.runBatch(team{c.Tenant, c.Priority}) })
		}
	}
	open.Wait()
}
