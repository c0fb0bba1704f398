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
func (s *Service) targets(cfg *config.Config, record *subjects.Record, body []byte, pinned bool) ([]subjects.Target, error) {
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
		if err := wire.Carries(wire.API(cfg.Providers[target.Provider].API), wire.Endpoint(record.Endpoint), body); err != nil {
			unfit = cmp.Or(unfit, err)
			continue
		}
		targets = append(targets, subjects.Target{Provider: target.Provider, Model: target.Model, Quota: s.quota(cfg, target.Provider, target.Model)})
		if pinned {
			break // only this target has the stored response that the request continues
		}
	}
	if len(targets) == 0 {
		return nil, asRefusal(unfit)
	}
	return targets, nil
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
	// An error from either step means that no target can serve the request, which leaves the route empty.
	summary, _ := wire.Inspect(wire.Endpoint(record.Endpoint), body)
	route, _ := s.targets(s.settings.Current(), record, body, summary.Pinned)
	return slices.DeleteFunc(route, func(t subjects.Target) bool { return t.Provider == gone.Provider && t.Model == gone.Model }), nil
}
