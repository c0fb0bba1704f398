// Package pricesheet tells an operator what the configured models cost, and where a missing price defeats a budget.
package pricesheet

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/prices"
)

// endpoint is one model at one provider. The model is a pattern if clients choose it.
type endpoint struct{ provider, model string }

func (e endpoint) String() string  { return e.provider + "/" + e.model }
func (e endpoint) isPattern() bool { return strings.Contains(e.model, "*") }

func sorted(endpoints []endpoint) []endpoint {
	slices.SortFunc(endpoints, func(a, b endpoint) int {
		return cmp.Or(cmp.Compare(a.provider, b.provider), cmp.Compare(a.model, b.model))
	})
	return slices.Compact(endpoints)
}

// reached returns where calls for those names, as clients send them, can run.
func reached(cfg *config.Config, names ...string) (endpoints []endpoint) {
	for _, name := range names {
		for _, priority := range cfg.Priorities {
			for _, target := range cfg.Targets(name, priority.Name) {
				for _, member := range cfg.Members(target) {
					endpoints = append(endpoints, endpoint{member.Provider, member.ModelFor(target.Model)})
				}
			}
		}
	}
	return sorted(endpoints)
}

// ReadList reads the price list of a configuration that no process runs, and which came from that file.
func ReadList(ctx context.Context, cfg *config.Config, file string) api.PriceList {
	if cfg.PriceList == "" {
		return api.PriceList{}
	}
	status, now := api.PriceList{Location: prices.Shown(cfg.PriceList)}, time.Now().UTC()
	list, err := prices.Read(ctx, cfg.PriceListAt(file), io.Discard)
	if err != nil {
		status.Error, status.FailedAt = err.Error(), now
		return status
	}
	cfg.ListedPrices.Set(list)
	status.Models, status.ReadAt = len(list), now
	return status
}

// Of lists every model that the configuration names or, if name is set, the targets of that client's name.
func Of(cfg *config.Config, list api.PriceList, name string) (api.Prices, error) {
	sheet := api.Prices{List: list, Data: []api.ModelPrice{}, Notes: append(ListWarning(list), BudgetWarnings(cfg, nil)...)}
	endpoints := reached(cfg, name)
	if name == "" {
		for provider, model := range cfg.NamedModels() {
			endpoints = append(endpoints, endpoint{provider, model})
		}
		sheet.Notes = append(patternNote(cfg), sheet.Notes...)
	} else if len(endpoints) == 0 {
		return sheet, api.UnknownModel.Refuse("unknown model %.200q", name).About("model")
	}
	for _, e := range sorted(endpoints) {
		sheet.Data = append(sheet.Data, describe(e, cfg.PriceOf(e.provider, e.model)))
	}
	return sheet, nil
}

func describe(e endpoint, m prices.Model) api.ModelPrice {
	price := api.ModelPrice{Provider: e.provider, Model: e.model, Source: api.NoPrice, ListedAs: m.ListedAs, MaxOutput: m.MaxOutput}
	if !m.Priced() {
		return price
	}
	price.Source, price.WebSearch = api.PriceFromList, rounded(m.SearchUSD*1000)
	if m.Configured {
		price.Source = api.PriceFromConfig
	}
	for _, r := range m.Rates() {
		price.Rates = append(price.Rates, api.Rates{
			Tier: r.Tier, Above: r.Above, Input: rounded(r.Input), Output: rounded(r.Output),
			CacheRead: rounded(*r.CacheRead), CacheWrite: rounded(*r.CacheWrite), CacheWrite1h: rounded(*r.CacheWrite1h),
		})
	}
	return price
}

// rounded hides the noise of floating point.
func rounded(usd float64) float64 { return math.Round(usd*1e9) / 1e9 }

func patternNote(cfg *config.Config) []string {
	patterns := slices.DeleteFunc(reached(cfg, slices.Collect(maps.Keys(cfg.Models))...), func(e endpoint) bool { return !e.isPattern() })
	if len(patterns) == 0 {
		return nil
	}
	then := "They have no price, since there is no price_list."
	if cfg.PriceList != "" {
		then = "`sluice prices NAME` looks one up in the price list."
	}
	return []string{fmt.Sprintf("Clients can name further models: %s. %s", joined(patterns), then)}
}
