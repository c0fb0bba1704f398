package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/pricesheet"
)

// priceNotes names the price lists that cannot be read, and the budgets that a missing price defeats.
func priceNotes(cfg *config.Config, status *api.Status) (notes []string) {
	for _, process := range status.Processes {
		for _, warning := range pricesheet.ListWarning(process.PriceList) {
			notes = append(notes, process.ID+": "+warning)
		}
		if process.Outdated && cfg.PriceList != "" {
			notes = append(notes, fmt.Sprintf("%s must be upgraded: a worker of the first release reads no price_list.", process.ID))
		}
	}
	var inUse []string
	for _, quota := range status.Quotas {
		if _, model, ofModel := strings.Cut(quota.Name, "/"); ofModel {
			inUse = append(inUse, model)
		}
	}
	return slices.Concat(notes, pricesheet.BudgetWarnings(cfg, inUse))
}

// PriceList returns the state of one process's price list.
func (v *View) PriceList(processID string) api.PriceList {
	for _, process := range v.Processes.Live() {
		if process.ID == processID {
			return process.PriceList
		}
	}
	return api.PriceList{}
}
