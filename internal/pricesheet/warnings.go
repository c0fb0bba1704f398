package pricesheet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
)

// maxNamed bounds the models that one warning names.
const maxNamed = 20

// ListWarning says, if a price list cannot be read, why not and what is in force.
func ListWarning(list api.PriceList) []string {
	if list.Error == "" {
		return nil
	}
	inForce := "Only configured prices are in force."
	if list.Models > 0 {
		inForce = fmt.Sprintf("The one that was read at %s stays in force.", list.ReadAt.Format(time.RFC3339))
	}
	return []string{fmt.Sprintf("The price list %s cannot be read: %s. %s", list.Location, list.Error, inForce)}
}

// BudgetWarnings names, for each plan with a budget in dollars, the models without a price that it can use.
// inUse are further names that clients have sent.
func BudgetWarnings(cfg *config.Config, inUse []string) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Plans)) {
		plan := cfg.Plans[name]
		if plan.Budget.DailyUSD == 0 && plan.Budget.MonthlyUSD == 0 {
			continue
		}
		if models := unpriced(cfg, plan.Models, inUse); len(models) > 0 {
			warnings = append(warnings, fmt.Sprintf("The plan %q has a budget in dollars, which cannot count these models with no price: %s. "+
				"Give each a price, or an entry in the price_list.", name, joined(models)))
		}
	}
	return warnings
}

// unpriced returns the models without a price that a scope can reach. A pattern stands for the names that match it.
func unpriced(cfg *config.Config, scope *config.Scope, inUse []string) []endpoint {
	names, hasPrices := slices.AppendSeq(slices.Clone(inUse), maps.Keys(cfg.Models)), map[string]bool{}
	for provider, p := range cfg.Providers {
		for name, model := range p.Models {
			names, hasPrices[provider] = append(names, name), hasPrices[provider] || model.Price != nil
		}
	}
	if scope != nil {
		names = slices.DeleteFunc(append(names, *scope...), func(name string) bool { return !scope.Allows(name) })
	}
	return slices.DeleteFunc(reached(cfg, names...), func(e endpoint) bool {
		if e.isPattern() { // which names clients will send is not known, so warn only if none can have a price
			return hasPrices[e.provider] || len(cfg.ListedPrices.List()) > 0
		}
		return cfg.PriceOf(e.provider, e.model).Priced()
	})
}

func joined(endpoints []endpoint) string {
	var names []string
	for _, e := range endpoints[:min(len(endpoints), maxNamed)] {
		names = append(names, e.String())
	}
	if more := len(endpoints) - maxNamed; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}
