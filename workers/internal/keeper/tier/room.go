package tier

import (
	"context"
	"maps"
	"math"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// regrowPolls is how many polls it takes for a limit that a refusal has lowered to double again.
	regrowPolls = 10
	// roomMemory is how long what a provider has said of a model is remembered.
	roomMemory = 24 * time.Hour
	unlimited  = math.MaxInt64
)

// room is what one model's refusals have shown of the batches that it takes. It is kept in memory only, so a new
// keeper learns it again from one refusal.
type room struct {
	lines, tokens lowered
	// statedTokens is the limit on enqueued tokens that the provider has named, or zero.
	statedTokens int64
	// failures counts the tries in a row that failed for another reason than their size.
	failures int
	// barred is set if the last of them cannot pass by itself.
	barred bool
	subjects.Setback
}

// lowered is a limit that a refusal has set. It grows back, since the cause may have been someone else's batches.
type lowered struct {
	to int64
	at time.Time
}

func (l lowered) now(settings config.Batch, now time.Time) int64 {
	doublings := now.Sub(l.at) / (regrowPolls * settings.Poll)
	if l.to == 0 || doublings >= 20 {
		return unlimited
	}
	return l.to << max(doublings, 0)
}

// tokenLimit is the most tokens that the model's open batches can ever have.
func (m *room) tokenLimit(settings config.Batch) int64 {
	limit := int64(unlimited)
	for _, known := range []int64{settings.MaxEnqueuedTokens, m.statedTokens} {
		if known > 0 {
			limit = min(limit, known)
		}
	}
	return limit
}

// next is the largest batch to try, beside open batches with so many tokens.
func (m *room) next(settings config.Batch, open int64, now time.Time) size {
	tokens := min(m.tokenLimit(settings), m.tokens.now(settings, now))
	if m.statedTokens > 0 { // Sluice's count is an estimate
		tokens = min(tokens, m.statedTokens-m.statedTokens/10)
	}
	return size{
		lines: min(int64(settings.MaxLines), m.lines.now(settings, now)), bytes: int64(settings.MaxBytes),
		tokens: tokens - open, inputs: maxEmbeddingInputs,
	}
}

// refused takes in why a batch came to nothing, beside open batches with so many tokens.
func (m *room) refused(settings config.Batch, why *provider.BatchError, intent *subjects.Intent, open int64, now time.Time) {
	wait := settings.Poll
	switch {
	case why.Fault == provider.BatchOverLimit:
		m.tokens = lowered{min(m.tokens.now(settings, now), max(open+intent.Tokens/2, 1)), now}
		if why.TokenLimit > 0 {
			m.statedTokens = why.TokenLimit
		}
	case why.Fault == provider.BatchInvalid && intent.Lines > 1: // halving finds the line, if one is at fault
		m.lines, wait = lowered{int64(intent.Lines / 2), now}, 0
	default:
		m.failures++
		m.barred = why.Fault == provider.BatchBarred || why.Fault == provider.BatchMissing
		// The queue must be looked at meanwhile, for the jobs that are to move on.
		wait = max(min(settings.Poll<<min(m.failures-1, 4), regrowPolls*settings.Poll), 2*surveyGap(settings))
	}
	m.Setback = subjects.Setback{Reason: why.Message, Until: now.Add(max(wait, min(why.RetryAfter, time.Hour)))}
}

// roomOf returns a copy of what is known of a queue's model.
func (r *Runner) roomOf(queue subjects.Lane) room {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.rooms[queue.Quota]; known != nil {
		return *known
	}
	return room{}
}

// openTokens counts the tokens that a model has at its provider, apart from one intent's.
func (r *Runner) openTokens(queue subjects.Lane, apartFrom string) int64 {
	return r.sum(func(intent *subjects.Intent) int64 {
		if intent.Queue.Quota != queue.Quota || intent.Step == subjects.Clearing || intent.ID == apartFrom {
			return 0
		}
		return intent.Tokens
	})
}

func (r *Runner) setBack(intent *subjects.Intent, why *provider.BatchError) {
	r.node.Log.Warn("a remote batch was not made; its jobs wait for another try or move on", "provider", intent.Provider(), "reason", why.Message)
	settings, open := r.settings(intent.Queue), r.openTokens(intent.Queue, intent.ID)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rooms[intent.Queue.Quota] == nil {
		r.rooms[intent.Queue.Quota] = &room{}
	}
	r.rooms[intent.Queue.Quota].refused(settings, why, intent, open, r.now())
}

// accepted notes that the provider has taken a batch for the queue's model.
func (r *Runner) accepted(queue subjects.Lane) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.rooms[queue.Quota]; known != nil {
		known.failures, known.barred, known.Reason = 0, false, ""
	}
}

// showSetbacks stores the setbacks for status, if they have changed.
func (r *Runner) showSetbacks(ctx context.Context) error {
	setbacks := map[string]subjects.Setback{}
	r.mu.Lock()
	maps.DeleteFunc(r.rooms, func(_ string, m *room) bool { return r.now().Sub(m.Until) > roomMemory })
	for name, m := range r.rooms {
		if m.Reason != "" {
			setbacks[name] = m.Setback
		}
	}
	r.mu.Unlock()
	if maps.Equal(setbacks, r.shown) {
		return nil
	}
	err := r.node.Bus.StoreSetbacks(ctx, setbacks)
	if err == nil {
		r.shown = setbacks
	}
	return err
}
