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

// targets lists the model's targets that can serve the request without dropping any of it.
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
	if record.NoFallback {
		configured = configured[:1]
	}
	var targets []subjects.Target
	var unfit error
	for _, target := range configured {
		placed, err := s.target(cfg, target, record, body)
		if err != nil {
			unfit = cmp.Or(unfit, err)
			continue
		}
		targets = append(targets, placed)
	}
	if len(targets) == 0 {
		return nil, asRefusal(unfit)
	}
	return targets, nil
}

// target returns the job's entry for a configured target, or the reason why no member of it can carry the request.
func (s *Service) target(cfg *config.Config, configured config.Target, record *subjects.Record, body []byte) (subjects.Target, error) {
	target := subjects.Target{Provider: configured.Name(), Model: configured.Model, MaxWait: configured.MaxWait}
	var fit []config.Member
	var carried subjects.Names
	var unfit error
	for _, member := range cfg.Members(configured) {
		// Each API is checked once, since the check can read the whole body.
		api := cfg.Providers[member.Provider].API
		if !carried.Has(api) && !target.Unfit.Has(api) {
			if err := wire.Carries(wire.API(api), wire.Endpoint(record.Endpoint), body); err != nil {
				target.Unfit, unfit = target.Unfit.With(api), cmp.Or(unfit, err)
			} else {
				carried = carried.With(api)
			}
		}
		if carried.Has(api) {
			fit = append(fit, member)
		}
	}
	if len(fit) == 0 {
		return target, unfit
	}
	target.Quota = s.quota(cfg, target.Provider, target.Model)
	for _, rejection := range configured.FallbackOn {
		target.FallbackOn = target.FallbackOn.With(rejection)
	}
	if configured.Pool != "" {
		target.Branch = place(cfg, configured, fit, record.Conversation)
	}
	return target, nil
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
