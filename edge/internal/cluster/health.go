package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

var (
	accountDesc  = prometheus.NewDesc("sluice_account_health", "1 for the state that an account is in.", []string{"provider", "state"}, nil)
	endpointDesc = prometheus.NewDesc("sluice_endpoint_health", "Endpoints in a state.", []string{"provider", "model", "tier", "state"}, nil)

	healthStates = []subjects.HealthState{subjects.Up, subjects.Down, subjects.Unknown}
)

func describeHealth(h subjects.Health, now time.Time) api.Health {
	if !h.Down() {
		return api.Health{State: string(subjects.Up), Failures: describeFailures(h, now)}
	}
	return api.Health{State: string(h.State(now)), Since: h.DownSince, Reason: h.Reason, Failures: describeFailures(h, now)}
}

func isDown(h api.Health) bool { return h.State == string(subjects.Down) }

// providers lists the health of the configured accounts and of their endpoints.
func (s *snapshot) providers(cfg *config.Config) []api.ProviderHealth {
	listed := map[subjects.Endpoint]bool{}
	for provider, model := range cfg.NamedModels() {
		listed[subjects.Endpoint{Provider: provider, Model: model}] = true
	}
	for endpoint, health := range s.controls.Endpoints {
		if health.Down() || health.CooldownUntil.After(s.now) || describeFailures(health, s.now) != nil {
			listed[endpoint] = true
		}
	}
	for endpoint := range s.hanging {
		listed[endpoint] = true
	}
	byProvider := map[string][]api.EndpointHealth{}
	for endpoint := range listed {
		byProvider[endpoint.Provider] = append(byProvider[endpoint.Provider], s.endpointHealth(cfg, endpoint))
	}
	var providers []api.ProviderHealth
	for _, name := range slices.Sorted(maps.Keys(cfg.Providers)) {
		endpoints := append([]api.EndpointHealth{}, byProvider[name]...)
		slices.SortFunc(endpoints, func(a, b api.EndpointHealth) int {
			return cmp.Or(cmp.Compare(a.Model, b.Model), cmp.Compare(a.Tier, b.Tier))
		})
		providers = append(providers, api.ProviderHealth{Name: name, Health: describeHealth(s.controls.Health[name], s.now), Endpoints: endpoints})
	}
	return providers
}

func (s *snapshot) endpointHealth(cfg *config.Config, endpoint subjects.Endpoint) api.EndpointHealth {
	health := s.controls.Endpoints[endpoint]
	described := api.EndpointHealth{Model: endpoint.Model, Tier: endpoint.Tier, Health: describeHealth(health, s.now)}
	described.Hanging, described.Quota = s.hanging[endpoint], cfg.QuotaName(endpoint.Provider, endpoint.Model)
	if health.Down() {
		described.Tenant = health.Tenant
	}
	if health.CooldownUntil.After(s.now) {
		described.CooldownUntil = health.CooldownUntil
	}
	return described
}

// outage is set if a quota's account is down, or if all of its endpoints that are in use are.
func (s *snapshot) outage(cfg *config.Config, quota string) *api.Outage {
	own := subjects.Lane{Quota: quota}.Endpoint()
	for _, level := range []subjects.Endpoint{own.Account(), own} {
		if health := s.controls.HealthOf(level); health.State(s.now) == subjects.Down {
			return &api.Outage{Since: health.DownSince, Reason: health.Reason}
		}
	}
	var latest *api.Outage
	down := 0
	for endpoint, health := range s.controls.Endpoints {
		if endpoint.Provider != own.Provider || health.State(s.now) != subjects.Down {
			continue
		}
		if spends, _ := cfg.Quota(endpoint.Provider, endpoint.Model); spends != quota {
			continue
		}
		down++
		if latest == nil || health.DownSince.After(latest.Since) {
			latest = &api.Outage{Since: health.DownSince, Reason: health.Reason}
		}
	}
	// Healthy endpoints are not tracked. They show by their tokens, or by calls beyond one probe for each outage.
	if use := s.use[quota]; use.Input+use.Output > 0 || use.Running > down {
		return nil
	}
	return latest
}

// isUp is false if a provider's account is down, or if all of its quotas that are in use have an outage.
func isUp(provider api.ProviderHealth, quotas []api.QuotaStatus) bool {
	hasOutage, serves := false, false
	for _, quota := range quotas {
		if quota.Provider == provider.Name {
			hasOutage = hasOutage || quota.Outage != nil
			serves = serves || quota.Outage == nil && quota.Use.TPM+float64(quota.Use.Concurrency) > 0
		}
	}
	return !isDown(provider.Health) && (serves || !hasOutage)
}

// collectHealth sums the models that only a pattern matches under "*", since callers choose their names.
func collectHealth(metrics chan<- prometheus.Metric, cfg *config.Config, status api.Status) {
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	for _, provider := range status.Providers {
		gauge(upDesc, oneIf(isUp(provider, status.Quotas)), provider.Name)
		counts := map[subjects.Endpoint]map[string]int{{Model: "*"}: {}}
		for _, endpoint := range provider.Endpoints {
			label := subjects.Endpoint{Model: "*", Tier: endpoint.Tier}
			if cfg.Names(provider.Name, endpoint.Model) {
				label.Model = endpoint.Model
			}
			if counts[label] == nil {
				counts[label] = map[string]int{}
			}
			counts[label][endpoint.State]++
		}
		for _, state := range healthStates {
			gauge(accountDesc, oneIf(provider.State == string(state)), provider.Name, string(state))
			for label, count := range counts {
				gauge(endpointDesc, count[string(state)], provider.Name, label.Model, cmp.Or(label.Tier, "standard"), string(state))
			}
		}
	}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
