package web

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
)

const (
	defaultWait = 25 * time.Second
	maxWait     = 300 * time.Second
	// MaxSeconds keeps a number of seconds far from overflow.
	MaxSeconds = 10 * 365 * 24 * 3600
)

// Query reads a request's parameters, and keeps the first mistake.
type Query struct {
	c   *Ctx
	err error
}

// NewQuery starts reading the request's parameters.
func (c *Ctx) NewQuery() *Query { return &Query{c: c} }

// Err is the first mistake, or nil.
func (q *Query) Err() error { return q.err }

// Refuse records a mistake in the named parameter.
func (q *Query) Refuse(name, format string, args ...any) {
	if q.err == nil {
		q.err = api.InvalidRequest.Refuse(name+" "+format, args...).About(name)
	}
}

// Only refuses unknown and empty parameters. A misspelt filter would otherwise widen a bulk change.
func (q *Query) Only(names ...string) {
	for name, value := range q.c.Queries() {
		if !slices.Contains(names, name) {
			q.Refuse("the parameter", "%.64q is unknown; the parameters are %q", name, names)
		} else if value == "" {
			q.Refuse(name, "cannot be empty")
		}
	}
}

// Seconds parses a number of seconds from a parameter or header.
func (q *Query) Seconds(name, text string) time.Duration {
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(seconds) || seconds < 0 {
		q.Refuse(name, "must be a number of seconds that is not negative, not %.32q", text)
		return 0
	}
	return time.Duration(min(seconds, MaxSeconds) * float64(time.Second))
}

// Timeout is how long a long-poll waits.
func (q *Query) Timeout() time.Duration {
	if text := q.c.Query("timeout"); text != "" {
		return min(q.Seconds("timeout", text), maxWait)
	}
	return defaultWait
}

// Limit is the size of a page. A larger one than most is lowered to it.
func (q *Query) Limit(usual, most int) int {
	text := q.c.Query("limit")
	if text == "" {
		return usual
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 {
		q.Refuse("limit", "must be a whole number from 1 to %d, not %.32q", most, text)
	}
	return min(limit, most)
}

// Status reads a job's status, which may be left out.
func (q *Query) Status() api.JobStatus {
	status := api.JobStatus(q.c.Query("status"))
	if status != "" && !slices.Contains(api.JobStatuses, status) {
		q.Refuse("status", "must be one of %q, not %.32q", api.JobStatuses, status)
	}
	return status
}

func (q *Query) time(name string) time.Time {
	text := q.c.Query(name)
	if text == "" {
		return time.Time{}
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC()
		}
	}
	q.Refuse(name, "must be a date like 2026-01-02 or a time like 2026-01-02T03:04:05Z, not %.40q", text)
	return time.Time{}
}

// Period reads a range of time whose ends may be left out.
func (q *Query) Period(fromName, toName string) (from, to time.Time) {
	from, to = q.time(fromName), q.time(toName)
	if !from.IsZero() && !to.IsZero() && to.Before(from) {
		q.Refuse(fromName, "is after %s", toName)
	}
	return from, to
}

// Flag reads true or false, which is the default.
func (q *Query) Flag(name string) bool {
	set, err := strconv.ParseBool(q.c.Query(name, "false"))
	if err != nil {
		q.Refuse(name, "must be true or false")
	}
	return set
}
