package subjects

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects/internal/consumer"
	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// Ending is how a job ended.
type Ending struct {
	Status   api.JobStatus `json:"status"`
	EndedAt  time.Time     `json:"ended_at"`
	Provider string        `json:"provider"`
	Model    string        `json:"model"`
	Attempts int           `json:"attempts"`
	// Pool is set if the job ended in one. It has its "@".
	Pool string `json:"pool,omitempty"`
	// RemoteBatch is the provider's id of the batch whose line the job ended with.
	RemoteBatch string `json:"remote_batch,omitempty"`
	// QueueMS is the time from admission to the start of the last call.
	QueueMS int64 `json:"queue_ms"`
	// Error is in Sluice's own words, so it never quotes a prompt.
	Error *api.JobError `json:"error,omitempty"`
	// Response is nil if the provider gave none that is fit to pass on.
	Response *Response `json:"response,omitempty"`
	// ProviderStatus is the HTTP status of a provider's refusal whose body could not be passed on.
	ProviderStatus int         `json:"provider_status,omitempty"`
	Usage          Consumption `json:"usage"`
	// Steps ends with the call that Usage is of, if there was one.
	Steps *Steps `json:"steps,omitempty"`
}

// Response is a provider's reply, without its body.
type Response struct {
	StatusCode int               `json:"status_code"`
	Header     map[string]string `json:"header,omitempty"`
	// For a kept job, the body is either at Key in the jobs bucket or in the object Blob.
	Key  string `json:"key,omitempty"`
	Blob string `json:"blob,omitempty"`
}

// Outcome is the one message that ends a kept job.
type Outcome struct {
	Label
	Ending
	// Call names the job's last call, under which its streamed frames are stored.
	Call string `json:"call,omitempty"`
	// Outside is set if something other than the job's worker ended it.
	Outside bool `json:"outside,omitempty"`

	Seq uint64 `json:"-"`
	// StoredAt is by the NATS server's clock, and rises with Seq.
	StoredAt time.Time `json:"-"`
}

// Event is the usage event of a job that ended this way.
func (e *Ending) Event(job *Label) UsageEvent {
	event := UsageEvent{
		JobID: job.ID, At: e.EndedAt, Tenant: job.Tenant, Feature: job.Feature, Endpoint: job.Endpoint,
		Priority: job.Priority, Provider: e.Provider, Model: e.Model, Status: string(e.Status),
		Attempts: e.Attempts, RequestChars: job.RequestChars, Consumption: e.Usage,
		TookMS: max(0, e.EndedAt.Sub(job.CreatedAt).Milliseconds()), Pool: e.Pool, Steps: e.Steps,
	}
	if e.Error != nil {
		event.ErrorCode = e.Error.Code
	}
	return event
}

// LateCharge is the usage event of a call that ended this way after its job had gone on without it.
func (e *Ending) LateCharge(job *Label, step int) UsageEvent {
	event := e.Event(job)
	event.Steps, event.Late = nil, &LateCharge{Step: step}
	return event
}

func doneSubject(tenant, id string, status api.JobStatus) string {
	return donePrefix + orAny(tenant) + "." + id + "." + orAny(string(status))
}

func readOutcome(msg store.Message) (*Outcome, error) {
	outcome := &Outcome{Seq: msg.Seq, StoredAt: msg.Time}
	if _, err := format.Decode(msg.Data, outcome); err != nil {
		return nil, err
	}
	return outcome, nil
}

// StoreOutcome stores a job's outcome unless it has one, and returns the outcome that is stored.
func (b *Bus) StoreOutcome(ctx context.Context, outcome *Outcome) (*Outcome, error) {
	subject, anyStatus := doneSubject(outcome.Tenant, outcome.ID, outcome.Status), doneSubject(outcome.Tenant, outcome.ID, "")
	winner, earlier, err := b.outcomes.Create(ctx, subject, anyStatus, format.Encode(outcome, nil))
	if err != nil {
		return nil, fmt.Errorf("store the outcome of %s: %w", outcome.ID, err)
	} else if earlier {
		return readOutcome(winner)
	}
	outcome.Seq = winner.Seq
	return outcome, nil
}

// Outcome reads a job's outcome. An empty tenant matches any.
func (b *Bus) Outcome(ctx context.Context, id, tenant string) (*Outcome, error) {
	msg, err := b.outcomes.Last(ctx, doneSubject(tenant, id, ""))
	if err != nil {
		return nil, err
	}
	return readOutcome(msg)
}

