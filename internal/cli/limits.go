package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice-llm/sluice/internal/api"
)

func limitsCommand() *cobra.Command {
	var change api.LimitsChange
	cmd := &cobra.Command{
		Use:   "limits [QUOTA]",
		Short: "Show the limits, or change a quota's without a restart",
		Long: "Show the limits, or change a quota's without a restart. A quota is named PROVIDER or PROVIDER/MODEL.\n" +
			"A limit that is left out stays as it is, and 0 returns one to its configured value.",
		Example: "  sluice limits\n  sluice limits main/gpt-5 --rpm 300 --concurrency 16\n  sluice limits main/gpt-5 --reset",
		Args:    cobra.MaximumNArgs(1),
		RunE: run(func(v *invocation) error {
			if change == (api.LimitsChange{}) {
				return v.showLimits()
			}
			return v.changeLimits(change)
		}),
	}
	flags := cmd.Flags()
	limitFlag(flags, &change.RPM, "rpm", "requests a minute, as a `number`", parseRate)
	limitFlag(flags, &change.TPM, "tpm", "tokens a minute, as a `number`", parseRate)
	limitFlag(flags, &change.InputTPM, "input-tpm", "input tokens a minute, as a `number`", parseRate)
	limitFlag(flags, &change.OutputTPM, "output-tpm", "output tokens a minute, as a `number`", parseRate)
	limitFlag(flags, &change.RPD, "rpd", "requests a day, as a whole `number`", parseCount)
	limitFlag(flags, &change.Concurrency, "concurrency", "calls at once, as a whole `number`", parseCount)
	limitFlag(flags, &change.BurstSeconds, "burst", "how much unused allowance may be saved up, as a `duration`", parseBurst)
	flags.BoolVar(&change.Reset, "reset", false, "return all of the quota's limits to their configured values, and clear its debt and cool-down")
	return cmd
}

// limitFlag leaves a limit nil unless its flag is given.
func limitFlag[N int | int64 | float64](flags *pflag.FlagSet, limit **N, name, usage string, parse func(string) (N, error)) {
	flags.Func(name, usage, func(text string) error {
		n, err := parse(text)
		if err == nil && n < 0 {
			err = errors.New("must not be negative")
		}
		*limit = &n
		return err
	})
}

func parseRate(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, errors.New("must be a number, like 500")
	}
	return n, nil
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, errors.New("must be a whole number, like 8")
	}
	return n, nil
}

func parseBurst(text string) (float64, error) {
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, errors.New("must be a duration, like 2s")
	}
	return d.Seconds(), nil
}

func (v *invocation) showLimits() error {
	status, err := v.sluice.Status(v.ctx)
	if err != nil {
		return err
	}
	if len(v.args) == 0 {
		list := struct {
			Data []api.QuotaStatus `json:"data"`
		}{status.Quotas}
		return v.show(list, func() { v.printLimits(status.At, status.Quotas...) })
	}
	var names []string
	for _, quota := range status.Quotas {
		names = append(names, quota.Name)
	}
	i := slices.Index(names, v.args[0])
	if i < 0 {
		return fmt.Errorf("no quota %q is in use; in use: [%s]", v.args[0], strings.Join(names, ", "))
	}
	return v.show(status.Quotas[i], func() { v.printLimits(status.At, status.Quotas[i]) })
}

func (v *invocation) changeLimits(change api.LimitsChange) error {
	if len(v.args) == 0 {
		return errors.New("name the quota to change; `sluice limits` lists them")
	}
	change.Quota = v.args[0]
	quota, err := v.sluice.ChangeLimits(v.ctx, change)
	if err != nil {
		return err
	}
	return v.show(quota, func() { v.printLimits(time.Now(), quota) })
}
