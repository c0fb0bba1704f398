// Package routing maps a job's target onto this worker's configuration: the client that calls it, the quota
// that it spends, and where its jobs go once the configuration no longer has it.
package routing

import (
	"context"
	"log/slog"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
)

// maxEarlier bounds how many earlier configurations are remembered.
const maxEarlier = 16

// Snapshot is one configuration with its providers' clients. A call keeps the one that it began with.
type Snapshot struct {
	*config.Config
	clients map[string]*provider.Client
	digest  string
	// earlier are the configurations that this process ran before, newest first.
	earlier []*config.Config
}

// Router follows the configuration as it is reloaded.
type Router struct {
	node *cluster.Node
	*config.Derived[*Snapshot]
}

// New returns a Router, or the reason why a provider cannot be called.
func New(node *cluster.Node) (*Router, error) {
	snapshots, err := config.Derive(node.Running, node.Settings, func(cfg *config.Config, previous *Snapshot) (*Snapshot, error) {
		return newSnapshot(cfg, previous, node.Log)
	})
	return &Router{node, snapshots}, err
}

// newSnapshot keeps the clients whose settings have not changed, and with them their open connections and tokens.
// The connections of the others close when they have been idle for a while.
func newSnapshot(cfg *config.Config, previous *Snapshot, log *slog.Logger) (*Snapshot, error) {
	s := &Snapshot{Config: cfg, clients: map[string]*provider.Client{}, digest: cfg.RoutesDigest()}
	if previous != nil {
		s.earlier = previous.earlier
		if previous.digest != s.digest || !slices.Equal(previous.TargetNames(), s.TargetNames()) {
			s.earlier = append([]*config.Config{previous.Config}, s.earlier[:min(len(s.earlier), maxEarlier-1)]...)
		}
	}
	for name, settings := range cfg.Providers {
		if previous != nil && previous.Timeouts == cfg.Timeouts && previous.Jobs.MaxBody == cfg.Jobs.MaxBody &&
			reflect.DeepEqual(previous.Providers[name], settings) && previous.clients[name] != nil {
			s.clients[name] = previous.clients[name]
			continue
		}
		client, err := provider.New(name, settings, cfg.Timeouts, int64(cfg.Jobs.MaxBody))
		if err != nil {
			return nil, err
		}
		client.LogTo(log)
		s.clients[name] = client
	}
	return s, nil
}

// Client returns a provider's client, or nil if the configuration has no such provider.
func (s *Snapshot) Client(provider string) *provider.Client { return s.clients[provider] }

// QuotaOf is the quota that a call to the target spends. It can differ from the one that the job was queued
// under, if the limits have changed since or its edge has another configuration.
func (s *Snapshot) QuotaOf(target subjects.Target) string {
	if !s.Has(target.Provider) {
		return target.Quota
	}
	if target.Quota == jobs.OverflowQuota(target.Provider) {
		if _, fixed := s.Quota(target.Provider, target.Model); !fixed {
			return target.Quota
		}
	}
	return s.QuotaName(target.Provider, target.Model)
}

// QuotasServing names the quotas that take jobs from a queue. A queue is named after the quota that its jobs
// were queued under. If that model has since come to share its provider's limits, the provider's quota serves it.
// A pool's queue is served by the quotas of all its members.
func QuotasServing(cfg *config.Config, queue string) []string {
	provider, model, ofModel := strings.Cut(queue, "/")
	if !ofModel {
		return []string{queue}
	}
	pool, isPool := cfg.PoolOf(provider)
	if !isPool {
		return []string{cfg.QuotaName(provider, model)}
	}
	var quotas []string
	for _, member := range pool.Members {
		if name := cfg.QuotaName(member.Provider, member.ModelFor(model)); !slices.Contains(quotas, name) {
			quotas = append(quotas, name)
		}
	}
	return quotas
}

// Requeue publishes the new queue message of a kept job, once its state says that it has moved.
func (r *Router) Requeue(ctx context.Context, job subjects.Job, state subjects.State) error {
	job = state.Apply(job)
	if job.Target >= len(job.Targets) {
		return subjects.ErrMalformed
	}
	job.Targets, job.Member = slices.Clone(job.Targets), nil
	job.Targets[job.Target].Quota = r.Current().QuotaOf(job.Current())
	if state.Route != nil {
		state.Route = &subjects.Route{Targets: job.Targets}
	}
	return r.node.Jobs.Requeue(ctx, job, state)
}

// CountFallback counts a job that has left a provider. Only configured names become labels.
func (r *Router) CountFallback(provider string) {
	if r.Current().Has(provider) {
		r.node.Metrics.Fallbacks.WithLabelValues(provider).Inc()
	}
}
