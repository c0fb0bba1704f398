package jobs

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/responses"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// maxReferences bounds the ids that one request has looked up, and lookupsAtOnce those under way for it.
	maxReferences = 1000
	lookupsAtOnce = 16
)

// pin narrows a job's targets to the account that holds the stored state which its body names. It refuses state of
// another tenant. unfilled are the inputs that the body still lacks: if an id waits for one, the targets stay as they are.
func (s *Service) pin(ctx context.Context, cfg *config.Config, job *subjects.Job, body []byte, unfilled []string) ([]subjects.Target, error) {
	if wire.Endpoint(job.Endpoint).Main() != wire.Responses {
		return job.Targets, nil
	}
	named, all := references(body)
	if !all {
		return nil, api.InvalidRequest.Refuse("a request can name at most %d stored responses and items", maxReferences).About("input")
	}
	count := len(named)
	named = slices.DeleteFunc(named, func(r responses.Reference) bool { return usesInput(r.Text, unfilled) })
	holders, err := s.holders(ctx, job.Tenant, named)
	if err != nil {
		return nil, err
	}
	needsState := len(holders) > 0 || slices.ContainsFunc(named, func(r responses.Reference) bool { return !r.Optional })
	if !needsState || len(named) < count {
		return job.Targets, nil
	}
	return s.holderAmong(cfg, job.Targets, holders), nil
}

func references(body []byte) (found []responses.Reference, all bool) {
	defer takeCore(len(body))()
	return responses.References(body, maxReferences)
}

func usesInput(text string, inputs []string) bool {
	return slices.ContainsFunc(inputs, func(name string) bool { return strings.Contains(text, "{{"+name+"}}") })
}

// holders returns the providers that hold the known ones of these ids, in their order.
func (s *Service) holders(ctx context.Context, tenant string, named []responses.Reference) ([]subjects.IDOwner, error) {
	if len(named) == 0 || !s.bus.KeepsOwners() {
		return nil, nil
	}
	owners, err := s.lookUp(ctx, named)
	if err != nil {
		return nil, err
	}
	var holders []subjects.IDOwner
	unknown := map[bool]responses.Reference{} // one of each kind
	for i, owner := range owners {
		switch {
		case owner.Tenant == tenant:
			holders = append(holders, owner)
		case owner.Tenant != "":
			return nil, stateNotFound(named[i])
		case !named[i].Optional:
			unknown[named[i].Conversation] = named[i]
		}
	}
	for conversation, reference := range unknown {
		// If entries were lost, an unknown id may be one of those.
		until, err := s.bus.OwnersLostUntil(ctx, conversation)
		if err != nil {
			return nil, err
		} else if !until.IsZero() {
			return nil, stateNotFound(reference)
		}
	}
	return holders, nil
}

// lookUp gives an unknown id the zero owner.
func (s *Service) lookUp(ctx context.Context, named []responses.Reference) ([]subjects.IDOwner, error) {
	owners := make([]subjects.IDOwner, len(named))
	lookups, ctx := errgroup.WithContext(ctx)
	lookups.SetLimit(lookupsAtOnce)
	for i, reference := range named {
		lookups.Go(func() (err error) {
			owners[i], err = s.bus.OwnerOf(ctx, reference.Text)
			if errors.Is(err, subjects.ErrNotFound) {
				return nil
			}
			return err
		})
	}
	return owners, lookups.Wait()
}

// HolderOfResponse returns the provider that has stored one of the tenant's responses. An id with no record is not found,
// since nothing says whose it is.
func (s *Service) HolderOfResponse(ctx context.Context, tenant, id string) (provider string, err error) {
	named := []responses.Reference{{ID: responses.ID{Text: id}, Field: "id", Optional: true}}
	holders, err := s.holders(ctx, tenant, named)
	// The id becomes one segment of the provider's path.
	if err == nil && (len(holders) == 0 || holders[0].Conversation || strings.ContainsAny(id, `/\`) || strings.Trim(id, ".") == "") {
		err = stateNotFound(named[0])
	}
	if err != nil {
		return "", err
	}
	return holders[0].Provider, nil
}

func stateNotFound(reference responses.Reference) error {
	return api.UnknownState.Refuse("no stored response, item or conversation has the id %.128q", reference.Text).About(reference.Field)
}

// holderAmong returns a plain target for the first of the holders that the targets lead to. With none, it is the
// first target's first member. If that is on a tier, the account's later targets follow, so that the job can move on.
func (s *Service) holderAmong(cfg *config.Config, targets []subjects.Target, holders []subjects.IDOwner) []subjects.Target {
	var accounts []subjects.Target
	for _, target := range targets {
		pool, isPool := cfg.PoolOf(target.Provider)
		if !isPool {
			accounts = append(accounts, target)
		}
		for _, member := range pool.Members {
			if !target.Unfit.Has(cfg.Providers[member.Provider].Kind()) {
				accounts = append(accounts, subjects.Target{
					Provider: member.Provider, Model: member.ModelFor(target.Model), MaxWait: target.MaxWait, Drop: target.Drop, Set: target.Set,
					Tier: target.Tier, FallbackOn: target.FallbackOn,
				})
			}
		}
	}
	if len(accounts) == 0 { // the pool has changed since the job was admitted
		return targets[:1]
	}
	chosen := 0
	for _, holder := range holders {
		// An account can be there under several models, and a chain keeps the one that it began with.
		i := slices.IndexFunc(accounts, func(t subjects.Target) bool { return t.Provider == holder.Provider && t.Model == holder.Model })
		if i < 0 {
			i = slices.IndexFunc(accounts, func(t subjects.Target) bool { return t.Provider == holder.Provider })
		}
		if i >= 0 {
			chosen = i
			break
		}
	}
	first := accounts[chosen]
	// The job keeps its model if it can. At Azure it cannot, since a batch deployment takes no live calls.
	keepsModel := slices.ContainsFunc(accounts[chosen:], func(t subjects.Target) bool {
		return t.Provider == first.Provider && t.Model == first.Model && t.Tier == ""
	})
	var route []subjects.Target
	for _, target := range accounts[chosen:] {
		if target.Provider != first.Provider || keepsModel && target.Model != first.Model {
			continue
		}
		if target.Quota == "" {
			target.Quota = s.quota(cfg, target.Provider, target.Model)
		}
		route = append(route, target)
		if target.Tier == "" {
			break
		}
	}
	return route
}
