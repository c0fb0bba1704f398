package edge

import (
	"errors"
	"fmt"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

// feedPageBytes ends a page early when its answers are large.
const feedPageBytes = 8 << 20

// cursor is a place in the outcomes. Its times are Unix milliseconds.
type cursor struct {
	seq uint64
	// since is a time that no later outcome was stored before, and issued when the cursor was given out.
	since, issued int64
}

const cursorFormat = "c1-%d-%d-%d"

func (c cursor) String() string { return fmt.Sprintf(cursorFormat, c.seq, c.since, c.issued) }

func parseCursor(text string) (cursor, error) {
	var c cursor
	if _, err := fmt.Sscanf(text, cursorFormat, &c.seq, &c.since, &c.issued); err != nil || c.String() != text {
		return c, errBadCursor
	}
	return c, nil
}

var errBadCursor = api.InvalidCursor.Refuse("after must be a cursor that this feed gave out as next").About("after")

func (e *Edge) feed(c *fiber.Ctx, who caller) error {
	q := query{c: c}
	limit, timeout := q.limit(100, 1000), q.timeout()
	who, err := who.narrow(c.Query("tenant"))
	if err = errors.Join(err, q.err); err != nil {
		return err
	}
	var at cursor
	if text := c.Query("after"); text != "" {
		if at, err = parseCursor(text); err == nil {
			err = e.checkCursor(at)
		}
		if err != nil {
			return err
		}
	}
	page := api.Events{Data: []api.Job{}}
	err = e.longPoll(c, feedTopic(who.scope), timeout, func(*waiter) (bool, error) {
		err := e.readFeed(who.scope, limit, &at, &page)
		return len(page.Data) > 0, err
	})
	if err != nil {
		return err
	}
	at.issued = time.Now().UnixMilli()
	page.Next = at.String()
	return c.JSON(page)
}

// checkCursor refuses one after which outcomes may have been removed, since the reader would miss them unawares.
func (e *Edge) checkCursor(at cursor) error {
	first, last, err := e.Bus.OutcomeRange(e.living)
	oldest := time.Now().Add(-e.Settings.Current().Jobs.Retention).UnixMilli()
	switch {
	case err != nil:
		return err
	case at.seq > last:
		return errBadCursor
	case at.issued < oldest || at.since < oldest && first > at.seq+1:
		return api.StaleCursor.Refuse("the cursor is past jobs.retention, so events may have been missed; start again without one").About("after")
	}
	return nil
}

// readFeed adds the next outcomes to the page. The cursor also moves past other tenants' outcomes,
// so that a quiet tenant's does not fall behind retention.
func (e *Edge) readFeed(tenant string, limit int, at *cursor, page *api.Events) error {
	asked := time.Now()
	_, last, err := e.Bus.OutcomeRange(e.living)
	for size := 0; err == nil && len(page.Data) < limit && size < feedPageBytes; {
		var outcome *subjects.Outcome
		if outcome, err = e.Bus.NextOutcome(e.living, tenant, at.seq); errors.Is(err, subjects.ErrNotFound) {
			at.seq, at.since = max(at.seq, last), asked.UnixMilli()
			return nil
		} else if err != nil {
			return err
		}
		job, err := e.describe(entry{outcome: outcome})
		if err != nil {
			return err
		}
		if page.Data = append(page.Data, job); job.Response != nil {
			size += len(job.Response.Body)
		}
		at.seq, at.since = outcome.Seq, outcome.StoredAt.UnixMilli()
	}
	return err
}
