package webhooks

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// outageCheck is shorter than the wait for an outage's first probe, so that the shortest one is seen. It costs no request.
const outageCheck = 250 * time.Millisecond

// outageWatch announces how the shared health differs from what was announced. Unlike an event from the worker that saw
// the fault, that cannot be lost with a worker, and each provider.down gets its provider.up.
type outageWatch struct {
	*Service
	announced map[subjects.Endpoint]api.ProviderOutage
}

func (w *outageWatch) check(ctx context.Context, outbox *subjects.Outbox) error {
	if w.announced == nil {
		announced, err := outbox.OpenOutages(ctx)
		if err == nil {
			err = w.node.Controls.Refresh(ctx) // the keeper before this one may have known more
		}
		if err != nil {
			return err
		}
		w.announced = announced
	}
	current := outages(w.node.Config(), w.node.Controls.Current())
	for endpoint, outage := range w.announced {
		now, lasts := current[endpoint]
		if lasts && now.Since.Equal(outage.Since) {
			continue
		}
		if err := w.announceEnd(ctx, outbox, endpoint, outage); err != nil {
			return err
		}
	}
	for endpoint, outage := range current {
		// One that has spread from a tenant to all is announced again.
		known, isKnown := w.announced[endpoint]
		if isKnown && (known.Tenant == "" || known.Tenant == outage.Tenant) {
			continue
		}
		if err := w.announceStart(ctx, outbox, endpoint, outage); err != nil {
			return err
		}
	}
	return nil
}

func (w *outageWatch) announceStart(ctx context.Context, outbox *subjects.Outbox, endpoint subjects.Endpoint, outage api.ProviderOutage) error {
	err := w.announce(ctx, outageEvent(config.ProviderDown, outage, outage.Since))
	if err == nil {
		err = outbox.MarkOutage(ctx, outage)
	}
	if err == nil {
		w.announced[endpoint] = outage
	}
	return err
}

func (w *outageWatch) announceEnd(ctx context.Context, outbox *subjects.Outbox, endpoint subjects.Endpoint, outage api.ProviderOutage) error {
	var err error
	if _, configured := w.node.Config().Providers[endpoint.Provider]; configured {
		err = w.announce(ctx, outageEvent(config.ProviderUp, outage, w.node.Clock.Now()))
	}
	if err == nil {
		err = outbox.ClearOutage(ctx, endpoint)
	}
	if err == nil {
		delete(w.announced, endpoint)
	}
	return err
}

func outageEvent(eventType string, o api.ProviderOutage, at time.Time) announcement {
	return newEvent(eventType, o.Tenant, at, o, o.Provider, o.Model, o.Tier, o.Tenant, instant(o.Since))
}

// outages lists the configured accounts that are down, and their endpoints that are.
func outages(cfg *config.Config, controls *subjects.Controls) map[subjects.Endpoint]api.ProviderOutage {
	down := map[subjects.Endpoint]api.ProviderOutage{}
	add := func(e subjects.Endpoint, h subjects.Health) {
		if _, configured := cfg.Providers[e.Provider]; configured && h.Down() {
			down[e] = api.ProviderOutage{Provider: e.Provider, Model: e.Model, Tier: e.Tier, Tenant: h.Tenant, Since: h.DownSince.UTC(), Reason: h.Reason}
		}
	}
	for provider, health := range controls.Health {
		add(subjects.Endpoint{Provider: provider}, health)
	}
	for endpoint, health := range controls.Endpoints {
		add(endpoint, health)
	}
	return down
}
