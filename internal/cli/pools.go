package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
)

// printPools lists each pool's members. The table of quotas has all their limits.
func (p printer) printPools(now time.Time, pools []api.PoolStatus) {
	rows := [][]string{{"POOL", "MEMBER", "MODEL", "RUNNING", "RPM", "TPM", "CACHED", "STATE"}}
	for _, pool := range pools {
		for _, m := range pool.Members {
			name, cached := m.Provider, ""
			if m.Overflow {
				name += " (overflow)"
			}
			if m.CacheShare != nil {
				cached = fmt.Sprintf("%.0f%%", 100**m.CacheShare)
			}
			rows = append(rows, []string{
				"@" + pool.Name, name, m.Model, usedOf(m.Use.Concurrency, m.Limits.Concurrency),
				usedOf(m.Use.RPM, m.Limits.RPM), usedOf(m.Use.TPM, m.Limits.TPM), cached, memberState(m, pool.Paused, now),
			})
		}
	}
	p.table(rows)
}

func usedOf[N int | float64](used, limit N) string {
	if limit == 0 {
		return number(used)
	}
	return number(used) + " of " + number(limit)
}

func memberState(m api.MemberStatus, poolPaused bool, now time.Time) string {
	var states []string
	if m.Paused {
		states = append(states, "paused")
	} else if poolPaused {
		states = append(states, "pool paused")
	}
	if health := healthInWords(m.Health, now); health != "" {
		states = append(states, health)
	}
	if len(m.DownModels) > 0 {
		states = append(states, "down for "+strings.Join(m.DownModels, ", "))
	}
	if m.CooldownUntil.After(now) {
		states = append(states, "cooling down, "+seconds(m.CooldownUntil.Sub(now).Seconds())+" left")
	}
	return cmp.Or(strings.Join(states, "; "), "ok")
}
