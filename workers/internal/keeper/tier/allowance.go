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
	// allowanceLife is how long a provider's refusals are remembered.
	allowanceLife = 24 * time.Hour
	unlimited     = math.MaxInt64
)

// allowance says how large a model's next batch may be, and when it may go. It is learned from the provider's refusals,
// and kept in memory only, so a new keeper learns it again.
type allowance struct {
	lines, tokens lowered
	// statedTokens is the limit on enqueued tokens that the provider has named, or zero.
	statedTokens int64
	// failures counts the tries in a row that failed for another reason than their size.
	failures int
	// barred is set if the last of them needs an operator, as a wrong key does.
	barred bool
	// apartUntil is set for an allowance of one tenant, whose jobs go in batches of their own until then (apart.go).
	apartUntil time.Time
	subjects.Setback
}

// allowanceKey names a model, and a tenant that is kept apart there or none.
type allowanceKey struct{ model, tenant string }

func keyOf(queue subjects.Lane) allowanceKey { return allowanceKey{queue.Quota, queue.Tenant} }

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
func (a *allowance) tokenLimit(settings config.Batch) int64 {
	limit := int64(unlimited)
	for _, known := range []int64{settings.MaxEnqueuedTokens, a.statedTokens} {
		if known > 0 {
			limit = min(limit, known)
		}
	}
	return limit
}

// next is the largest batch to try. openTokens are those of the model's open batches.
func (a *allowance) next(settings config.Batch, openTokens int64, now time.Time) size {
	tokens := min(a.tokenLimit(settings), a.tokens.now(settings, now))
	if a.statedTokens > 0 { // Sluice's count is an estimate
		tokens = min(tokens, a.statedTokens-a.statedTokens/10)
	}
	return size{
		lines: min(int64(settings.MaxLines), a.lines.now(settings, now)), bytes: int64(settings.MaxBytes),
		tokens: tokens - openTokens, inputs: maxEmbeddingInputs,
	}
}

// refused makes the next batch smaller or later, after one that was not made.
func (a *allowance) refused(settings config.Batch, why *provider.BatchError, intent *subjects.Intent, openTokens int64, now time.Time) {
	wait := settings.Poll
	switch {
	case why.Fault == provider.BatchOverLimit:
		a.tokens = lowered{min(a.tokens.now(settings, now), max(openTokens+intent.Tokens/2, 1)), now}
		if why.TokenLimit > 0 {
			a.statedTokens = why.TokenLimit
		}
	case why.Fault == provider.BatchInvalid && intent.Lines > 1: // halving finds the line, if one is at fault
		a.lines, wait = lowered{min(a.lines.now(settings, now), int64(intent.Lines/2)), now}, 0
	default:
		a.failures++
		a.barred = why.Fault == provider.BatchBarred || why.Fault == provider.BatchMissing
		// The wait lasts two surveys at least, since a survey is what moves jobs on to their next target.
		wait = max(min(settings.Poll<<min(a.failures-1, 4), regrowPolls*settings.Poll), 2*surveyGap(settings))
	}
	a.Setback = subjects.Setback{Reason: why.Message, Until: now.Add(max(wait, min(why.RetryAfter, time.Hour)))}
}

// allowanceOf returns a copy of a queue's allowance.
func (r *Runner) allowanceOf(queue subjects.Lane) allowance {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.allowances[keyOf(queue)]; known != nil {
		return *known
	}
	return allowance{}
}

// allowanceAt returns an allowance to change. The caller holds the lock.
func (r *Runner) allowanceAt(key allowanceKey) *allowance {
	if r.allowances[key] == nil {
		r.allowances[key] = &allowance{}
	}
	return r.allowances[key]
}

// openTokens counts the tokens that a model has at its provider, except for one intent's.
func (r *Runner) openTokens(queue subjects.Lane, except string) int64 {
	return r.sum(func(intent *subjects.Intent) int64 {
		if intent.Queue.Quota != queue.Quota || intent.Step == subjects.Clearing || intent.ID == except {
			return 0
		}
		return intent.Tokens
	})
}

// setBack notes that an intent's batch was not made. queue is the one that is held back for it.
func (r *Runner) setBack(queue subjects.Lane, intent *subjects.Intent, why *provider.BatchError) {
	r.node.Log.Warn("a remote batch was not made; its jobs wait for another try or move on", "provider", intent.Provider(), "reason", why.Message)
	settings, open := r.settings(queue), r.openTokens(queue, intent.ID)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.allowanceAt(keyOf(queue)).refused(settings, why, intent, open, r.now())
}

// accepted notes that the provider has taken a batch from the queue.
func (r *Runner) accepted(queue subjects.Lane) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.allowances[keyOf(queue)]; known != nil {
		known.failures, known.barred, known.Reason = 0, false, ""
	}
}

// showSetbacks stores each model's longest setback for status, if they have changed.
func (r *Runner) showSetbacks(ctx context.Context) error {
	setbacks, now := map[string]subjects.Setback{}, r.now()
	r.mu.Lock()
	maps.DeleteFunc(r.allowances, func(_ allowanceKey, a *allowance) bool {
		return now.Sub(a.Until) > allowanceLife && now.After(a.apartUntil)
	})
	for key, a := range r.allowances {
		if a.Reason != "" && a.Until.After(setbacks[key.model].Until) {
			setbacks[key.model] = a.Setback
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
