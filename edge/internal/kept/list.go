package kept

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

// filter selects kept jobs. An empty field matches all.
type filter struct {
	status                              api.JobStatus
	tenant, feature, priority, provider string
	after, before                       time.Time
}

var filterNames = []string{"status", "tenant", "feature", "priority", "provider", "created_after", "created_before"}

func readFilter(c *web.Ctx, q *web.Query, who access.Caller) (filter, error) {
	who, err := who.Narrow(c.Query("tenant"))
	if err != nil {
		return filter{}, err
	}
	f := filter{
		status: api.JobStatus(c.Query("status")), tenant: who.Scope,
		feature: c.Query("feature"), priority: c.Query("priority"), provider: c.Query("provider"),
	}
	f.after, f.before = q.Period("created_after", "created_before")
	if f.status != "" && !slices.Contains(api.JobStatuses, f.status) {
		q.Refuse("status", "must be one of %q, not %.32q", api.JobStatuses, f.status)
	}
	return f, q.Err()
}

func (f filter) matchesLabel(job *subjects.Label) bool {
	return (f.feature == "" || f.feature == job.Feature) && (f.priority == "" || f.priority == job.Priority) &&
		(f.after.IsZero() || job.CreatedAt.After(f.after)) && (f.before.IsZero() || job.CreatedAt.Before(f.before))
}

func (f filter) matches(job entry) bool {
	return f.matchesLabel(job.label()) && (f.status == "" || f.status == job.status()) && (f.provider == "" || f.provider == job.view().Provider)
}

// search yields the jobs that match and come after a place, newest first. Jobs of a status that is final
// are found through their outcomes, so they come in the order of their ends.
func (h *Handlers) search(ctx context.Context, f filter, place uint64) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		pages := h.recordPages(ctx, f, place)
		if f.status.Ended() {
			pages = h.outcomePages(ctx, f, place)
		}
		for page, err := range pages {
			if err != nil {
				yield(entry{}, err)
				return
			}
			for _, job := range page {
				if f.matches(job) && !yield(job, nil) {
					return
				}
			}
		}
	}
}

func (h *Handlers) outcomePages(ctx context.Context, f filter, place uint64) iter.Seq2[[]entry, error] {
	return func(yield func([]entry, error) bool) {
		for outcomes, err := range h.Bus.NewestOutcomes(ctx, f.tenant, f.status, place) {
			page := make([]entry, len(outcomes))
			for i, outcome := range outcomes {
				page[i].outcome = outcome
			}
			if !yield(page, err) {
				return
			}
		}
	}
}

func (h *Handlers) recordPages(ctx context.Context, f filter, place uint64) iter.Seq2[[]entry, error] {
	return func(yield func([]entry, error) bool) {
		for records, err := range h.Bus.NewestRecords(ctx, f.tenant, place) {
			var page []entry
			if err == nil {
				page, err = h.entriesOf(ctx, slices.DeleteFunc(records, func(r *subjects.Record) bool { return !f.matchesLabel(&r.Label) }))
			}
			if !yield(page, err) {
				return
			}
		}
	}
}

func (h *Handlers) entriesOf(ctx context.Context, records []*subjects.Record) ([]entry, error) {
	states, err := h.Bus.StatesOf(ctx, records)
	if err != nil {
		return nil, err
	}
	outcomes, err := h.Bus.OutcomesOf(ctx, records)
	entries := make([]entry, len(records))
	for i, record := range records {
		entries[i] = entry{record: record, state: states[record.ID], outcome: outcomes[record.ID]}
	}
	return entries, err
}

func (h *Handlers) ListJobs(c *web.Ctx, who access.Caller) error {
	q := c.NewQuery()
	limit := q.Limit(100, 1000)
	f, err := readFilter(c, q, who)
	if err != nil {
		return err
	}
	place, err := h.placeAfter(c.Query("after"), f)
	if err != nil {
		return err
	}
	list := api.JobList{Data: []api.Job{}}
	for job, err := range h.search(c.WhileConnected(h.Stages.Grace), f, place) {
		if err != nil {
			return err
		}
		if len(list.Data) == limit {
			list.HasMore = true
			break
		}
		view := job.view()
		view.MissingInputs = nil // it would take a read for each job
		list.Data, list.LastID = append(list.Data, view), view.ID
	}
	return c.JSON(list)
}

// placeAfter is where a page that follows the job with that id starts.
func (h *Handlers) placeAfter(id string, f filter) (uint64, error) {
	if id == "" {
		return 0, nil
	}
	found, err := h.lookUp(id, f.tenant)
	switch {
	case err != nil && !errors.Is(err, errUnknownJob):
		return 0, err
	case f.status.Ended() && found.outcome != nil:
		return found.outcome.Seq, nil
	case !f.status.Ended() && found.record != nil:
		return found.record.Order, nil
	}
	return 0, web.ErrBadAfter
}
