package call

import (
	"cmp"
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

const questionTimeout = 30 * time.Second

// Answer makes a call that needs a provider's key but no turn in the queue, such as listing its models.
func (r *Runner) Answer(question subjects.Question) (reply subjects.Reply) {
	defer r.Recover(func() {
		reply.Error = api.Internal.Refuse("Sluice's worker panicked on this request; its log has the details").JobError()
	})
	client := r.router.Current().Client(question.Provider)
	if client == nil {
		return subjects.Reply{Error: api.ProviderRemoved.Refuse("the worker has no provider %q", question.Provider).JobError()}
	}
	ctx, cancel := context.WithTimeout(r.node.Grace, questionTimeout)
	defer cancel()
	if question.Endpoint == "" {
		models, err := client.Models(ctx)
		if err != nil {
			return subjects.Reply{Error: &api.JobError{Code: provider.CodeError, Message: "the provider did not list its models"}}
		}
		return subjects.Reply{Models: models}
	}
	room := r.node.Memory.Claim(memory.Sending, question.Tenant)
	defer room.Release()
	if room.Wait(ctx, passedCopies*(int64(len(question.Body))+question.BlobBytes)) != nil {
		return subjects.Reply{Error: jobs.Explain(memory.ErrFull).JobError()}
	}
	body, err := r.node.Bus.LoadBody(ctx, question.Payload)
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
