package subjects

import (
	"context"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// Controls holds the pauses, limits and health that are set at run time. A value is never changed once it
// is shared.
type Controls struct {
	Pauses []api.Pause
	// PausesRevision rises with each change of the pauses.
	PausesRevision uint64
	// Overrides are by quota, and Health by provider.
	Overrides map[string]api.Limits
	Health    map[string]Health
	// Resets has, by quota, when its limits were last reset.
	Resets map[string]time.Time
	// Endpoints has only those whose last call failed or was refused.
	Endpoints map[Endpoint]Health
}

// HealthOf returns the health of an account or an endpoint.
func (c *Controls) HealthOf(endpoint Endpoint) Health {
	if endpoint.Model == "" {
		return c.Health[endpoint.Provider]
	}
	return c.Endpoints[endpoint]
}

func (c *Controls) setHealth(name string, health Health) {
	endpoint, now := parseEndpoint(name), time.Now()
	if endpoint.Model == "" {
		c.Health = with(c.Health, endpoint.Provider, health)
		return
	}
	c.Endpoints = with(c.Endpoints, endpoint, health)
	maps.DeleteFunc(c.Endpoints, func(_ Endpoint, h Health) bool { return h.lapsed(now) })
}

// ProviderOf returns the provider that a quota belongs to.
func ProviderOf(quota string) string {
	provider, _, _ := strings.Cut(quota, "/")
	return provider
}

// Paused reports whether a pause covers the whole of a lane, or of a filter of lanes.
func (c *Controls) Paused(lane Lane) bool {
	_, paused := c.PauseOf(lane)
	return paused
}

// PauseOf returns the first pause that does.
func (c *Controls) PauseOf(lane Lane) (api.Pause, bool) {
	for _, p := range c.Pauses {
		if (p.Provider == "" || p.Provider == ProviderOf(lane.Quota)) &&
			(p.Tenant == "" || p.Tenant == lane.Tenant) && (p.Priority == "" || p.Priority == lane.Priority) {
			return p, true
		}
	}
	return api.Pause{}, false
}

// ControlsWatch follows the controls and the quotas' states.
type ControlsWatch struct {
	current atomic.Pointer[Controls]
	watcher *store.Watcher
}

// Current returns the latest controls received.
func (w *ControlsWatch) Current() *Controls { return w.current.Load() }

// Refresh returns once Current has every change that was stored before the call.
func (w *ControlsWatch) Refresh(ctx context.Context) error { return w.watcher.CatchUp(ctx) }

// WatchControls follows the quotas bucket until ctx ends. It calls changed after each change of the
// controls, and onQuota with each new state of a quota, which is decoded only on demand. Either may be nil.
func (b *Bus) WatchControls(ctx context.Context, changed func(), onQuota func(name string, revision uint64, read func() (Quota, error))) (*ControlsWatch, error) {
	w := new(ControlsWatch)
	w.current.Store(&Controls{})
	var err error
	w.watcher, err = watch(ctx, b.quotas, func(key string, msg store.Message) {
		if name, ok := strings.CutPrefix(key, "quota."); ok {
			if onQuota != nil {
				onQuota(unescape(name), msg.Seq, func() (Quota, error) {
					quota := Quota{Revision: msg.Seq}
					_, err := format.Decode(msg.Data, &quota)
					return quota, err
				})
			}
			return
		}
		next := *w.Current()
		applyAs(key, "pauses", msg, func(_ string, pauses api.Pauses) { next.Pauses, next.PausesRevision = pauses.Data, msg.Seq })
		applyAs(key, "limits.", msg, next.setOverride)
		applyAs(key, "health.", msg, next.setHealth)
		w.current.Store(&next)
		if changed != nil && key != "keeper" {
			changed()
		}
	})
	return w, err
}

func with[K comparable, V any](shared map[K]V, key K, value V) map[K]V {
	copied := make(map[K]V, len(shared)+1)
	maps.Copy(copied, shared)
	copied[key] = value
	return copied
}

// UpdatePauses changes the pauses.
func (b *Bus) UpdatePauses(ctx context.Context, change func(*api.Pauses) bool) (api.Pauses, error) {
	return store.Update(ctx, b.quotas, quotasPrefix+"pauses", change)
}
