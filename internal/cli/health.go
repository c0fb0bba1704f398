package cli

import (
	"cmp"
	"fmt"
	"strings"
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
			if hanging := endpoint.Hanging; hanging != nil {
				state = strings.TrimPrefix(fmt.Sprintf("%s; %s hanging, the oldest for %s", state, count(hanging.Calls, "call"), seconds(now.Sub(hanging.Since).Seconds())), "; ")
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
	for _, provider := range providers {
		p.printLastError(now, provider.Failures)
		for _, endpoint := range provider.Endpoints {
			p.printLastError(now, endpoint.Failures)
		}
	}
}

func (p printer) printLastError(now time.Time, failures *api.Failures) {
	if failures != nil {
		p.say("Last error for %s, %s ago: %s", failures.Model, seconds(now.Sub(failures.LastAt).Seconds()), failures.LastError.Message)
	}
}

func healthInWords(health api.Health, now time.Time) string {
	switch age := seconds(now.Sub(health.Since).Seconds()); health.State {
	case "down":
		return fmt.Sprintf("down for %s (%s)", age, health.Reason)
	case "unknown":
		return fmt.Sprintf("unknown: went down %s ago (%s), and has had no call lately", age, health.Reason)
	}
	if failures := health.Failures; failures != nil {
		return fmt.Sprintf("failing for %s: %s in a row", seconds(now.Sub(failures.Since).Seconds()), count(failures.Calls, "call"))
	}
	return ""
}
