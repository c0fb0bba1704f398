package webhooks

import (
	"context"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/roletest"
	"github.com/sluice-llm/sluice/internal/metrics"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
)

func TestARefusalThatOneCheckFailsToAnnounceIsAnnouncedByTheNext(t *testing.T) {
	env := roletest.WithProvider(t, config.Limits{})
	cfg := env.Settings.Current()
	cfg.Plans, cfg.DefaultPlan = map[string]config.Plan{"free": {Budget: config.Budget{MonthlyTokens: 1000, Hard: true}}}, "free"
	cfg.Webhooks = []config.Webhook{{Name: "app"}}
	env.Metrics = metrics.New(prometheus.NewRegistry(), cfg)
	var err error
	env.Jobs, err = jobs.NewService(t.Context(), env.Settings, env.Bus, env.Log, env.Metrics)
	testbed.Check(t, "start the jobs' service", err)
	watch := &budgetWatch{Service: New(cluster.NewNode(env))}
	outbox, err := watch.open(t.Context())
	testbed.Check(t, "open the outbox", err)

	watch.noteRefusal("acme")
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if watch.check(stopped, outbox.Outbox) == nil {
		t.Fatal("the first check has not failed")
	}
	testbed.Check(t, "check again", watch.check(t.Context(), outbox.Outbox))
	if event, err := outbox.Oldest(t.Context(), "app"); err != nil || event.Type != config.BudgetExceeded {
		t.Errorf("got %+v and %v", event, err)
	}
}
