package admin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
)

// maxLimit keeps the quota's arithmetic far from overflow.
const maxLimit = 1e15

// PutLimits overrides a quota's limits.
func (h *Handlers) PutLimits(c *web.Ctx, _ access.Caller) error {
	var change api.LimitsChange
	if err := c.ReadJSON(&change); err != nil {
		return err
	}
	if err := cmp.Or(checkQuota(c.Config, change.Quota), applyChange(new(api.Limits), change)); err != nil {
		return err
	}
	update := h.Bus.UpdateOverride
	if change.Reset {
		update = h.Bus.ResetQuota
	}
	_, err := update(h.Stages.Running, change.Quota, func(l *api.Limits) bool { return applyChange(l, change) == nil })
	if err != nil {
		return err
	}
	return c.JSONOrError(h.Cluster.QuotaStatus(h.Stages.Running, c.Config, change.Quota))
}

// checkQuota refuses a name that no job can have, since a limit on it would do nothing.
func checkQuota(cfg *config.Config, name string) error {
	fixed := cfg.FixedQuotas()
	provider, model, _ := strings.Cut(name, "/")
	if _, known := cfg.Providers[provider]; known && model != "" && len(name) < 1024 {
		if actual, _ := cfg.Quota(provider, model); actual == name {
			return nil
		}
	}
	if slices.Contains(fixed, name) {
		return nil
	}
	return api.InvalidRequest.Refuse(`there is no quota %.100q; a provider without limits of its own has one for each "provider/model", and the configured ones are %q`, name, fixed).About("quota")
}

func applyChange(l *api.Limits, change api.LimitsChange) error {
	if change.Reset {
		*l = api.Limits{}
	}
	return cmp.Or(
		setLimit("rpm", &l.RPM, change.RPM), setLimit("tpm", &l.TPM, change.TPM),
		setLimit("input_tpm", &l.InputTPM, change.InputTPM), setLimit("output_tpm", &l.OutputTPM, change.OutputTPM),
		setLimit("rpd", &l.RPD, change.RPD), setLimit("concurrency", &l.Concurrency, change.Concurrency),
		setLimit("burst_seconds", &l.BurstSeconds, change.BurstSeconds))
}

func setLimit[T int | float64](name string, limit, value *T) error {
	if value == nil {
		return nil
	}
	if *value < 0 || float64(*value) > maxLimit {
		return api.InvalidRequest.Refuse("%s must be a number from 0 to %g, not %v", name, maxLimit, *value).About(name)
	}
	*limit = *value
	return nil
}
