package subjects

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// Lane is one tenant's jobs at one priority in one queue. As a filter, an empty field other than Branch matches all.
type Lane struct {
	Quota    string `json:"quota"`
	Priority string `json:"priority"`
	Tenant   string `json:"tenant"`
	// Branch is set for a lane beside the main one. A consumer cannot skip a job, so jobs that would hold up
	// the others move there. A worker of the first release does not see such a lane.
	Branch string `json:"branch,omitempty"`
}

// Endpoint returns the endpoint that the lane's jobs are for, or the account if they can be for several. It means
// nothing in a pool.
func (l Lane) Endpoint() Endpoint {
	provider, model, _ := strings.Cut(l.Quota, "/")
	switch {
	case l.Branch != "":
		return parseEndpoint(provider + "/" + l.Branch)
	case model == "*":
		return Endpoint{Provider: provider}
	default:
		return Endpoint{Provider: provider, Model: model}
	}
}

func (l Lane) subject() string {
	subject := queuePrefix + orAny(l.Quota) + "." + orAny(l.Priority) + "." + orAny(l.Tenant)
	if l.Branch != "" {
		subject += "." + escape(l.Branch)
	}
	return subject
}

func parseLane(tokens string) (Lane, bool) {
	quota, rest, _ := strings.Cut(tokens, ".")
	priority, rest, ok := strings.Cut(rest, ".")
	tenant, branch, _ := strings.Cut(rest, ".")
	lane := Lane{Quota: unescape(quota), Priority: unescape(priority), Tenant: unescape(tenant), Branch: unescape(branch)}
	return lane, ok && lane.subject() == queuePrefix+tokens
}

// Enqueue puts a job in the queue of its current target, and returns the message's sequence.
// Its body must have been through OffloadBody.
func (b *Bus) Enqueue(ctx context.Context, job *Job) (uint64, error) {
	header := nats.Header{jetstream.MsgIDHeader: {job.ID + "." + strconv.Itoa(job.Leg)}}
	seq, err := b.queue.Publish(ctx, job.Lane().subject(), format.Encode(job, job.Body), header)
	if err != nil {
		return 0, fmt.Errorf("queue %s: %w", job.ID, err)
	}
	return seq, nil
}

// HoldPlace queues a placeholder for a job that waits for its inputs, so that the job counts against the
// queue's bounds, and returns its sequence. A placeholder that a crash leaves behind expires when its job
// would have.
func (b *Bus) HoldPlace(ctx context.Context, job *Job) (uint64, error) {
	life := int(time.Until(job.ExpiresAt).Seconds()) + 1
	header := nats.Header{jetstream.MsgIDHeader: {job.ID}, jetstream.MsgTTLHeader: {strconv.Itoa(max(life, 1))}}
	return b.queue.Publish(ctx, placePrefix+escape(job.Tenant), format.Encode(&Label{ID: job.ID, Tenant: job.Tenant}, nil), header)
}

// Placeholders yields the id and tenant of each job that waits for its inputs. An empty tenant matches any.
func (b *Bus) Placeholders(ctx context.Context, tenant string) iter.Seq2[*Label, error] {
	return store.Decoded(b.queue.Forward(ctx, placePrefix+orAny(tenant), 0), func(msg store.Message) (*Label, error) {
		label := new(Label)
		_, err := format.Decode(msg.Data, label)
		return label, err
	})
}

// DequeueJob removes a job's queue message or placeholder, if that sequence still names one.
func (b *Bus) DequeueJob(ctx context.Context, id string, seq uint64) error {
	return b.queue.RemoveIf(ctx, seq, func(msg store.Message) bool { return jobOf(msg) == id })
}

// ReleasePlace removes a job's placeholder, if that sequence still names it.
func (b *Bus) ReleasePlace(ctx context.Context, id string, seq uint64) error {
	return b.queue.RemoveIf(ctx, seq, func(msg store.Message) bool {
		return jobOf(msg) == id && strings.Count(msg.Subject, ".") == strings.Count(placePrefix, ".")
	})
}

// jobOf returns the job id in a queue message, or nothing if it cannot be read.
func jobOf(msg store.Message) string {
	var label Label
	_, _ = format.Decode(msg.Data, &label)
	return label.ID
}

// Queued is a job as it stands in the queue.
type Queued struct {
	*Job
	Seq uint64
}

func readQueued(msg store.Message) (Queued, error) {
	job, err := decodeJob(msg.Data)
	return Queued{Job: job, Seq: msg.Seq}, err
}

// Peek reads a queue message without taking it.
func (b *Bus) Peek(ctx context.Context, seq uint64) (Queued, error) {
	msg, err := b.queue.At(ctx, seq)
	if err != nil {
		return Queued{}, err
	}
	return readQueued(msg)
}

// PeekJob is Peek for a sequence that was stored or remembered. It is ErrNotFound unless the message is that job's.
func (b *Bus) PeekJob(ctx context.Context, id string, seq uint64) (Queued, error) {
	msg, err := b.queue.At(ctx, seq)
	if err != nil {
		return Queued{}, err
	}
	queued, err := readQueued(msg)
	if errors.Is(err, ErrMalformed) || err == nil && queued.ID != id { // a placeholder is malformed as a job
		return Queued{}, ErrNotFound
	}
	return queued, err
}

// ScanQueue reads the queue messages after a sequence, in order, without taking them.
func (b *Bus) ScanQueue(ctx context.Context, filter Lane, after uint64) iter.Seq2[Queued, error] {
	return store.Decoded(b.queue.Forward(ctx, filter.subject(), after), readQueued)
}

// CountBehind counts the messages of a lane that come after a sequence.
func (b *Bus) CountBehind(ctx context.Context, lane Lane, seq uint64) (int, error) {
	return b.queue.CountAfter(ctx, lane.subject(), seq)
}

// Census counts the queue's messages: the jobs that wait, and those that a worker has taken.
type Census struct {
	Total int
	Lanes map[Lane]int
	// Batched has the lanes of the batch tier, which are not in Lanes.
	Batched map[Lane]int
	// Places counts, by tenant, the jobs that are not in Lanes: those, and the ones that wait for inputs.
	Places map[string]int
	// Now is the NATS server's clock, which is the same for every process.
	Now time.Time
}

// Census counts the queue.
func (b *Bus) Census(ctx context.Context) (Census, error) {
	state, err := b.queue.Info(ctx, queuePrefix+">")
	if err != nil {
		return Census{}, err
	}
	census := Census{Total: int(state.Messages), Lanes: make(map[Lane]int, len(state.Subjects)), Batched: map[Lane]int{}, Places: map[string]int{}, Now: state.Now}
	for subject, count := range state.Subjects {
		if lane, ok := parseLane(strings.TrimPrefix(subject, queuePrefix)); ok && lane.Batched() {
			census.Batched[lane] = int(count)
			census.Places[lane.Tenant] += int(count)
		} else if ok {
			census.Lanes[lane] = int(count)
		} else if tenant, ok := strings.CutPrefix(subject, placePrefix); ok {
			census.Places[unescape(tenant)] += int(count)
		}
	}
	return census, nil
}
