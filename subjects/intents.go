package subjects

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// LinesPerPart keeps a part of an intent's list under NATS's size limit, even if all its names are of the longest kind.
const LinesPerPart = 400

const (
	batchBranchPrefix = config.BatchTier + "/"
	lastTargetMark    = "/last"
)

// Batched reports whether the job has come to a target on the batch tier.
func (j *Job) Batched() bool { return j.Listed().Tier == config.BatchTier }

// NeedsMaxWaitTimer reports whether a timer must tell of the end of the job's wait. On the batch tier the keeper sees to
// the target's max_wait without one.
func (j *Job) NeedsMaxWaitTimer() bool {
	return !j.MaxWaitEnds().IsZero() && (!j.Batched() || j.Listed().MaxWait == 0)
}

// batchLane is the lane of a job on the batch tier. Its branch has all that the jobs of one remote batch must share: the
// route, since a provider takes one in a batch, and the deadline, so that a job in a hurry cancels no patient one's line.
func (j *Job) batchLane() Lane {
	target := j.Listed()
	branch := batchBranchPrefix + strings.TrimPrefix(j.Endpoint, "/v1/") + "/" + target.MaxWait.String()
	if !j.HasNext() {
		branch += lastTargetMark
	}
	return Lane{Quota: target.Provider + "/" + target.Model, Priority: j.Priority, Tenant: j.Tenant, Branch: branch}
}

// Batched reports whether the lane is on the batch tier. No consumer pulls such a lane: the keeper reads it.
func (l Lane) Batched() bool { return strings.HasPrefix(l.Branch, batchBranchPrefix) }

// Queue is the filter for all lanes whose jobs can share a remote batch with this one's.
func (l Lane) Queue() Lane { return Lane{Quota: l.Quota, Branch: l.Branch} }

// IntentStep is how far an intent has come.
type IntentStep string

const (
	// Gathering means that jobs are joining, or that their file is being uploaded. No batch exists.
	Gathering IntentStep = "gathering"
	// Creating means that the provider may have been asked to make the batch. It is never asked twice.
	Creating IntentStep = "creating"
	// Open means that the batch is at the provider.
	Open IntentStep = "open"
	// Clearing means that the jobs have left, and that the provider's copies are being deleted.
	Clearing IntentStep = "clearing"
)

