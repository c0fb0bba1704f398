package jobs

import (
	"log/slog"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natstest"
	"github.com/sluice-llm/sluice/subjects"
)

func TestJobsWithNoWorkerAreReservedAndSettledOnce(t *testing.T) {
	cfg, ctx := config.Default(), t.Context()
	cfg.Plans, cfg.DefaultPlan = map[string]config.Plan{"prepaid": {Budget: config.Budget{MonthlyTokens: 250, Hard: true}}}, "prepaid"
	s, err := NewService(ctx, config.NewLive(cfg), natstest.Bus(t), slog.New(slog.DiscardHandler), nil)
	testbed.Check(t, "start", err)
	// With its margin, the job may use 100 tokens.
	job := &subjects.Job{Label: subjects.Label{Tenant: "acme", Endpoint: testbed.ChatPath}, InputTokens: 2, MaxOutputTokens: 80}
	reserve := func(holder string, lasts time.Duration, want ...string) {
		t.Helper()
		for i := range want {
			clearance, err := s.ReserveBudget(ctx, job, holder, time.Now().Add(lasts))
			testbed.Check(t, "reserve", err)
			if clearance.Fits != (want[i] == "fits") || (clearance.Refusal != nil) != (want[i] == "refused") {
				t.Fatalf("%s, job %d: got %+v, want %s", holder, i, clearance, want[i])
			}
		}
	}
	reserve("first", time.Hour, "fits", "fits", "waits")
	reserve("second", time.Hour, "waits")
	for range 2 {
		testbed.Check(t, "settle", s.SettleBudget(ctx, "acme", "first", subjects.Consumption{OutputTokens: 60}, subjects.Consumption{InputTokens: 40}))
	}
	reserve("never settled", -time.Second, "fits")
	reserve("last", time.Hour, "refused")
}