// OutcomesOf reads the outcomes of up to 1,024 jobs, keyed by job id. It suits lists: it may miss the
// newest.
func (b *Bus) OutcomesOf(ctx context.Context, records []*Record) (map[string]*Outcome, error) {
	filters := make([]string, len(records))
	for i, record := range records {
		filters[i] = doneSubject(record.Tenant, record.ID, "")
	}
	messages, err := b.outcomes.LastOfEach(ctx, filters)
	outcomes := make(map[string]*Outcome, len(messages))
	for _, outcome := range store.DecodeAll(messages, readOutcome) {
		outcomes[outcome.ID] = outcome
	}
	return outcomes, err
}

// NextOutcome reads a tenant's first outcome after a sequence. It never misses one.
func (b *Bus) NextOutcome(ctx context.Context, tenant string, after uint64) (*Outcome, error) {
	msg, err := b.outcomes.Next(ctx, doneSubject(tenant, "*", ""), after)
	if err != nil {
		return nil, err
	}
	return readOutcome(msg)
}

// OutcomeRange returns the sequences of the oldest and the newest outcome.
func (b *Bus) OutcomeRange(ctx context.Context) (first, last uint64, err error) {
	state, err := b.outcomes.Info(ctx, "")
	return state.FirstSeq, state.LastSeq, err
}

// Resumption says where a reader of the outcomes goes on.
type Resumption struct {
	// After is the last outcome that the reader has had, and Last the newest at the time Now, by the NATS server's clock.
	After, Last uint64
	Now         time.Time
}

// ResumeOutcomes finds the place of a reader that had come to a sequence by a time. That is the same sequence, unless a
// power cut has lost it. Then the reader goes back to the last outcome that was stored by that time, since the later
// ones have used the sequences again.
func (b *Bus) ResumeOutcomes(ctx context.Context, seq uint64, by time.Time) (Resumption, error) {
	state, err := b.outcomes.Info(ctx, "")
	if err != nil {
		return Resumption{}, err
	}
	// The place is between low and high. The first try is high itself, which it nearly always is.
	high := min(seq, state.LastSeq)
	low := min(high, max(state.FirstSeq, 1)-1)
	for try := high; low < high; try = (low + high + 1) / 2 {
		msg, err := b.outcomes.At(ctx, try)
		if store.IgnoreNotFound(err) != nil {
			return Resumption{}, err
		} else if msg.Time.After(by) {
			high = try - 1
		} else {
			low = try
		}
	}
	return Resumption{After: low, Last: state.LastSeq, Now: state.Now}, nil
}

// NewestOutcomes yields pages of outcomes, newest first, starting before a sequence. Zero starts at the
// newest.
func (b *Bus) NewestOutcomes(ctx context.Context, tenant string, status api.JobStatus, before uint64) iter.Seq2[[]*Outcome, error] {
	return store.DecodedPages(b.outcomes.Backward(ctx, doneSubject(tenant, "*", status), before), readOutcome)
}

// OnOutcome calls fn as each outcome is stored, until stop is called. A notification can be lost. The
// outcome is decoded only if fn asks for it.
func (b *Bus) OnOutcome(fn func(id, tenant string, outcome func() (*Outcome, error))) (stop func(), err error) {
	return b.listen(doneNotify+">", "", func(msg *nats.Msg) {
		if tenant, id, ok := parseDoneNotify(msg.Subject); ok {
			fn(id, tenant, func() (*Outcome, error) { return readOutcome(store.Message{Data: msg.Data}) })
		}
	})
}

func parseDoneNotify(subject string) (tenant, id string, ok bool) {
	tenant, rest, _ := strings.Cut(strings.TrimPrefix(subject, doneNotify), ".")
	id, _, ok = strings.Cut(rest, ".")
	return unescape(tenant), id, ok
}

func (b *Bus) keeperOutcomes() consumer.Durable {
	return b.durable(b.outcomes, "keeper", donePrefix+">")
}

// FollowOutcomes passes every outcome to handle, in batches, and again if handle fails. All workers share
// the work. It returns when ctx ends.
func (b *Bus) FollowOutcomes(ctx context.Context, handle func(context.Context, []*Outcome) error) {
	b.keeperOutcomes().Follow(ctx, func(ctx context.Context, batch []store.Message) []error {
		failures := make([]error, len(batch))
		var outcomes []*Outcome
		for i, msg := range batch {
			var outcome *Outcome
			outcome, failures[i] = readOutcome(msg)
			if failures[i] == nil {
				outcomes = append(outcomes, outcome)
			}
		}
		err := handle(ctx, outcomes)
		for i := range failures {
			if failures[i] == nil {
				failures[i] = err
			}
		}
		return failures
	})
}
