package workers

import (
	"cmp"
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/wire"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/upstream"
)

const questionTimeout = 30 * time.Second

// answer makes one of the calls that need a provider's key but no place in the queue.
func (w *Worker) answer(question subjects.Question) subjects.Reply {
	provider := w.providers[question.Provider]
	if provider == nil {
		return subjects.Reply{Error: api.ProviderRemoved.Refuse("the worker has no provider %q", question.Provider).JobError()}
	}
	ctx, cancel := context.WithTimeout(w.calling, questionTimeout)
	defer cancel()
	if question.Endpoint == "" {
		models, err := provider.Models(ctx)
		if err != nil {
			return subjects.Reply{Error: &api.JobError{Code: upstream.CodeError, Message: "the provider did not list its models"}}
		}
		return subjects.Reply{Models: models}
	}
	body, err := w.Bus.Unstow(ctx, question.Payload)
	if err != nil {
		return subjects.Reply{Error: api.NATSUnavailable.Refuse("the request's body could not be read").JobError()}
	}
	result := provider.Do(ctx, upstream.Call{
		Endpoint: wire.Endpoint(question.Endpoint), Model: question.Model, Body: body,
		Query: question.Query, Header: question.Header, InputEstimate: question.InputTokens,
	}, nil)
	if result.Body == nil || len(result.Body) > subjects.FrameBytes {
		return subjects.Reply{Error: &api.JobError{Code: cmp.Or(result.Code, upstream.CodeTooLarge), Message: result.Message}}
	}
	return subjects.Reply{StatusCode: result.Status, Body: result.Body}
}
