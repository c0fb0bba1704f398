package call

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/health"
	"github.com/sluice-llm/sluice/workers/internal/routing"
)

// probeTimeout is ample for the few tokens that a probe asks for.
const probeTimeout = 20 * time.Second

// probe makes the small call that an operator has asked for, and writes what it shows into the provider's health.
func (r *Runner) probe(ctx context.Context, cfg *routing.Snapshot, question subjects.Question) subjects.Reply {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	began, endpoint := time.Now().UTC(), subjects.Endpoint{Provider: question.Provider, Model: question.Model}
	result := cfg.Client(question.Provider).Do(ctx, provider.Call{Endpoint: wire.Endpoint(question.Endpoint), Model: question.Model, Body: question.Body}, nil)
	switch {
	case result.Kind == provider.Aborted:
		return subjects.Reply{Error: &api.JobError{Code: provider.CodeTimeout, Message: "Provider " + question.Provider + " did not answer within " + probeTimeout.String() + "."}}
	case result.Kind == provider.Answered:
		r.bookProbe(cfg, question, result.Usage, began)
	case result.Kind == provider.Faulted || result.Kind == provider.Barred:
		r.recordFault(endpoint, result, health.Fault{Job: api.ProbeFeature, Route: question.Endpoint}, func(subjects.Endpoint) bool { return true })
		fallthrough
	case result.Status == 0 || result.Ambiguous:
		return subjects.Reply{Error: &api.JobError{Code: result.Code, Message: result.Message}}
	}
	r.health.Responded(endpoint.Account())
	r.health.Responded(endpoint)
	return subjects.Reply{StatusCode: result.Status}
}

func (r *Runner) bookProbe(cfg *routing.Snapshot, question subjects.Question, used wire.Usage, began time.Time) {
	ending := subjects.Ending{
		Status: api.Succeeded, EndedAt: time.Now().UTC(), Provider: question.Provider, Model: question.Model, Attempts: 1,
		Usage: subjects.Consumption{InputTokens: used.Input, OutputTokens: used.Output, Estimated: !used.Reported},
	}
	lifecycle.Price(cfg.Config, &ending)
	r.node.Warn("book a probe", r.node.Bus.Book(r.node.Running, ending.Event(&subjects.Label{
		ID: subjects.NewID("job"), Tenant: question.Tenant, Feature: api.ProbeFeature, Priority: cfg.DefaultPriority,
		Endpoint: question.Endpoint, RequestChars: int64(len(question.Body)), CreatedAt: began,
	})))
}
