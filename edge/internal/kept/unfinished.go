package kept

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

// maxFromQueue is the most waiting or queued jobs, by weight, that a search looks up one by one.
const maxFromQueue = 1000

var errTooMany = errors.New("too many jobs to look up one by one")

// searchQueue returns all the unfinished jobs that match and come after a place, newest first. Its cost grows with the
// jobs of that status, and not with those that are stored.
func (h *Handlers) searchQueue(ctx context.Context, f filter, place uint64) ([]entry, error) {
	list := h.queuedJobs
	switch f.status {
	case api.Running:
		list = h.takenJobs
	case api.Waiting:
		list = h.waitingJobs
	}
	labels, err := list(ctx, f)
	if err == nil && f.status != api.Waiting {
		var batched []*subjects.Label
		batched, err = h.jobsInLanes(ctx, f, func(census subjects.Census) map[subjects.Lane]int { return census.Batched })
		labels = append(labels, batched...)
	}
	if err != nil {
		return nil, err
	}
	records, err := readEach(ctx, labels, func(ctx context.Context, job *subjects.Label) (*subjects.Record, error) {
		record, err := h.Bus.Record(ctx, job.ID, job.Tenant)
		if err != nil || record.Order >= place {
			return nil, err
		}
		record.Body = nil // thousands of prompts would fill memory
		return record, nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(records, func(a, b *subjects.Record) int { return cmp.Compare(b.Order, a.Order) })
	records = slices.CompactFunc(records, func(a, b *subjects.Record) bool { return a.ID == b.ID }) // a job that moves has two messages
	var found []entry
	for some := range slices.Chunk(records, maxFromQueue) {
		entries, err := h.entriesOf(ctx, f, some)
		if err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(entries, func(job entry) bool { return !f.matches(job) })...)
	}
	return found, nil
}

func (f filter) matchesLane(lane subjects.Lane) bool {
	return (f.tenant == "" || f.tenant == lane.Tenant) && (f.priority == "" || f.priority == lane.Priority)
}

// keptLabel returns a copy of the message's label if it is a kept job's that matches, or else nil.
func (f filter) keptLabel(queued subjects.Queued) *subjects.Label {
	if queued.Held() || !f.matchesLabel(&queued.Label) {
		return nil
	}
	return new(queued.Label)
}

// takenJobs lists the jobs whose messages live workers have taken.
func (h *Handlers) takenJobs(ctx context.Context, f filter) ([]*subjects.Label, error) {
	var taken []uint64
	for _, worker := range h.Roster.Poll(ctx) {
		for _, use := range worker.Lanes {
			if f.matchesLane(use.Lane) {
				taken = append(taken, use.Taken...)
			}
		}
	}
	labels, err := readEach(ctx, taken, func(ctx context.Context, seq uint64) (*subjects.Label, error) {
		queued, err := h.Bus.Peek(ctx, seq)
		if err != nil {
			return nil, err
		}
		return f.keptLabel(queued), nil
	})
	// A sequence from before a power cut can name another tenant's message.
	return slices.DeleteFunc(labels, func(job *subjects.Label) bool { return f.tenant != "" && job.Tenant != f.tenant }), err
}

func (h *Handlers) queuedJobs(ctx context.Context, f filter) ([]*subjects.Label, error) {
	return h.jobsInLanes(ctx, f, func(census subjects.Census) map[subjects.Lane]int { return census.Lanes })
}

func (h *Handlers) jobsInLanes(ctx context.Context, f filter, among func(subjects.Census) map[subjects.Lane]int) (labels []*subjects.Label, err error) {
	census, err := h.Bus.Census(ctx)
	if err != nil {
		return nil, err
	}
	var lanes []subjects.Lane
	weight := 0
	for lane, count := range among(census) {
		if f.matchesLane(lane) {
			lanes, weight = append(lanes, lane), weight+count
		}
	}
	for _, lane := range lanes {
		for queued, err := range h.Bus.ScanQueue(ctx, lane, 0) {
			if err != nil {
				return nil, err
			}
			weight += len(queued.Body) / weightBytes
			if weight > maxFromQueue {
				return nil, errTooMany
			}
			if label := f.keptLabel(queued); label != nil {
				labels = append(labels, label)
			}
		}
	}
	return labels, nil
}

func (h *Handlers) waitingJobs(ctx context.Context, f filter) (labels []*subjects.Label, err error) {
	for label, err := range h.Bus.Placeholders(ctx, f.tenant) {
		if err != nil {
			return nil, err
		} else if len(labels) == maxFromQueue {
			return nil, errTooMany
		}
		labels = append(labels, label)
	}
	return labels, nil
}

// readEach reads a value for each key, a few at once. It leaves out those that are nil, gone or unreadable.
func readEach[K, V any](ctx context.Context, keys []K, read func(context.Context, K) (*V, error)) ([]*V, error) {
	values := make([]*V, len(keys))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, key := range keys {
		group.Go(func() (err error) {
			values[i], err = read(ctx, key)
			if errors.Is(err, subjects.ErrNotFound) || errors.Is(err, subjects.ErrMalformed) || errors.Is(err, subjects.ErrNewerFormat) {
				return nil
			}
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(values, func(value *V) bool { return value == nil }), err
}
