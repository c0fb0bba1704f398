package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
)

func (p printer) printLimits(now time.Time, quotas ...api.QuotaStatus) {
	if len(quotas) == 0 {
		p.say("No quota is in use yet.")
		return
	}
	rows := [][]string{{"QUOTA", "LIMIT", "USED", "ALLOWED", "SHARE", "SOURCE", "STATE"}}
	for _, q := range quotas {
		for _, row := range limitRows(q) {
			rows = append(rows, append(row, quotaState(q, now)))
		}
	}
	p.table(rows)
	for _, q := range quotas {
		allowed, charged, used := q.Limits.ByName(), q.Charged.ByName(), q.Use.ByName()
		for _, limit := range []string{"tpm", "input_tpm", "output_tpm"} {
			if allowed[limit] > 0 && charged[limit] > used[limit] {
				p.say("%s: %s of its %s %s are charged, and %s used.", q.Name, number(charged[limit]), number(allowed[limit]), limit, number(used[limit]))
			}
		}
		if q.Note != "" {
			p.say("%s: %s", q.Name, q.Note)
		} else if q.Sources["token_counting"] == "learned" {
			p.say("%s: the provider counts only real tokens, so Sluice does too.", q.Name)
		}
	}
}

func limitRows(q api.QuotaStatus) (rows [][]string) {
	for _, l := range []struct {
		name          string
		used, allowed float64
	}{
		{"rpm", q.Use.RPM, q.Limits.RPM},
		{"tpm", q.Use.TPM, q.Limits.TPM},
		{"input_tpm", q.Use.InputTPM, q.Limits.InputTPM},
		{"output_tpm", q.Use.OutputTPM, q.Limits.OutputTPM},
		{"rpd", float64(q.Use.RPD), float64(q.Limits.RPD)},
		{"concurrency", float64(q.Use.Concurrency), float64(q.Limits.Concurrency)},
	} {
		if l.allowed > 0 {
			share := fmt.Sprintf("%.0f%%", 100*l.used/l.allowed)
			rows = append(rows, []string{q.Name, l.name, number(l.used), number(l.allowed), share, q.Sources[l.name]})
		}
	}
	if len(rows) == 0 {
		rows = append(rows, []string{q.Name, "rpm", number(q.Use.RPM), "any", "", ""})
	}
	if burst := q.Limits.BurstSeconds; burst > 0 && burst != 1 {
		source := cmp.Or(q.Sources["burst"], q.Sources["burst_seconds"])
		rows = append(rows, []string{q.Name, "burst", "", time.Duration(burst * float64(time.Second)).String(), "", source})
	}
	return rows
}

func quotaState(q api.QuotaStatus, now time.Time) string {
	var states []string
	if q.Paused {
		states = append(states, "paused")
	}
	if q.Outage != nil {
		states = append(states, fmt.Sprintf("down for %s (%s)", seconds(now.Sub(q.Outage.Since).Seconds()), q.Outage.Reason))
	}
	if q.CooldownUntil != nil && q.CooldownUntil.After(now) {
		states = append(states, "cooling down, "+seconds(q.CooldownUntil.Sub(now).Seconds())+" left")
	}
	if q.DebtSeconds >= 1 {
		states = append(states, "in debt, "+seconds(q.DebtSeconds)+" left")
	}
	return cmp.Or(strings.Join(states, "; "), "ok")
}
