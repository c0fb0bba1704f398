package jobs

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natstest"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/metrics"
	"github.com/sluice-llm/sluice/subjects"
)

// waitingJob admits a job that waits for the input "a", at a service with no keeper behind it.
func waitingJob(t *testing.T) (*Service, *subjects.Record) {
	cfg := config.Default()
	cfg.Providers = map[string]config.Provider{"main": {API: "openai"}}
	cfg.Models = map[string][]config.Target{"m": {{Provider: "main"}}}
	service, err := NewService(t.Context(), config.NewLive(cfg), natstest.Bus(t), slog.New(slog.DiscardHandler), metrics.New(prometheus.NewRegistry(), cfg))
	testbed.Check(t, "make a service", err)
	record, err := service.Admit(t.Context(), &Request{
		Tenant: "acme", Endpoint: testbed.ChatPath, Inputs: []string{"a"},
		Body: []byte(`{"model":"m","messages":[{"role":"user","content":"{{a}}"}]}`),
	})
	testbed.Check(t, "admit", err)
	return service, record
}

func TestQueuingThatWasCutShortLeavesNoPlaceBehind(t *testing.T) {
	service, record := waitingJob(t)
	ctx := t.Context()
	testbed.Check(t, "store the input", service.bus.StoreInput(ctx, record.ID, "a", []byte("text")))
	testbed.Check(t, "queue the job", service.queueFilled(ctx, record, subjects.State{}))
	_, err := service.bus.StoreOutcome(ctx, &subjects.Outcome{Label: record.Label, Ending: subjects.Ending{Status: api.Succeeded}})
	testbed.Check(t, "end the job", err)

	_, err = service.QueueIfComplete(ctx, record)
	testbed.Check(t, "release it again", err)
	if census, err := service.bus.Census(ctx); err != nil || len(census.Places) > 0 {
		t.Errorf("the queue still holds places: %v (%v)", census.Places, err)
	}
}

func TestAnInputThatComesAfterAnErasureIsErasedToo(t *testing.T) {
	service, record := waitingJob(t)
	ctx := t.Context()
	outcome, err := service.End(ctx, record.Job, lifecycle.ErrCancelled)
	testbed.Check(t, "cancel", err)
	testbed.Check(t, "erase", service.bus.Erase(ctx, outcome))
	testbed.Check(t, "store the input", service.bus.StoreInput(ctx, record.ID, "a", []byte("secret")))

	record, err = service.bus.Record(ctx, record.ID, "")
	testbed.Check(t, "read the record", err)
	_, err = service.QueueIfComplete(ctx, record)
	testbed.Check(t, "release", err)
	if text, err := service.bus.Input(ctx, record.ID, "a"); !errors.Is(err, subjects.ErrNotFound) {
		t.Errorf("the input is still stored: %q (%v)", text, err)
	}
}
