package edge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
)

const (
	maxPauses = 1000
	// maxLimit keeps the quota's arithmetic far from overflow.
	maxLimit = 1e15
)

func (e *Edge) putLimits(c *fiber.Ctx, _ caller) error {
	var change api.LimitsChange
	if err := readJSON(c, &change); err != nil {
		return err
	}
	if err := cmp.Or(e.checkQuota(change.Quota), applyChange(new(api.Limits), change)); err != nil {
		return err
	}
	_, err := e.Bus.UpdateOverride(e.living, change.Quota, func(l *api.Limits) bool { return applyChange(l, change) == nil })
	if err != nil {
		return err
	}
	status, err := e.status(e.living)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(status.Quotas, func(q api.QuotaStatus) bool { return q.Name == change.Quota }); i >= 0 {
		return c.JSON(status.Quotas[i])
	}
	unused := e.quotaStatus(&picture{now: status.At, controls: e.controls.Current()}, change.Quota)
	unused.Queues = []api.QueueDepth{}
	return c.JSON(unused)
}

// checkQuota refuses a name that no job can have, since a limit on it would do nothing.
func (e *Edge) checkQuota(name string) error {
	fixed := e.Settings.Current().FixedQuotas()
	provider, model, _ := strings.Cut(name, "/")
	if _, known := e.Settings.Current().Providers[provider]; known && model != "" && len(name) < 1024 {
		if actual, _ := e.Settings.Current().Quota(provider, model); actual == name {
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

func (e *Edge) pause(c *fiber.Ctx, _ caller) error {
	var pause api.Pause
	if err := cmp.Or(readJSON(c, &pause), e.checkPause(&pause)); err != nil {
		return err
	}
	return e.changePauses(c, func(pauses []api.Pause) ([]api.Pause, error) {
		if slices.Contains(pauses, pause) {
			return pauses, nil
		} else if len(pauses) >= maxPauses {
			return nil, api.InvalidRequest.Refuse("there can be at most %d pauses", maxPauses)
		}
		return append(pauses, pause), nil
	})
}

func (e *Edge) checkPause(pause *api.Pause) error {
	if _, known := e.Settings.Current().Providers[pause.Provider]; !known && pause.Provider != "" {
		return api.InvalidRequest.Refuse("unknown provider %.64q", pause.Provider).About("provider")
	}
	if pause.Priority != "" {
		if err := e.Jobs.CheckPriority(pause.Priority); err != nil {
			return err
		}
	}
	return jobs.CheckName("tenant", pause.Tenant)
}

func (e *Edge) resume(c *fiber.Ctx, _ caller) error {
	var pause api.Pause
	if err := readJSON(c, &pause); err != nil {
		return err
	}
	return e.changePauses(c, func(pauses []api.Pause) ([]api.Pause, error) {
		if pause == (api.Pause{}) {
			return nil, nil
		} else if !slices.Contains(pauses, pause) { // one that exists may name what the configuration has lost
			return pauses, e.checkPause(&pause)
		}
		return slices.DeleteFunc(pauses, func(p api.Pause) bool { return p == pause }), nil
	})
}

func (e *Edge) changePauses(c *fiber.Ctx, change func([]api.Pause) ([]api.Pause, error)) error {
	var refusal error
	pauses, err := e.Bus.UpdatePauses(e.living, func(p *api.Pauses) bool {
		p.Data, refusal = change(p.Data)
		return refusal == nil
	})
	if err = cmp.Or(refusal, err); err != nil {
		return err
	}
	if err := e.controls.Refresh(e.living); err != nil {
		return err
	}
	e.roster.AwaitPauses(e.living, e.controls.Current().PausesRevision)
	return c.JSON(api.Pauses{Data: append([]api.Pause{}, pauses.Data...)})
}
