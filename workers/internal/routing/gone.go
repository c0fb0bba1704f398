package routing

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

// A changed file reaches processes in any order. So a target that this worker lacks is not gone while another
// process still has it: that process may be ahead of this one, or may run the job itself.

// ProviderGone reports whether a provider has left the configuration of the whole cluster.
func (r *Router) ProviderGone(provider string) bool {
	s := r.Current()
	hasIt := func(peer subjects.Heartbeat) bool { return slices.Contains(peer.Providers, provider) }
	if s.Has(provider) || !r.node.KnowsPeers() || slices.ContainsFunc(r.node.Peers(), hasIt) {
		return false
	}
	// An edge that loaded its file before this worker started without the provider is out of date, and
	// its jobs would wait for ever.
	reloaded := s.hadProvider(provider)
	return !slices.ContainsFunc(r.node.Processes.Live(), func(p subjects.Process) bool {
		return slices.Contains(p.Providers, provider) && (reloaded || p.Config.LoadedAt.After(r.node.StartedAt))
	})
}

// Gone reports whether a target has left the configuration of the whole cluster. A model of a provider that
// remains is gone only if a reload has removed it, since a worker's file need not list any models.
func (r *Router) Gone(target subjects.Target) bool {
	s := r.Current()
	if !s.Has(target.Provider) {
		return r.ProviderGone(target.Provider)
	}
	if !s.hadTarget(target) || s.Lists(target.Provider, target.Model) {
		return false
	}
	return !slices.ContainsFunc(r.node.Processes.Live(), func(p subjects.Process) bool { return p.Routes != s.digest })
}

func (s *Snapshot) hadProvider(provider string) bool {
	return slices.ContainsFunc(s.earlier, func(cfg *config.Config) bool { return cfg.Has(provider) })
}

func (s *Snapshot) hadTarget(target subjects.Target) bool {
	return slices.ContainsFunc(s.earlier, func(cfg *config.Config) bool { return cfg.Lists(target.Provider, target.Model) })
}

// TargetGone returns the event for a job whose target is gone. For a kept job it looks the model's name up
// again. A held job's edge does that itself.
func (r *Router) TargetGone(ctx context.Context, job *subjects.Job) (lifecycle.Event, error) {
	s, target := r.Current(), job.Listed()
	event := lifecycle.TargetGone{Why: api.ProviderRemoved.Refuse("the provider %q is no longer configured", target.Provider)}
	if s.Has(target.Provider) {
		event.Why = api.ProviderRemoved.Refuse("the model %q of the provider %q is no longer configured", target.Model, target.Provider)
	}
	if job.Held() {
		return event, nil
	}
	record, err := r.node.Bus.Record(ctx, job.ID, job.Tenant)
	if errors.Is(err, subjects.ErrNotFound) {
		return event, nil
	} else if err != nil {
		return nil, err
	}
	// A file with no models gets the pattern "*" by default, which says nothing of where this name should go.
	if s.ServesByName(record.Model) || s.hadTarget(target) {
		record.Payload = job.Payload // it has the job's inputs filled in
		event.Route, err = r.node.Jobs.Reroute(ctx, record, target)
	}
	return event, err
}
