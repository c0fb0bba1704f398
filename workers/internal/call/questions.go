package call

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	questionTimeout = 30 * time.Second
	// memberTimeout is how long a member of a pool may take, if another is left to ask.
	memberTimeout = 10 * time.Second
)

// Answer makes a call that needs a provider's key but no turn in the queue, such as listing its models.
func (r *Runner) Answer(question subjects.Question) (reply subjects.Reply) {
	defer r.Recover(func() {
		reply.Error = api.Internal.Refuse("Sluice's worker panicked on this request; its log has the details").JobError()
	})
	cfg := r.router.Current()
	if !cfg.Has(question.Provider) {
		return subjects.Reply{Error: api.ProviderRemoved.Refuse("the worker has no provider %q", question.Provider).JobError()}
	}
	ctx, cancel := context.WithTimeout(r.node.Grace, questionTimeout)
	defer cancel()
	if question.Probe {
		return r.probe(ctx, cfg, question)
	}
	if question.Endpoint == "" {
		models, err := cfg.Client(question.Provider).Models(ctx)
		if err != nil {
			return subjects.Reply{Error: &api.JobError{Code: provider.CodeError, Message: "the provider did not list its models"}}
		}
		return subjects.Reply{Models: models}
	}
	if question.Method != "" {
		return r.askStored(ctx, cfg.Client(question.Provider), question)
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
	var result provider.Result
	members := r.membersToAsk(cfg.Config, question)
	for i, member := range members {
		timeout := memberTimeout
		if i == len(members)-1 {
			timeout = questionTimeout
		}
		memberCtx, cancel := context.WithTimeout(ctx, timeout)
		reply.Provider, result = member.Provider, cfg.Client(member.Provider).Do(memberCtx, provider.Call{
			Endpoint: wire.Endpoint(question.Endpoint), Model: member.ModelFor(question.Model), Body: body,
			Tenant: question.Tenant, Query: question.Query, Header: question.Header, InputEstimate: question.InputTokens,
		}, nil)
		cancel()
		// With a 404, a server says that it lacks the route, which another may have.
		if result.Kind == provider.Answered || result.Kind == provider.Rejected && result.Status != http.StatusNotFound {
			break
		}
	}
	if result.Body == nil || len(result.Body) > subjects.FrameBytes {
		return subjects.Reply{Error: &api.JobError{Code: cmp.Or(result.Code, provider.CodeTooLarge), Message: result.Message}}
	}
	reply.StatusCode, reply.Body = result.Status, result.Body
	return reply
}

func (r *Runner) askStored(ctx context.Context, client *provider.Client, question subjects.Question) subjects.Reply {
	room := r.node.Memory.Claim(memory.Receiving, question.Tenant)
	defer room.Release()
	result := client.Stored(ctx, question.Method, provider.Call{Endpoint: wire.Endpoint(question.Endpoint), Query: question.Query, Reserve: room.Wait})
	if result.Body == nil {
		return subjects.Reply{Error: &api.JobError{Code: result.Code, Message: result.Message}}
	}
	if len(result.Body) <= subjects.FrameBytes {
		return subjects.Reply{StatusCode: result.Status, Body: result.Body}
	}
	large := &subjects.Payload{Body: result.Body}
	if err := r.node.Bus.StoreBody(ctx, subjects.Owner{ID: subjects.NewID("ask")}, large); err != nil {
		return subjects.Reply{Error: jobs.Explain(err).JobError()}
	}
	return subjects.Reply{StatusCode: result.Status, Offloaded: large}
}

// membersToAsk lists who can count a question's tokens, best first. A provider is its own only member.
func (r *Runner) membersToAsk(cfg *config.Config, question subjects.Question) []config.Member {
	pool, isPool := cfg.PoolOf(question.Provider)
	if !isPool {
		return []config.Member{{Provider: question.Provider}}
	}
	const away, overflow, onlyEstimates = 4, 2, 1
	drawbacks := map[config.Member]int{}
	for _, m := range pool.Members {
		endpoint := subjects.Endpoint{Provider: m.Provider, Model: m.ModelFor(question.Model)}
		paused := r.node.Paused(subjects.Lane{Quota: cfg.QuotaName(m.Provider, endpoint.Model), Tenant: question.Tenant})
		if paused || r.health.IsDown(endpoint, question.Tenant) || r.health.IsDown(endpoint.Account(), question.Tenant) {
			drawbacks[m] += away
		}
		if m.Overflow() {
			drawbacks[m] += overflow
		}
		if !wire.ServerOf(cfg.Providers[m.Provider]).Takes(wire.Endpoint(question.Endpoint)) {
			drawbacks[m] += onlyEstimates
		}
	}
	return slices.SortedStableFunc(slices.Values(pool.Members), func(a, b config.Member) int { return drawbacks[a] - drawbacks[b] })
}
