package persistence

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natstest"
	"github.com/sluice-llm/sluice/subjects"
)

func listCalls(t testing.TB, l *Ledger, q api.CallQuery) *api.CallList {
	t.Helper()
	list, err := l.Calls(t.Context(), q)
	check(t, err)
	return list
}

func readCall(t testing.TB, l *Ledger, id, tenant string) *api.Call {
	t.Helper()
	call, err := l.Call(t.Context(), id, tenant)
	check(t, err)
	return call
}

// allPages returns the ids of a whole list, and how many pages it took.
func allPages(t testing.TB, l *Ledger, q api.CallQuery) (ids []string, pages int) {
	for more := true; more; pages++ {
		list := listCalls(t, l, q)
		for _, call := range list.Data {
			ids = append(ids, call.ID)
		}
		q.After, more = list.LastID, list.HasMore
	}
	return ids, pages
}

func lateCharge(job subjects.UsageEvent, step int) subjects.UsageEvent {
	job.Late, job.Steps, job.Provider, job.Tier, job.SavedUSD = &subjects.LateCharge{Step: step}, nil, "batcher", "batch", 0.001
	return job
}

func TestCallRecords(t *testing.T) {
	onBothDatabases(t, map[string]func(*testing.T, database){
		"a record has its steps and all its charges, each once": func(t *testing.T, d database) {
			l, job := d.migrated(t), events("acme", 1)[0]
			broke := subjects.Consumption{InputTokens: 10, OutputTokens: 2000, CostUSD: new(0.25)}
			job.At, job.TookMS = newYear.Add(1500*time.Microsecond), 1000
			job.Steps = job.Steps.With(subjects.Step{Provider: "east", Model: "m", RequestID: "'\x00\\", Usage: &broke}).
				With(subjects.Step{Provider: "main", Model: "m", StatusCode: 200, Dropped: "seed,store", WaitMS: 3, DurationMS: 4})
			insert(t, l, lateCharge(job, 0), lateCharge(job, 0))
			equal(t, "the record of a job that has only a charge", readCall(t, l, job.JobID, ""), nil)
			insert(t, l, job, job, lateCharge(job, 0), lateCharge(job, 1))
			insert(t, l, job, lateCharge(job, 1))

			call, late := readCall(t, l, job.JobID, "acme"), api.CallStep{Provider: "batcher", Model: "m", Late: true, CostUSD: new(0.001)}
			equal(t, "the steps", call.Steps, []api.CallStep{
				{Provider: "east", Model: "m", RequestID: "'\x00\\", InputTokens: 10, OutputTokens: 2000, CostUSD: new(0.25)},
				{Provider: "main", Model: "m", StatusCode: 200, Dropped: []string{"seed", "store"}, WaitMS: 3, DurationMS: 4}, late, late,
			})
			equal(t, "the cost and savings", []float64{*call.CostUSD, call.SavedUSD}, []float64{0.253, 0.002})
			equal(t, "its admission", call.CreatedAt, newYear.Add(-999*time.Millisecond))
			equal(t, "another tenant's view", readCall(t, l, job.JobID, "other"), nil)
			equal(t, "the report", report(t, l, api.UsageQuery{GroupBy: []string{"provider", "tier"}}), []api.UsageRow{
				{Provider: new("batcher"), Tier: new("batch"), CostUSD: 0.002, SavedUSD: 0.002},
				{Provider: new("east"), Tier: new("standard"), CostUSD: 0.25},
				{Provider: new("main"), Tier: new("standard"), Requests: 1, Attempts: 1, InputTokens: 10, OutputTokens: 5, CostUSD: 0.001},
			})
		},

		"pages have each record that matches once, newest first": func(t *testing.T, d database) {
			l, rng := d.migrated(t), rand.New(rand.NewPCG(7, 8))
			all := make([]subjects.UsageEvent, 200)
			for i := range all {
				all[i] = randomEvent(rng)
				all[i].Pool, all[i].TookMS = pick(rng, "", "@fleet"), pick[int64](rng, 0, 1, 3_600_000)
			}
			insert(t, l, all...)
			slices.SortFunc(all, func(a, b subjects.UsageEvent) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(b.JobID, a.JobID)) })
			for range 60 {
				q := api.CallQuery{
					Tenant: pick(rng, "", "acme"), Status: pick(rng, "", "", api.Failed, api.Queued), Feature: pick(rng, "", "", "search"),
					Priority: pick(rng, "", "", "low"), Provider: pick(rng, "", "", "main", "@fleet"), Limit: 3 + rng.IntN(30),
					CreatedAfter: pick(rng, time.Time{}, nearABoundary(rng)), CreatedBefore: pick(rng, time.Time{}, nearABoundary(rng)),
				}
				is := func(wanted string, values ...string) bool { return wanted == "" || slices.Contains(values, wanted) }
				var want []string
				for _, e := range all {
					created := e.At.Truncate(time.Millisecond).Add(-time.Duration(e.TookMS) * time.Millisecond)
					if is(q.Tenant, e.Tenant) && is(string(q.Status), e.Status) && is(q.Feature, e.Feature) && is(q.Priority, e.Priority) &&
						is(q.Provider, e.Provider, e.Pool) && created.After(q.CreatedAfter) && (q.CreatedBefore.IsZero() || created.Before(q.CreatedBefore)) {
						want = append(want, e.JobID)
					}
				}
				got, _ := allPages(t, l, q)
				equal(t, asJSON(q), got, want)
			}
			equal(t, "the page after another tenant's record", listCalls(t, l, api.CallQuery{Tenant: "nobody", After: all[0].JobID, Limit: 1}), nil)
		},

		"a long search goes on in the next page": func(t *testing.T, d database) {
			l, rare := d.migrated(t), events("rare", 3)
			fillRecords(t, d, l, maxSearched+100)
			for i, at := range []time.Time{newYear.Add(maxSearched * recordEvery), newYear.Add(100 * recordEvery), newYear} { // the first page stops at the second
				rare[i].At, rare[i].Status = at, "failed"
			}
			insert(t, l, rare...)
			ids, pages := allPages(t, l, api.CallQuery{Status: api.Failed, Limit: 10})
			equal(t, "the records", ids, []string{"job_rare_0", "job_rare_1", "job_rare_2"})
			equal(t, "the pages", pages, 2)
		},

		"a ledger of the first release is reported on, and then extended": func(t *testing.T, d database) {
			l := d.open(t)
			check(t, l.engine.create())
			check(t, l.applyMigrations(t.Context()))
			execute(t, l, "INSERT INTO usage_jobs VALUES ('job_old', 5, 'acme', '', '/a', 'main', 'm', 'low', 'succeeded', '', 1, 2, 3, 0, 0, 0, 0, 1000, 0, 0)")
			q := api.UsageQuery{GroupBy: []string{"tier"}, From: time.Unix(0, 1)}
			want := []api.UsageRow{{Tier: new("standard"), Requests: 1, Attempts: 1, InputTokens: 2, OutputTokens: 3, CostUSD: 1e-6}}
			equal(t, "the report before", report(t, l, q), want)
			if _, err := l.Call(t.Context(), "job_old", ""); !errors.Is(err, errNoRecords) {
				t.Errorf("the record is refused with %v", err)
			}
			check(t, l.migrate(t.Context()))
			execute(t, l, "INSERT INTO sluice_additions VALUES ('9999')")
			check(t, l.migrate(t.Context()))
			equal(t, "the report after", report(t, l, q), want)
			equal(t, "the record's steps", readCall(t, l, "job_old", "acme").Steps, []api.CallStep{})
		},
	})
}

