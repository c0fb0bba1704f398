package jobs

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// targets lists the model's targets that can carry the request, in the order to try them.
func (s *Service) targets(cfg *config.Config, record *subjects.Record, body []byte) ([]subjects.Target, error) {
	if len(record.Model) > maxModel {
		return nil, api.InvalidRequest.Refuse("model must be at most %d bytes", maxModel).About("model")
	}
	configured := cfg.Targets(record.Model, cfg.RunsAt(record.Priority).Name)
	if len(configured) == 0 && cfg.Serves(record.Model) {
		return nil, api.UnknownModel.Refuse("the model %q has no target for the priority %q", record.Model, record.Priority).About("model")
	} else if len(configured) == 0 {
		return nil, api.UnknownModel.Refuse("unknown model %q; GET /v1/models lists those that are served", record.Model).About("model")
	}
	configured, err := s.withoutUnfitBatches(configured, record)
	if err != nil {
		return nil, err
	}
	if record.NoFallback {
		configured = configured[:1]
	}
	var targets []subjects.Target
	var refusals []*wire.RequestError
	for _, wanted := range rounds(cfg, configured, wire.Endpoint(record.Endpoint), body) {
		for _, target := range configured {
			placed, fits, why := s.target(cfg, target, record, body, wanted)
			if fits {
				targets = append(targets, placed)
			}
			refusals = append(refusals, why...)
		}
	}
	if len(targets) == 0 {
		return nil, noTarget(refusals)
	}
	return targets, nil
}

// rounds says which providers each pass over a model's targets takes. A translated response cannot be continued by its
// id, so a call that may be continued tries those that speak Responses first.
func rounds(cfg *config.Config, configured []config.Target, e wire.Endpoint, body []byte) []func(wire.Server) bool {
	translates := func(server wire.Server) bool { return !server.Takes(e) }
	hasSuch := func(target config.Target) bool {
		return slices.ContainsFunc(cfg.Members(target), func(m config.Member) bool { return translates(wire.ServerOf(cfg.Providers[m.Provider])) })
	}
	if e != wire.Responses || !slices.ContainsFunc(configured, hasSuch) || wire.DeclinesStore(body) {
		return oneRound
	}
	return []func(wire.Server) bool{func(server wire.Server) bool { return server.Takes(e) }, translates}
}

var oneRound = []func(wire.Server) bool{func(wire.Server) bool { return true }}

// noTarget joins the reasons of all targets.
func noTarget(refusals []*wire.RequestError) error {
	all := wire.RequestError{Code: wire.CodeUntranslatable, Message: "No target of the model can take this request."}
	for _, refusal := range refusals {
		all.Message, all.Param = all.Message+" "+refusal.Message, cmp.Or(all.Param, refusal.Param)
	}
	return asRefusal(&all)
}

// target returns the job's entry for the wanted members of a configured target, if any can carry the request, and the
// reasons of those that cannot.
func (s *Service) target(cfg *config.Config, configured config.Target, record *subjects.Record, body []byte, wanted func(wire.Server) bool) (
	target subjects.Target, fits bool, refusals []*wire.RequestError,
) {
	target = subjects.Target{Provider: configured.Name(), Model: configured.Model, MaxWait: configured.MaxWait, Set: string(configured.Set), Tier: configured.Tier}
	var fit []config.Member
	var carried subjects.Names
	for _, member := range cfg.Members(configured) {
		provider := cfg.Providers[member.Provider]
		// Each kind is checked once, since the check can read the whole body.
		switch kind, server := provider.Kind(), wire.ServerOf(provider); {
		case carried.Has(kind):
			fit = append(fit, member)
		case target.Unfit.Has(kind) || !wanted(server):
			target.Unfit = target.Unfit.With(kind)
		default:
			err := wire.Carries(wire.Target{Server: server, Drop: configured.Drop, BesideRelease: s.BesideRelease}, wire.Endpoint(record.Endpoint), body)
			if refusal, refused := errors.AsType[*wire.RequestError](err); refused {
				noteUnfit(record, member.Provider, member.ModelFor(configured.Model), refusal.Message)
				refusal.Message = "Provider " + member.Provider + ": " + refusal.Message
				target.Unfit, refusals = target.Unfit.With(kind), append(refusals, refusal)
			} else {
				carried, fit = carried.With(kind), append(fit, member)
			}
		}
	}
	if len(fit) == 0 {
		return target, false, refusals
	}
	for _, path := range configured.Drop {
		target.Drop = target.Drop.With(path)
	}
	target.Quota = s.quota(cfg, target.Provider, target.Model)
	for _, rejection := range configured.FallbackOn {
		target.FallbackOn = target.FallbackOn.With(rejection)
	}
	if target.Tier == config.FlexTier {
		askForFlex(&target, wire.Endpoint(record.Endpoint))
	}
	if configured.Pool != "" {
		target.Branch = place(cfg, configured, fit, record.Conversation)
	}
	return target, true, refusals
}

// Reroute resolves a job's model name again, after its target was removed from the configuration. It returns no
// targets if the name has no others.
func (s *Service) Reroute(ctx context.Context, record *subjects.Record, gone subjects.Target) ([]subjects.Target, error) {
	room := s.Memory.Claim(memory.Reading, record.Tenant)
	defer room.Release()
	body, err := s.loadBody(ctx, record, room)
	if errors.Is(err, subjects.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	cfg := s.settings.Current()
	record.Conversation = conversation(cfg, record, Session{}, body) // its old targets may have had no pool
	job := record.Job
	var route []subjects.Target
	job.Targets, err = s.targets(cfg, record, body)
	if err == nil {
		route, err = s.pin(ctx, cfg, &job, body, nil)
	}
	// A refusal means that no target can serve the request, which leaves the route empty.
	if _, refused := errors.AsType[*api.Refusal](err); err != nil && !refused {
		return nil, err
	}
	return slices.DeleteFunc(route, func(t subjects.Target) bool { return t.Provider == gone.Provider && t.Model == gone.Model }), nil
}
