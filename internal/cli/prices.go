package cli

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/pricesheet"
)

func pricesCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:     "prices [MODEL]",
		Short:   "Show what each model costs, and where that figure comes from",
		Example: "  sluice prices\n  sluice prices gpt-5-mini --config sluice.yaml",
		Args:    cobra.MaximumNArgs(1),
		RunE: run(func(v *invocation) error {
			sheet, err := v.priceSheet(file, strings.Join(v.args, ""))
			if err != nil {
				return err
			}
			return v.show(sheet, func() { v.printPrices(sheet) })
		}),
	}
	cmd.Flags().StringVarP(&file, "config", "c", "", "read this configuration `file` and its price list, and ask no running Sluice")
	return cmd
}

func (v *invocation) priceSheet(file, model string) (api.Prices, error) {
	if file == "" {
		return v.sluice.Prices(v.ctx, model)
	}
	cfg, err := config.Load(file, config.Roles{})
	if err != nil {
		return api.Prices{}, err
	}
	return pricesheet.Of(cfg, pricesheet.ReadList(v.ctx, cfg, file), model)
}

func (p printer) printPrices(sheet api.Prices) {
	rows := [][]string{{"PROVIDER", "MODEL", "FOR", "INPUT", "OUTPUT", "CACHE READ", "WRITE", "WRITE 1H", "1K SEARCHES", "MAX OUTPUT", "FROM"}}
	var unpriced []string
	for _, m := range sheet.Data {
		rows = append(rows, priceRows(m)...)
		if m.Source == api.NoPrice {
			unpriced = append(unpriced, m.Provider+"/"+m.Model)
		}
	}
	if len(sheet.Data) > 0 {
		p.table(rows)
		p.say("")
		p.say("US dollars per million tokens. The batch and flex tiers cost half, unless they have a row.")
	}
	if list := sheet.List; list.Models > 0 {
		p.say("The price list %s has %s, and was read at %s.", list.Location, count(list.Models, "model"), timestamp(&list.ReadAt))
	}
	if len(unpriced) > 0 {
		p.say("No price: %s.", strings.Join(unpriced, ", "))
	}
	for _, note := range sheet.Notes {
		p.say("%s", note)
	}
}

func priceRows(m api.ModelPrice) (rows [][]string) {
	var searches, maxOutput string
	if m.WebSearch > 0 {
		searches = exactly(m.WebSearch)
	}
	if m.MaxOutput > 0 {
		maxOutput = number(m.MaxOutput)
	}
	if m.Source == api.NoPrice {
		return [][]string{{m.Provider, m.Model, "", "", "", "", "", "", "", maxOutput, "no price"}}
	}
	from := "configuration"
	if m.Source == api.PriceFromList {
		from = "price list: " + m.ListedAs
	}
	for _, r := range m.Rates {
		calls := cmp.Or(r.Tier, "standard")
		if r.Above > 0 {
			calls += ", over " + number(r.Above)
		}
		rows = append(rows, []string{
			m.Provider, m.Model, calls, exactly(r.Input), exactly(r.Output), exactly(r.CacheRead), exactly(r.CacheWrite), exactly(r.CacheWrite1h),
			searches, maxOutput, from,
		})
	}
	return rows
}

func exactly(usd float64) string { return strconv.FormatFloat(usd, 'f', -1, 64) }
