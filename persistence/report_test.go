package persistence

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

var newYear = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// nearABoundary favours the instants at which an hour, a day, a month or a year turns.
func nearABoundary(rng *rand.Rand) time.Time {
	hours := pick(rng, 0, 24, -24, rng.IntN(120)-60)
	offset := pick(rng, 0, 1, -1, time.Duration(rng.Int64N(hour)))
	return newYear.Add(time.Duration(hours)*time.Hour + offset).In(time.FixedZone("", 5*3600+1800))
}

func randomJobID(rng *rand.Rand) string {
	return fmt.Sprintf("job_%016x%08x", rng.Uint64(), rng.Uint32())
}

func randomEvent(rng *rand.Rand) subjects.UsageEvent {
	return subjects.UsageEvent{
		JobID: randomJobID(rng), At: nearABoundary(rng),
		Tenant: pick(rng, "acme", "Zed", "é"), Feature: pick(rng, "", "search"), Endpoint: pick(rng, "/a", "/b"),
		Provider: pick(rng, "main", "backup"), Model: pick(rng, "m", "n"), Priority: pick(rng, "low", "high"),
		Status: pick(rng, "succeeded", "failed"), Attempts: rng.IntN(4), RequestChars: rng.Int64N(999),
		Consumption: subjects.Consumption{
			InputTokens: rng.Int64N(3), OutputTokens: rng.Int64N(2), CacheReadTokens: rng.Int64N(9), CacheWriteTokens: rng.Int64N(7),
			ResponseChars: rng.Int64N(999), Estimated: rng.IntN(4) == 0, CostUSD: pick(rng, nil, new(0.0), new(0.1)),
			Tier: pick(rng, "", "", "flex", "batch"), SavedUSD: pick(rng, 0, 0.1),
		},
	}
}

// withCharges gives some events an earlier call that was billed, and turns others into late charges.
func withCharges(rng *rand.Rand, e subjects.UsageEvent) subjects.UsageEvent {
	switch rng.IntN(8) {
	case 0:
		e.Late, e.CostUSD = &subjects.LateCharge{Step: rng.IntN(2)}, new(0.1)
	case 1:
		used := subjects.Consumption{InputTokens: 5, CostUSD: new(0.1), Tier: pick(rng, "", "flex")}
		e.Steps = e.Steps.With(subjects.Step{Provider: pick(rng, "main", "earlier"), Model: "m", Usage: &used})
	}
	return e
}

// chargesApart returns the events with each earlier call's charge as a late one.
func chargesApart(events []subjects.UsageEvent) []subjects.UsageEvent {
	all := slices.Clone(events)
	for _, e := range events {
		if e.Steps != nil {
			c := e.Steps.Charges[0]
			e.Late, e.Provider, e.Model, e.Consumption = &subjects.LateCharge{}, c.Provider, c.Model, subjects.Consumption{Tier: c.Tier, CostUSD: &c.CostUSD}
			all = append(all, e)
		}
	}
	return all
}