// Intent is Sluice's record of one remote batch. It is stored before anything is sent, and changed by compare-and-set.
// Its ID is the batch's tag.
type Intent struct {
	ID   string     `json:"id"`
	Step IntentStep `json:"step"`
	// Queue has a Tenant if the batch is for that tenant alone.
	Queue Lane `json:"queue"`
	// Endpoint is the route that its jobs called, and Route the one that the provider is sent.
	Endpoint  string    `json:"endpoint,omitempty"`
	Route     string    `json:"route,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	// Lines counts its jobs, Tokens their estimated input, and Done the lines that the provider says are finished.
	Lines  int   `json:"lines,omitempty"`
	Tokens int64 `json:"tokens,omitempty"`
	Done   int   `json:"done,omitempty"`
	// Deadline is when the first job that has a next target will have waited its max_wait, or zero.
	Deadline time.Time `json:"deadline,omitzero"`

	// Blob holds the lines until they are sent. Files are the provider's, the input first.
	Blob  string   `json:"blob,omitempty"`
	Files []string `json:"files,omitempty"`
	// SentAt is the start of Creating. SoughtAt is when a keeper began to look for the batch, for lack of a reply.
	SentAt   time.Time `json:"sent_at,omitzero"`
	SoughtAt time.Time `json:"sought_at,omitzero"`
	// Remote is the provider's id, once it is certain, and Status the provider's word for where the batch stands.
	Remote string `json:"remote,omitempty"`
	Status string `json:"status,omitempty"`
	// Candidates are batches with no tag that may be this one. Strangers are those that have proved not to be.
	Candidates []string `json:"candidates,omitempty"`
	Strangers  []string `json:"strangers,omitempty"`
	// CancelledAt is when Sluice stopped wanting the rest of the lines.
	CancelledAt time.Time `json:"cancelled_at,omitzero"`
	// Budgets has the tenants whose hard budgets it has reserved from and, once it is Clearing, what their lines were billed.
	Budgets map[string]Consumption `json:"budgets,omitempty"`
	// Released is set once its jobs have moved on without their results. Lines that come later are only booked.
	Released bool `json:"released,omitempty"`

	// Revision is zero for an intent that is not stored yet.
	Revision uint64 `json:"-"`
}

// Provider is the provider that the batch goes to.
func (i *Intent) Provider() string { return ProviderOf(i.Queue.Quota) }

// Model is the provider's name for the batch's model.
func (i *Intent) Model() string {
	_, model, _ := strings.Cut(i.Queue.Quota, "/")
	return model
}

// HoldsJobs reports whether its jobs still wait for it.
func (i *Intent) HoldsJobs() bool { return !i.Released && i.Step != Clearing }

// IntentLine is the job of one line, with all that booking it takes: the job may be gone when its line comes.
type IntentLine struct {
	Job      string `json:"job"`
	Tenant   string `json:"tenant"`
	Feature  string `json:"feature,omitempty"`
	Priority string `json:"priority"`
	// Target is the index of the job's target.
	Target int `json:"target,omitempty"`
}

type intentPart struct {
	Lines []IntentLine `json:"lines"`
}

func intentKey(id string) string           { return batchesPrefix + "intent." + id }
func intentPartKey(id, part string) string { return batchesPrefix + "lines." + id + "." + part }

// SwapIntent stores the intent if its Revision is still the current one, and advances the Revision.
func (b *Bus) SwapIntent(ctx context.Context, intent *Intent) error {
	data := format.Encode(intent, nil)
	revision, err := b.batches.Swap(ctx, intentKey(intent.ID), data, intent.Revision)
	if errors.Is(err, ErrConflict) { // the winner may be this same write, whose reply was lost
		if winner, failed := b.batches.Last(ctx, intentKey(intent.ID)); failed == nil && string(winner.Data) == string(data) {
			revision, err = winner.Seq, nil
		}
	}
	if err == nil {
		intent.Revision = revision
	}
	return err
}

func readIntent(msg store.Message) (*Intent, error) {
	intent := &Intent{Revision: msg.Seq}
	_, err := format.Decode(msg.Data, intent)
	return intent, err
}

// Intent reads an intent.
func (b *Bus) Intent(ctx context.Context, id string) (*Intent, error) {
	msg, err := b.batches.Last(ctx, intentKey(id))
	if err != nil {
		return nil, err
	}
	return readIntent(msg)
}

// Intents reads all intents, by id. It misses none.
func (b *Bus) Intents(ctx context.Context) (map[string]*Intent, error) {
	intents := map[string]*Intent{}
	err := b.batches.Each(ctx, intentKey("*"), func(msg store.Message) error {
		if intent, err := readIntent(msg); err == nil {
			intents[intent.ID] = intent
		}
		return nil
	})
	return intents, err
}

// StoreIntentLines stores one part of an intent's list. Every part but the last has LinesPerPart.
func (b *Bus) StoreIntentLines(ctx context.Context, id string, part int, lines []IntentLine) error {
	_, err := b.batches.Publish(ctx, intentPartKey(id, strconv.Itoa(part)), format.Encode(&intentPart{lines}, nil), nil)
	return err
}

// IntentPart reads one part of an intent's list.
func (b *Bus) IntentPart(ctx context.Context, id string, part int) ([]IntentLine, error) {
	stored, _, err := store.Load[intentPart](ctx, b.batches, intentPartKey(id, strconv.Itoa(part)))
	return stored.Lines, err
}

// IntentLines reads an intent's list, in the order of the batch's lines. It is whole unless the intent is Gathering.
func (b *Bus) IntentLines(ctx context.Context, id string) (lines []IntentLine, err error) {
	for part := 0; ; part++ {
		some, err := b.IntentPart(ctx, id, part)
		if err != nil {
			return lines, store.IgnoreNotFound(err)
		}
		lines = append(lines, some...)
	}
}

// DeleteIntent removes an intent with its list.
func (b *Bus) DeleteIntent(ctx context.Context, intent *Intent) error {
	if err := errors.Join(b.DeleteBlob(ctx, intent.Blob), b.batches.Purge(ctx, intentPartKey(intent.ID, "*"), 0)); err != nil {
		return fmt.Errorf("remove %s: %w", intent.ID, err)
	}
	return b.batches.Purge(ctx, intentKey(intent.ID), 0)
}

// Setback says why a model's jobs are not being sent to the batch tier, and until when.
type Setback struct {
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
}

type setbacks struct {
	ByQueue map[string]Setback `json:"by_queue"`
}

var setbacksKey = batchesPrefix + "setbacks"

// StoreSetbacks replaces the setbacks that status shows. They are keyed like "provider/model".
func (b *Bus) StoreSetbacks(ctx context.Context, byQueue map[string]Setback) error {
	_, err := b.batches.Publish(ctx, setbacksKey, format.Encode(&setbacks{byQueue}, nil), nil)
	return err
}

// Setbacks reads what StoreSetbacks stored.
func (b *Bus) Setbacks(ctx context.Context) (map[string]Setback, error) {
	stored, _, err := store.Load[setbacks](ctx, b.batches, setbacksKey)
	return stored.ByQueue, store.IgnoreNotFound(err)
}
