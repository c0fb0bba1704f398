package cli

import (
	"cmp"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
)

// printBatchTier lists the open remote batches and the jobs that wait for one, if there are any.
func (p printer) printBatchTier(status api.Status) {
	if len(status.RemoteBatches) > 0 {
		rows := [][]string{{"REMOTE BATCH", "PROVIDER", "MODEL", "STATE", "DONE", "AGE", "DEADLINE"}}
		for _, b := range status.RemoteBatches {
			rows = append(rows, []string{
				cmp.Or(b.ID, b.Tag), b.Provider, b.Model, b.State, usedOf(b.Done, b.Lines), seconds(status.At.Sub(b.CreatedAt).Seconds()), until(status.At, b.Deadline),
			})
		}
		p.say("")
		p.table(rows)
	}
	if len(status.BatchQueues) > 0 {
		rows := [][]string{{"BATCH TIER", "MODEL", "WAITING", "NEXT TRY", "SETBACK"}}
		for _, q := range status.BatchQueues {
			rows = append(rows, []string{q.Provider, q.Model, number(q.Waiting), until(status.At, q.NextTry), q.Setback})
		}
		p.say("")
		p.table(rows)
	}
}

func until(now, then time.Time) string {
	if !then.After(now) {
		return ""
	}
	return "in " + seconds(then.Sub(now).Seconds())
}