func TestRetention(t *testing.T) {
	const keep = 48 * time.Hour
	onBothDatabases(t, map[string]func(*testing.T, database){
		"old records go, and their totals stay": func(t *testing.T, d database) {
			l, bus, old := d.migrated(t), natstest.Bus(t), events("old", deletedAtOnce+10)
			longAgo := time.Now().Add(-2 * keep).Truncate(time.Hour).Add(30 * time.Minute)
			for i := range old {
				old[i].At = longAgo.Add(time.Duration(i))
			}
			recent := events("recent", 3)
			recent[0].At = time.Now().Add(time.Minute - keep)
			insert(t, l, append(old, lateCharge(old[0], 0), recent[0])...)

			unset := startRecorder(t, bus, l)
			bookEach(t, bus, recent[1:2])
			drained(t, bus)
			unset.stop()
			equal(t, "the records deleted with no setting", unset.metric("deleted_total"), 0)
			byTier := api.UsageQuery{GroupBy: []string{"tier", "provider"}, To: time.Now().Add(-time.Hour)}
			before := report(t, l, byTier)

			r := startRecorder(t, bus, l, func(r *Recorder) { r.SetRetention(func() time.Duration { return keep }) })
			bookEach(t, bus, recent[2:])
			eventually(t, "the old charge is deleted", func() bool {
				charges, err := l.reader.NewSelect().Table(chargesTable).Count(t.Context())
				return err == nil && charges == 0 && r.metric("deleted_total") == float64(len(old))
			})
			ids, _ := allPages(t, l, api.CallQuery{Limit: 10})
			equal(t, "the records left", len(ids), len(recent))

			equal(t, "the events refused that came again", len(insert(t, l, old[0], lateCharge(old[0], 0)).refused), 2)
			equal(t, "the report", report(t, l, byTier), before)
			equal(t, "the requests", total(t, l).Requests, int64(len(old)+len(recent)))
			cut := longAgo.Add(time.Second)
			equal(t, "the requests before a time within the old hour", report(t, l, api.UsageQuery{To: cut})[0].Requests, 0)
			equal(t, "the requests from then on", report(t, l, api.UsageQuery{From: cut})[0], total(t, l))
		},
	})
}
