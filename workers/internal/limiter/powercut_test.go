package limiter

import (
	"context"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/roletest"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

func TestPermitsAreGrantedAfterTheStoredStateGoesBack(t *testing.T) {
	env := roletest.WithProvider(t, config.Limits{Concurrency: 1})
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	var stored subjects.Quota
	testbed.Check(t, "write the quota", env.Bus.SwapQuota(ctx, "main", &stored, 0))
	l, lost := newWorker(t, env, "main", env.Bus), stored
	lost.Revision += 100
	l.Observe(lost.Revision, func() (subjects.Quota, error) { return lost, nil })
	if p, _, err := l.Acquire(ctx, Request{Cost: quota.Cost{quota.Requests: 1}}); p == nil {
		t.Fatalf("no permit: %v", err)
	}
}
