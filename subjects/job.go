package subjects

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects/internal/format"
)

// Label identifies a job in every message about it.
type Label struct {
	ID       string `json:"id"`
	Tenant   string `json:"tenant"`
	Feature  string `json:"feature,omitempty"`
	Priority string `json:"priority"`
	Endpoint string `json:"endpoint"`
	Stream   bool   `json:"stream,omitempty"`
	// RequestChars is the length of the request's body.
	RequestChars int64           `json:"request_chars"`
	CreatedAt    time.Time       `json:"created_at"`
	Metadata     json.RawMessage `json:"metadata,omitempty"`
	RetryOf      string          `json:"retry_of,omitempty"`
	// Line is set on a job that is a line of a batch.
	Line *BatchPlace `json:"line,omitempty"`
	// Idempotency names the entry that the job's Idempotency-Key made.
	Idempotency string `json:"idempotency,omitempty"`
	// Timed is set if the job has timers.
	Timed bool `json:"timed,omitempty"`
}

// BatchPlace says which line of which batch a job runs.
type BatchPlace struct {
	Batch    string `json:"batch"`
	Index    int    `json:"index"`
	CustomID string `json:"custom_id"`
}

// Job is a queue message: all that a worker needs to run the job.
type Job struct {
	Label
	// Edge is the edge that holds the caller's connection. A kept job has none.
	Edge string `json:"edge,omitempty"`
	// Bundles says that this edge reads a FrameBundle. The first release does not.
	Bundles bool `json:"bundles,omitempty"`
	// Query and Header are passed on to the provider.
	Query   string            `json:"query,omitempty"`
	Header  map[string]string `json:"header,omitempty"`
	Targets []Target          `json:"targets"`
	// Tier is the service tier that the request asks for, if its refusals are not the standard tier's.
	Tier string `json:"tier,omitempty"`
	// InputTokens is an estimate. MaxOutputTokens is zero if the request sets none.
	InputTokens     int           `json:"input_tokens"`
	MaxOutputTokens int           `json:"max_output_tokens,omitempty"`
	ExpiresAt       time.Time     `json:"expires_at"`
	MaxWait         time.Duration `json:"max_wait_ns,omitempty"`
	// Conversation is a hash that the turns of one conversation share, or zero. Only a job with a pool has one.
	Conversation uint64 `json:"conversation,omitempty,string"`
	// Ceiling is set under a hard budget.
	Ceiling *Ceiling `json:"ceiling,omitempty"`
	// Member is set while the job runs in a pool. It is never queued, since a pool's members can change.
	Member *Member `json:"-"`
	Progress
	Payload
}

// Target is one place where a job can run.
type Target struct {
	// Provider is a provider's name or, after an "@", a pool's. A pool's Quota names its queue.
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Quota    string `json:"quota"`
	// MaxWait and FallbackOn are the target's settings of those names.
	MaxWait    time.Duration `json:"max_wait_ns,omitempty"`
	FallbackOn Names         `json:"fallback_on,omitempty"`
	// Drop and Set are too. Set is a JSON object.
	Drop Names  `json:"drop,omitempty"`
	Set  string `json:"set,omitempty"`
	// Tier is the target's setting of that name.
	Tier string `json:"tier,omitempty"`
	// Branch is where the job joins a pool's queue. Unfit are the kinds of provider that are not to carry its request.
	Branch string `json:"branch,omitempty"`
	Unfit  Names  `json:"unfit,omitempty"`
}

// Progress is how far a job has come.
type Progress struct {
	// Leg is the job's queue generation: it rises each time the job is queued again. A message or frame with a lower
	// Leg is stale.
	Leg int `json:"leg,omitempty"`
	// Target is an index into the job's targets.
	Target int `json:"target,omitempty"`
	// Attempts counts the failed calls on all targets, and Failures those on this one.
	Attempts int `json:"attempts,omitempty"`
	Failures int `json:"failures,omitempty"`
	// Takeovers counts the workers that died, or fell silent for a lease, while they ran the job.
	Takeovers int `json:"takeovers,omitempty"`
	// QueuedAt is when the job joined this target's queue.
	QueuedAt time.Time `json:"queued_at,omitzero"`
	// Branch is the branch of that queue that the job has moved to, if any.
	Branch string `json:"branch,omitempty"`
	// Tried has the keys of this pool's members that have failed the job.
	Tried Names `json:"tried,omitempty"`
	// Steps are for the job's record. A worker of the first release drops them.
	Steps *Steps `json:"steps,omitempty"`
}

// Held reports whether the job lives only as long as its caller's connection.
func (j *Job) Held() bool { return j.Edge != "" }

// Current returns the target that the job is queued for or running on. While it runs in a pool, that is the member.
func (j *Job) Current() Target {
	if j.Member != nil {
		return j.Member.Target
	}
	return j.Listed()
}

// Listed returns the entry of Targets that the job has come to, even if a member of that pool runs it.
func (j *Job) Listed() Target {
	if j.Target >= len(j.Targets) {
		return Target{}
	}
	return j.Targets[j.Target]
}

// HasNext reports whether the job has a target to fall back to.
func (j *Job) HasNext() bool { return j.Target+1 < len(j.Targets) }

// Lane is where the job queues for its current target.
func (j *Job) Lane() Lane {
	if j.Batched() {
		return j.batchLane()
	}
	target := j.Listed()
	return Lane{Quota: target.Quota, Priority: j.Priority, Tenant: j.Tenant, Branch: withUnfit(cmp.Or(j.Branch, target.Branch), target.Unfit)}
}

// Destination is the endpoint that the job's next call goes to.
func (j *Job) Destination() Endpoint {
	target := j.Current()
	return Endpoint{Provider: target.Provider, Model: target.Model, Tier: j.ServiceTier()}
}

// OnFlex reports whether the job has come to a target on the flex tier.
func (j *Job) OnFlex() bool { return j.Listed().Tier == config.FlexTier }

// ServiceTier is the Tier of the job's next call, for which its target or its request asks.
func (j *Job) ServiceTier() string {
	if j.OnFlex() {
		return config.FlexTier
	}
	return j.Tier
}

// Moved is the progress of a job that goes on to its next target.
func (p Progress) Moved(now time.Time) Progress {
	return Progress{Leg: p.Leg + 1, Target: p.Target + 1, Attempts: p.Attempts, Takeovers: p.Takeovers, QueuedAt: now, Steps: p.Steps}
}

// MaxWaitEnds returns when the job will have waited as long as it may for this target, or zero if there is
// no such limit. The limit ends at the target's first failed call: it bounds the wait for a turn, not the
// wait for a retry.
func (j *Job) MaxWaitEnds() time.Time {
	limit := j.Listed().MaxWait
	if limit == 0 || j.MaxWait > 0 && j.MaxWait < limit {
		limit = j.MaxWait
	}
	if limit == 0 || j.Failures > 0 {
		return time.Time{}
	}
	return j.QueuedAt.Add(limit)
}

func decodeJob(data []byte) (*Job, error) {
	job := &Job{Targets: make([]Target, 0, 1)} // the decoder would make room for several
	var err error
	job.Body, err = format.Decode(data, job)
	if err != nil {
		return nil, err
	}
	if !IsID("job", job.ID) || job.Target < 0 || job.Target >= len(job.Targets) {
		return nil, ErrMalformed
	}
	return job, nil
}
