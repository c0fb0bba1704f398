package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
)

// printHealth lists the accounts and endpoints that are not simply up.
func (p printer) printHealth(now time.Time, providers []api.ProviderHealth) {
	rows := [][]string{{"PROVIDER", "ENDPOINT", "HEALTH"}}
	for _, provider := range providers {
		if state := healthInWords(provider.Health, now); state != "" {
			rows = append(rows, []string{provider.Name, "(the account)", state})
		}
		for _, endpoint := range provider.Endpoints {
			name, state := endpoint.Model, healthInWords(endpoint.Health, now)
			if endpoint.Tier != "" {
				name += " (" + endpoint.Tier + ")"
			}
			if endpoint.Tenant != "" {
				state += "; only tenant " + endpoint.Tenant + " has failed"
			}
			if endpoint.CooldownUntil.After(now) {
				state = cmp.Or(state, "cooling down, "+seconds(endpoint.CooldownUntil.Sub(now).Seconds())+" left")
			}
			if state != "" {
				rows = append(rows, []string{provider.Name, name, state})
			}
		}
	}
	if len(rows) == 1 {
		p.say("No account or endpoint is down.")
		return
	}
	p.table(rows)
}

func healthInWords(health api.Health, now time.Time) string {
	switch age := seconds(now.Sub(health.Since).Seconds()); health.State {
	case "down":
		return fmt.Sprintf("down for %s (%s)", age, health.Reason)
	case "unknown":
		return fmt.Sprintf("unknown: went down %s ago (%s), and has had no call lately", age, health.Reason)
	default:
		return ""
	}
}
