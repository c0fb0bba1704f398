package cli

import (
	"fmt"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
)

func (p printer) printWebhooks(now time.Time, webhooks []api.WebhookStatus) {
	rows := [][]string{{"WEBHOOK", "BACKLOG", "OLDEST", "GIVEN UP", "STATE"}}
	for _, w := range webhooks {
		oldest, state := "", "ok"
		if w.Backlog > 0 {
			oldest = seconds(w.OldestSeconds)
		}
		if w.Removed {
			state = "removed"
		} else if !w.FailingSince.IsZero() {
			state = fmt.Sprintf("failing for %s (%s)", seconds(now.Sub(w.FailingSince).Seconds()), w.Error)
		}
		rows = append(rows, []string{w.Name, number(w.Backlog), oldest, number(w.GivenUp), state})
	}
	p.table(rows)
}
