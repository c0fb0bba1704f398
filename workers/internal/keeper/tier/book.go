package tier

import (
	"context"
	"errors"
	"hash/crc32"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/prices"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// consumption prices a usage at the batch tier's rates. A line's own answer need not say that it was one.
func (r *Runner) consumption(name, model string, used wire.Usage) subjects.Consumption {
	used.Tier = prices.Batch
	consumed := lifecycle.Consumed(r.node.Config(), name, model, used.Billed())
	consumed.Estimated = !used.Reported && used.Input+used.Output > 0
	return consumed
}

// withLine returns a job's steps with its line. intent is nil for a job that was never sent.
func withLine(j queuedJob, result provider.Result, intent *subjects.Intent) *subjects.Steps {
	began := time.Now()
	if intent != nil {
		began = intent.CreatedAt
	}
	return lifecycle.WithStep(j.Job, subjects.Step{
		StatusCode: result.Status, ErrorCode: result.Code, RequestID: result.Header["x-request-id"], Dropped: result.Header[provider.HeaderDropped],
		DurationMS: max(0, time.Since(began).Milliseconds()),
	}, began)
}

// ending is that of a job which ends with its line's result.
func (r *Runner) ending(j queuedJob, result provider.Result, intent *subjects.Intent) subjects.Ending {
	target, steps := j.Listed(), withLine(j, result, intent)
	ending := subjects.Ending{
		Status: api.Succeeded, EndedAt: time.Now().UTC(), Provider: target.Provider, Model: target.Model, Attempts: j.Attempts + 1,
		QueueMS: steps.List[len(steps.List)-1].StartMS, Usage: r.consumption(target.Provider, target.Model, result.Usage), Steps: steps,
	}
	ending.Usage.ResponseChars = result.ResponseChars
	if intent != nil {
		ending.RemoteBatch = intent.Remote
	}
	if result.Kind != provider.Answered {
		ending.Status, ending.Error = api.Failed, &api.JobError{Code: result.Code, Message: result.Message}
	}
	if result.Body != nil {
		ending.Response = &subjects.Response{StatusCode: result.Status, Header: result.Header}
	} else if result.Kind == provider.Rejected || result.Kind == provider.Barred {
		ending.ProviderStatus = result.Status
	}
	return ending
}

// chargeUnlessCounted books a line whose job no longer waits for it, unless the job has ended with that very line.
func (w *watch) chargeUnlessCounted(ctx context.Context, of subjects.IntentLine, line provider.BatchLine) error {
	if !line.Billed() {
		return nil
	}
	outcome, err := w.node.Bus.Outcome(ctx, of.Job, of.Tenant)
	if errors.Is(err, subjects.ErrNotFound) || err == nil && outcome.Call != w.intent.ID {
		return w.charge(ctx, of, line)
	}
	return err
}

// charge books a billed line that its job does not end with. The ledger takes it once, however often it is booked.
func (w *watch) charge(ctx context.Context, of subjects.IntentLine, line provider.BatchLine) error {
	if !line.Billed() {
		return nil
	}
	intent := w.intent
	ending := subjects.Ending{Status: api.Succeeded, EndedAt: time.Now().UTC(), Provider: intent.Provider(), Model: intent.Model(), Usage: w.usageOf(line)}
	label := subjects.Label{ID: of.Job, Tenant: of.Tenant, Feature: of.Feature, Priority: of.Priority, Endpoint: intent.Endpoint, CreatedAt: ending.EndedAt}
	w.metrics.lines.WithLabelValues(intent.Provider(), "late").Inc()
	// A job can be in several batches at one target, so the intent is what tells its charges apart.
	return w.node.Jobs.Book(ctx, ending.LateCharge(&label, int(crc32.ChecksumIEEE([]byte(intent.ID))>>1)))
}

func (w *watch) usageOf(line provider.BatchLine) subjects.Consumption {
	var used wire.Usage
	_ = w.contain(func() { used = wire.AnswerUsage(wire.Endpoint(w.intent.Route), line.Body) }) // its usage is then unknown
	return w.consumption(w.intent.Provider(), w.intent.Model(), used)
}
