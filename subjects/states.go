package subjects

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// State is what has happened to a kept job since it was admitted. It is changed by compare-and-set, so if
// two workers take the job, or one takes it while another moves it, only one succeeds. A job that has only
// waited has no state, and most lose theirs soon after their end.
type State struct {
	Progress
	// Seq is the job's only valid queue message. During a move it is zero until the new message is stored.
	Seq uint64 `json:"seq,omitempty"`
	// Worker is the worker that runs the job now. Call names its current or last call.
	Worker string `json:"worker,omitempty"`
	Call   string `json:"call,omitempty"`
	// Member is the member of a pool that Call went to.
	Member *Member `json:"member,omitempty"`
	// Intent names the remote batch that has the job's line, in place of a worker.
	Intent string `json:"intent,omitempty"`
	// NotBefore is the end of a retry's delay.
	NotBefore time.Time `json:"not_before,omitzero"`
	// ReadyAt is when the last input was stored.
	ReadyAt time.Time `json:"ready_at,omitzero"`
	// Blob holds the queued body, if that is large.
	Blob string `json:"blob,omitempty"`
	// Route replaces the targets in the job's record, once one of those has left the configuration, or an input has
	// named stored state.
	Route *Route `json:"route,omitempty"`

	// Revision is zero for a job that has no state yet.
	Revision uint64 `json:"-"`
}

// Route is a job's targets, in fallback order.
type Route struct {
	Targets []Target `json:"targets"`
}

// Apply returns the job as it stands in this state. The zero State changes nothing.
func (s State) Apply(job Job) Job {
	if s != (State{}) {
		job.Progress = s.Progress
	}
	if s.Route != nil {
		job.Targets = s.Route.Targets
	}
	return job
}

// RunningOn returns the member of a pool that runs the job now, or nil.
func (s State) RunningOn() *Member {
	if s.Worker == "" {
		return nil
	}
	return s.Member
}

func stateKey(id string) string { return jobsPrefix + "state." + id }

func readState(msg store.Message) (State, error) {
	state := State{Revision: msg.Seq}
	_, err := format.Decode(msg.Data, &state)
	return state, err
}

// State reads a job's state, which is the zero State if it has none.
func (b *Bus) State(ctx context.Context, id string) (State, error) {
	msg, err := b.jobs.Last(ctx, stateKey(id))
	if err != nil {
		return State{}, store.IgnoreNotFound(err)
	}
	return readState(msg)
}

// StatesOf reads the states of up to 1,024 jobs, keyed by job id. It suits lists: it may miss the newest.
func (b *Bus) StatesOf(ctx context.Context, records []*Record) (map[string]State, error) {
	ids := make([]string, len(records))
	for i, record := range records {
		ids[i] = record.ID
	}
	return b.statesOf(ctx, ids)
}

func (b *Bus) statesOf(ctx context.Context, ids []string) (map[string]State, error) {
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = stateKey(id)
	}
	messages, err := b.jobs.LastOfEach(ctx, keys)
	states := make(map[string]State, len(messages))
	for _, msg := range messages {
		if state, err := readState(msg); err == nil {
			states[msg.Subject[len(stateKey("")):]] = state
		}
	}
	return states, err
}

// SwapState stores the state if its Revision is still the current one, and advances the Revision.
func (b *Bus) SwapState(ctx context.Context, id string, state *State) error {
	revision, err := b.jobs.Swap(ctx, stateKey(id), format.Encode(state, nil), state.Revision)
	if err == nil {
		state.Revision = revision
	}
	return err
}
