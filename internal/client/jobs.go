package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/sluice-llm/sluice/internal/api"
)

// maxPage is the longest page that is asked for.
const maxPage = 100

// JobFilter selects the jobs that match all of its fields. The edge validates their values.
type JobFilter struct {
	Status, Tenant, Feature, Priority, Provider string
	CreatedAfter, CreatedBefore                 string
}

func (f JobFilter) query() url.Values {
	return query(map[string]string{
		"status": f.Status, "tenant": f.Tenant, "feature": f.Feature, "priority": f.Priority,
		"provider": f.Provider, "created_after": f.CreatedAfter, "created_before": f.CreatedBefore,
	})
}

// Jobs lists up to limit jobs, newest first, from as many pages as that takes. Zero lists them all.
func (c *Client) Jobs(ctx context.Context, filter JobFilter, after string, limit int) (api.JobList, error) {
	list, err := listPages[api.Job](ctx, c, "/v1/jobs", filter, after, limit)
	return api.JobList(list), err
}

// page is a part of a list of jobs or of calls.
type page[T any] struct {
	Data    []T    `json:"data"`
	HasMore bool   `json:"has_more"`
	LastID  string `json:"last_id,omitempty"`
}

func listPages[T any](ctx context.Context, c *Client, path string, filter JobFilter, after string, limit int) (page[T], error) {
	list := page[T]{Data: []T{}, HasMore: true, LastID: after}
	for list.HasMore && (limit == 0 || len(list.Data) < limit) {
		size := maxPage
		if limit > 0 {
			size = min(size, limit-len(list.Data))
		}
		q := filter.query()
		q.Set("limit", strconv.Itoa(size))
		if list.LastID != "" {
			q.Set("after", list.LastID)
		}
		next, err := call[page[T]](ctx, c, request{method: http.MethodGet, path: path, query: q})
		if err != nil {
			return page[T]{}, err
		}
		list = page[T]{Data: append(list.Data, next.Data...), HasMore: next.HasMore, LastID: next.LastID}
	}
	return list, nil
}

func jobPath(id string) string { return "/v1/jobs/" + url.PathEscape(id) }

// Job reads one job.
func (c *Client) Job(ctx context.Context, id string) (api.Job, error) {
	return call[api.Job](ctx, c, request{method: http.MethodGet, path: jobPath(id)})
}

// Result writes the provider's answer to w. A job that has none, or none yet, is an error.
func (c *Client) Result(ctx context.Context, id string, w io.Writer) error {
	reply, err := c.send(ctx, request{method: http.MethodGet, path: jobPath(id) + "/result"})
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusAccepted {
		return fmt.Errorf("job %s has not ended yet", id)
	}
	_, err = io.Copy(w, reply.Body)
	return err
}

// Poll waits once for a job to reach a topic, for as long as the edge holds a long-poll.
func (c *Client) Poll(ctx context.Context, id, topic string) (reached bool, err error) {
	signal, err := call[*api.Signal](ctx, c, request{
		method: http.MethodGet, path: jobPath(id) + "/wait", query: url.Values{"topic": {topic}},
	})
	return signal != nil, err
}

// Action is something that can be done to one job, or to all that match a filter.
type Action string

const (
	Cancel Action = "cancel"
	Retry  Action = "retry"
)

// Act cancels or retries one job. It returns the cancelled job, or the new job that the retry made.
func (c *Client) Act(ctx context.Context, action Action, id string) (api.Job, error) {
	return call[api.Job](ctx, c, request{method: http.MethodPost, path: jobPath(id) + "/" + string(action)})
}

// ActOnAll cancels or retries all jobs that match, and returns their count. A dry run only counts.
func (c *Client) ActOnAll(ctx context.Context, action Action, filter JobFilter, dryRun bool) (api.Matched, error) {
	q := filter.query()
	if dryRun {
		q.Set("dry_run", "true")
	}
	return call[api.Matched](ctx, c, request{method: http.MethodPost, path: "/v1/jobs/" + string(action), query: q})
}

// Erase removes a job's prompt and answer, and returns the edge's reply.
func (c *Client) Erase(ctx context.Context, id string) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, request{method: http.MethodDelete, path: jobPath(id)})
}
