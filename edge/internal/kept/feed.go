package kept

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/waiters"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/subjects"
)

// feedPageBytes ends a page early when its answers are large.
const feedPageBytes = 8 << 20

// cursor is a place in the outcomes. Its times are Unix milliseconds.
type cursor struct {
	seq uint64
	// Every outcome after seq was stored at since or later. issued is when the cursor was given out.
	since, issued int64
}

const cursorFormat = "c1-%d-%d-%d"

// readBy is a time by which the outcome at seq was stored. In a cursor of the first release, since can be too early.
func (c cursor) readBy() time.Time { return time.UnixMilli(max(c.since, c.issued) + 1).Add(-1) }

func (c cursor) String() string { return fmt.Sprintf(cursorFormat, c.seq, c.since, c.issued) }

func parseCursor(text string) (cursor, error) {
	var c cursor
	if _, err := fmt.Sscanf(text, cursorFormat, &c.seq, &c.since, &c.issued); err != nil || c.String() != text {
		return c, errBadCursor
	}
	return c, nil
}

var errBadCursor = api.InvalidCursor.Refuse("after must be a cursor that this feed gave out as next").About("after")

func (h *Handlers) Feed(c *web.Ctx, who access.Caller) error {
	q := c.NewQuery()
	limit, timeout := q.Limit(100, 1000), q.Timeout()
	who, err := who.Narrow(c.Query("tenant"))
	if err := errors.Join(err, q.Err()); err != nil {
		return err
	}
	var at cursor
	if text := c.Query("after"); text != "" {
		at, err = parseCursor(text)
		if err == nil {
			err = h.checkCursor(c.Config, at)
		}
		if err != nil {
			return err
		}
	}
	page := api.Events{Data: []api.Job{}}
	poll := waiters.Poll{Topic: waiters.FeedTopic(who.Scope), Timeout: timeout, Tenant: who.Tenant}
	poll.Read = func(*waiters.Waiter) (bool, error) {
		err := h.readFeed(c, who.Scope, limit, &at, &page)
		return len(page.Data) > 0, err
	}
	err = h.Waiters.LongPoll(h.Stages.Accepting, c, poll)
	page.Next = at.String()
	return c.JSONOrError(page, err)
}

// checkCursor refuses a cursor if later outcomes may have been removed, since the reader would silently miss them.
func (h *Handlers) checkCursor(cfg *config.Config, at cursor) error {
	first, last, err := h.Bus.OutcomeRange(h.Stages.Running)
	oldest := time.Now().Add(-cfg.Jobs.Retention).UnixMilli()
	switch {
	case err != nil:
		return err
	case at.seq > last && at.issued < oldest: // a recent one has only lost its outcomes in a power cut
		return errBadCursor
	case at.issued < oldest || at.since < oldest && first > at.seq+1:
		return api.StaleCursor.Refuse("the cursor is past jobs.retention, so events may have been missed; start again without one").About("after")
	}
	return nil
}

// readFeed adds the next outcomes to the page. The cursor also moves past other tenants' outcomes,
// so that a quiet tenant's does not fall behind retention.
func (h *Handlers) readFeed(c *web.Ctx, tenant string, limit int, at *cursor, page *api.Events) error {
	asked := time.Now()
	place, err := h.Bus.ResumeOutcomes(h.Stages.Running, at.seq, at.readBy())
	if err != nil {
		return err
	}
	at.seq, at.issued = place.After, asked.UnixMilli()
	for size := 0; len(page.Data) < limit && size < feedPageBytes; {
		outcome, err := h.Bus.NextOutcome(h.Stages.Running, tenant, at.seq)
		if errors.Is(err, subjects.ErrNotFound) {
			at.seq, at.since = max(at.seq, place.Last), max(at.since, place.Now.UnixMilli())
			return nil
		} else if err != nil {
			return err
		}
		job, err := h.describe(c, entry{outcome: outcome})
		if errors.Is(err, memory.ErrFull) && len(page.Data) > 0 {
			return nil
		} else if err != nil {
			return err
		}
		page.Data = append(page.Data, job)
		if job.Response != nil {
			size += len(job.Response.Body)
		}
		at.seq, at.since = outcome.Seq, outcome.StoredAt.UnixMilli()
	}
	return nil
}
