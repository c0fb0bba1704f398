package jobs

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/metrics"
	"github.com/sluice-llm/sluice/internal/testbed"
	"github.com/sluice-llm/sluice/internal/testbed/natstest"
	"github.com/sluice-llm/sluice/subjects"
)

// waitingJob admits a job that waits for the input "a", at a desk with no keeper behind it.
func waitingJob(t *testing.T) (*Desk, *subjects.Record) {
	cfg := config.Default()
	cfg.Providers = map[string]config.Provider{"main": {API: "openai"}}
	cfg.Models = map[string][]config.Target{"m": {{Provider: "main"}}}
	desk, err := NewDesk(t.Context(), cfg, natstest.Bus(t), slog.New(slog.DiscardHandler), metrics.New(prometheus.NewRegistry(), cfg))
	testbed.Check(t, "make a desk", err)
	record, err := desk.Admit(t.Context(), &Request{
		Tenant: "acme", Endpoint: testbed.ChatPath, Inputs: []string{"a"},
		Body: []byte(`{"model":"m","messages":[{"role":"user","content":"{{a}}"}]}`),
	})
	testbed.Check(t, "admit", err)
	return desk, record
}

func TestAReleaseThatWasCutShortLeavesNoPlaceBehind(t *testing.T) {
	desk, record := waitingJob(t)
	ctx := t.Context()
	testbed.Check(t, "store the input", desk.bus.StoreInput(ctx, record.ID, "a", []byte("text")))
	testbed.Check(t, "queue the job", desk.queueFilled(ctx, record, subjects.State{}))
	_, err := desk.bus.Conclude(ctx, &subjects.Outcome{Label: record.Label, Ending: subjects.Ending{Status: api.Succeeded}})
	testbed.Check(t, "end the job", err)

	_, err = desk.Release(ctx, record)
	testbed.Check(t, "release it again", err)
	if census, err := desk.bus.Census(ctx); err != nil || len(census.Places) > 0 {
		t.Errorf("the queue still holds places: %v (%v)", census.Places, err)
	}
}

func TestAnInputThatComesAfterAnErasureIsErasedToo(t *testing.T) {
	desk, record := waitingJob(t)
	ctx := t.Context()
	outcome, err := desk.End(ctx, record.Job, Cancelled())
	testbed.Check(t, "cancel", err)
	testbed.Check(t, "erase", desk.bus.Erase(ctx, outcome))
	testbed.Check(t, "store the input", desk.bus.StoreInput(ctx, record.ID, "a", []byte("secret")))

	record, err = desk.bus.Record(ctx, record.ID, "")
	testbed.Check(t, "read the record", err)
	_, err = desk.Release(ctx, record)
	testbed.Check(t, "release", err)
	if text, err := desk.bus.Input(ctx, record.ID, "a"); !errors.Is(err, subjects.ErrNotFound) {
		t.Errorf("the input is still stored: %q (%v)", text, err)
	}
}