// addUp is the report as a plain loop over the events gives it.
func addUp(t *testing.T, events []subjects.UsageEvent, q api.UsageQuery) []api.UsageRow {
	rows, dimes, savedDimes := map[string]*api.UsageRow{}, map[string]int{}, map[string]int{}
	if len(q.GroupBy) == 0 {
		rows[""] = &api.UsageRow{}
	}
	for _, e := range chargesApart(events) {
		if e.At.Before(q.From) || !q.To.IsZero() && !e.At.Before(q.To) || q.Tenant != "" && q.Tenant != e.Tenant {
			continue
		}
		at := e.At.UTC()
		values := map[string]string{
			"tenant": e.Tenant, "feature": e.Feature, "endpoint": e.Endpoint, "provider": e.Provider, "model": e.Model,
			"priority": e.Priority, "status": e.Status, "tier": cmp.Or(e.Tier, "standard"),
			"month": at.Format("2006-01"), "day": at.Format("2006-01-02"), "hour": at.Format("2006-01-02T15:00:00Z"),
		}
		maps.DeleteFunc(values, func(group, _ string) bool { return !slices.Contains(q.GroupBy, group) })
		key := ""
		for _, group := range q.GroupBy {
			key += values[group] + "\x00"
		}
		if rows[key] == nil {
			rows[key] = &api.UsageRow{}
			check(t, json.Unmarshal([]byte(asJSON(values)), rows[key]))
		}
		row := rows[key]
		if e.CostUSD != nil && *e.CostUSD > 0 {
			dimes[key]++
			row.CostUSD = float64(dimes[key]) / 10
		}
		if e.SavedUSD > 0 {
			savedDimes[key]++
			row.SavedUSD = float64(savedDimes[key]) / 10
		}
		if e.Late != nil {
			continue
		}
		row.Requests++
		row.Attempts += int64(e.Attempts)
		row.InputTokens += e.InputTokens
		row.OutputTokens += e.OutputTokens
		row.CacheReadTokens += e.CacheReadTokens
		row.CacheWriteTokens += e.CacheWriteTokens
		row.RequestChars += e.RequestChars
		row.ResponseChars += e.ResponseChars
		if e.Estimated {
			row.EstimatedRequests++
		}
		if e.CostUSD == nil && e.InputTokens+e.OutputTokens > 0 {
			row.UnpricedRequests++
		}
	}
	sorted := []api.UsageRow{}
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		sorted = append(sorted, *rows[key])
	}
	return sorted
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func TestReport(t *testing.T) {
	onBothDatabases(t, map[string]func(*testing.T, database){
		"equals a sum over the events for any range and groups": func(t *testing.T, d database) {
			l, rng := d.migrated(t), rand.New(rand.NewPCG(1, 2))
			var all []subjects.UsageEvent
			for range 8 {
				for range 100 {
					all = append(all, withCharges(rng, randomEvent(rng)))
				}
				insert(t, l, all[max(len(all)-130, 0):]...)
			}
			for range 200 {
				q := api.UsageQuery{
					From:   pick(rng, time.Time{}, nearABoundary(rng), nearABoundary(rng).Add(-24*time.Hour)),
					To:     pick(rng, time.Time{}, newYear.AddDate(7000, 0, 0), nearABoundary(rng), nearABoundary(rng)),
					Tenant: pick(rng, "", "", "", "acme", "nobody"),
				}
				for range rng.IntN(4) {
					q.GroupBy = append(q.GroupBy, pick(rng, api.UsageGroups...))
				}
				if got, want := asJSON(report(t, l, q)), asJSON(addUp(t, all, q)); got != want {
					t.Fatalf("%+v\n got %s\nwant %s", q, got, want)
				}
			}
		},

		"refuses an unknown group": func(t *testing.T, d database) {
			_, err := d.migrated(t).Report(t.Context(), api.UsageQuery{GroupBy: []string{"job_id"}})
			if err == nil || !strings.Contains(err.Error(), `unknown group "job_id"`) {
				t.Errorf("got %v", err)
			}
		},

		"refuses too many rows": func(t *testing.T, d database) {
			l := d.migrated(t)
			execute(t, l, fmt.Sprintf(`
				WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
				INSERT INTO usage_tenant_days SELECT 0, CAST(i AS TEXT), 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 FROM n`, maxReportRows))
			if _, err := l.Report(t.Context(), api.UsageQuery{GroupBy: []string{"tenant"}}); !errors.Is(err, ErrTooManyRows) {
				t.Errorf("got %v", err)
			}
		},
	})
}

func TestSingleJobsAreReadOnlyForPartsOfHours(t *testing.T) {
	at := func(d time.Duration) int64 { return newYear.Add(d).UnixNano() }
	q := api.UsageQuery{GroupBy: []string{"tenant", "day"}, From: newYear.Add(-90 * time.Minute), To: newYear.Add(720*time.Hour + time.Second)}
	equal(t, "the spans", spansOf(q), []span{
		{"usage_jobs", at(-90 * time.Minute), at(-time.Hour)},
		{"usage_hours", at(-time.Hour), at(0)},
		{"usage_tenant_days", at(0), at(720 * time.Hour)},
		{"usage_jobs", at(720 * time.Hour), at(720*time.Hour + time.Second)},
	})
}
