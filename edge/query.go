package edge

import (
	"math"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
)

const (
	defaultWait = 25 * time.Second
	maxWait     = 300 * time.Second
	// maxSeconds keeps a number of seconds far from overflow.
	maxSeconds = 10 * 365 * 24 * 3600
)

// query reads a request's parameters, and keeps the first mistake.
type query struct {
	c   *fiber.Ctx
	err error
}

func (q *query) refuse(name, format string, args ...any) {
	if q.err == nil {
		q.err = api.InvalidRequest.Refuse(name+" "+format, args...).About(name)
	}
}

// only refuses other parameters than these, and empty ones, where a lost filter would widen a change.
func (q *query) only(names ...string) {
	for name, value := range q.c.Queries() {
		if !slices.Contains(names, name) {
			q.refuse("the parameter", "%.64q is unknown; the parameters are %q", name, names)
		} else if value == "" {
			q.refuse(name, "cannot be empty")
		}
	}
}

func (q *query) seconds(name, text string) time.Duration {
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(seconds) || seconds < 0 {
		q.refuse(name, "must be a number of seconds that is not negative, not %.32q", text)
		return 0
	}
	return time.Duration(min(seconds, maxSeconds) * float64(time.Second))
}

// timeout is how long a long-poll waits.
func (q *query) timeout() time.Duration {
	if text := q.c.Query("timeout"); text != "" {
		return min(q.seconds("timeout", text), maxWait)
	}
	return defaultWait
}

// limit is the size of a page. One above the most is cut to that.
func (q *query) limit(usual, most int) int {
	text := q.c.Query("limit")
	if text == "" {
		return usual
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 {
		q.refuse("limit", "must be a whole number from 1 to %d, not %.32q", most, text)
	}
	return min(limit, most)
}

func (q *query) time(name string) time.Time {
	text := q.c.Query(name)
	if text == "" {
		return time.Time{}
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC()
		}
	}
	q.refuse(name, "must be a date like 2026-01-02 or a time like 2026-01-02T03:04:05Z, not %.40q", text)
	return time.Time{}
}

// period reads a range of time whose ends may be left out.
func (q *query) period(fromName, toName string) (from, to time.Time) {
	if from, to = q.time(fromName), q.time(toName); !from.IsZero() && !to.IsZero() && to.Before(from) {
		q.refuse(fromName, "is after %s", toName)
	}
	return from, to
}

func (q *query) flag(name string) bool {
	set, err := strconv.ParseBool(q.c.Query(name, "false"))
	if err != nil {
		q.refuse(name, "must be true or false")
	}
	return set
}

// segment is a part of the path as its sender meant it.
func segment(c *fiber.Ctx, name string) string {
	text, err := url.PathUnescape(c.Params(name))
	if err != nil {
		return c.Params(name)
	}
	return text
}
