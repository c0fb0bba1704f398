package kept

import (
	"errors"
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
		status: q.Status(), tenant: who.Scope,
		feature: c.Query("feature"), priority: c.Query("priority"), provider: c.Query("provider"),
	}
	f.after, f.before = q.Period("created_after", "created_before")
	return f, q.Err()
}

func (f filter) matchesLabel(job *subjects.Label) bool {
	return (f.feature == "" || f.feature == job.Feature) && (f.priority == "" || f.priority == job.Priority) &&
		(f.after.IsZero() || job.CreatedAt.After(f.after)) && (f.before.IsZero() || job.CreatedAt.Before(f.before))
}

func (f filter) matches(job entry) bool {
	return f.matchesLabel(job.label()) && (f.status == "" || f.status == job.status()) && f.matchesProvider(job)
}

// matchesProvider finds a pool's job by its pool, and also by its member once it has one.
func (f filter) matchesProvider(job entry) bool {
	switch {
	case f.provider == "" || f.provider == job.view().Provider:
		return true
	case job.outcome != nil:
		return f.provider == job.outcome.Pool
	default:
		return f.provider == job.current().Pool()
	}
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
		if errors.Is(err, errPassedMany) { // the next page goes on from this job, although it is not in the list
			list.HasMore, list.LastID = true, job.label().ID
			break
		} else if err != nil {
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
	err = h.linkRetries(h.Stages.Running, list.Data)
	return c.JSONOrError(list, err)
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
