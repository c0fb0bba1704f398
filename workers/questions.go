package workers

import (
	"cmp"
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

const questionTimeout = 30 * time.Second

// answer makes one of the calls that need a provider's key but no place in the queue.
func (w *Worker) answer(question subjects.Question) subjects.Reply {
	client := w.providers[question.Provider]
	if client == nil {
		return subjects.Reply{Error: api.ProviderRemoved.Refuse("the worker has no provider %q", question.Provider).JobError()}
	}
	ctx, cancel := context.WithTimeout(w.calling, questionTimeout)
	defer cancel()
	if question.Endpoint == "" {
		models, err := client.Models(ctx)
		if err != nil {
			return subjects.Reply{Error: &api.JobError{Code: provider.CodeError, Message: "the provider did not list its models"}}
		}
		return subjects.Reply{Models: models}
	}
	body, err := w.Bus.LoadBody(ctx, question.Payload)
	if err != nil {
		return subjects.Reply{Error: api.NATSUnavailable.Refuse("the request's body could not be read").JobError()}
	}
	result := client.Do(ctx, provider.Call{
		Endpoint: wire.Endpoint(question.Endpoint), Model: question.Model, Body: body,
		Query: question.Query, Header: question.Header, InputEstimate: question.InputTokens,
	}, nil)
	if result.Body == nil || len(result.Body) > subjects.FrameBytes {
		return subjects.Reply{Error: &api.JobError{Code: cmp.Or(result.Code, provider.CodeTooLarge), Message: result.Message}}
	}
	return subjects.Reply{StatusCode: result.Status, Body: result.Body}
}
