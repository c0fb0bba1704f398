package workers

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/subjects"
)

// conclude decides what follows a call. What it shows of the quota and the provider is written before
// the slot is freed, so that the next call does not run into the same wall.
func (c *call) conclude(result provider.Result) {
	c.probing.Store(false)
	switch result.Kind {
	case provider.Answered, provider.Rejected:
		c.w.noteAlive(c.provider)
		c.closePermit(result)
		c.endWith(result)
	case provider.Throttled:
		wait := c.gate.throttle(result.RetryAfter, c.startedAt)
		c.w.noteAlive(c.provider)
		c.w.Metrics.Throttled.WithLabelValues(c.provider).Inc()
		c.throttled(wait)
		c.closePermit(result)
	case provider.Faulted, provider.Barred, provider.Cut:
		down := c.w.noteFault(c.provider, c.job.ID, result.Code, result.Kind == provider.Barred, c.permit.probe)
		c.closePermit(result)
		c.failed(result, down)
	case provider.Aborted:
		if c.permit.probe {
			c.w.holdProbe(c.provider, 0)
		}
		c.closePermit(result)
		c.interrupted(&result)
	}
}

func (c *call) closePermit(result provider.Result) {
	c.gate.finish(c.permit, sizeOf(c.job), result.Usage)
	c.permit = nil
	c.w.unreserve()
	c.wakeIfBlocked()
}

// throttled spends no attempt, and the job keeps its place unless the wait is long and it has another.
func (c *call) throttled(wait time.Duration) {
	if wait > c.w.Settings.Current().Retry.FallbackAfter && c.job.HasNext() {
		c.move(c.job.Progress)
		return
	}
	c.courier.again(c.job.Progress, 0)
}

func (c *call) failed(result provider.Result, providerDown bool) {
	spent := c.job.Progress
	spent.Attempts++
	spent.Failures++
	// Full jitter keeps jobs that failed together from returning together.
	delay := max(rand.N(backoff(c.w.Settings.Current().Retry, spent.Failures)+1), min(result.RetryAfter, c.w.Settings.Current().Retry.Cap))
	switch {
	case result.Kind == provider.Cut: // a second answer must never follow text that was read
		c.endWith(result)
	case c.job.HasNext():
		c.move(spent)
	case providerDown && !c.job.Held():
		// The delay lets another job be the next probe, in case the fault is this one's.
		c.courier.again(c.job.Progress, max(delay, c.w.untilProbe(c.provider)+firstProbeGap))
	case providerDown || spent.Failures >= c.w.Settings.Current().Retry.MaxAttempts:
		c.endWith(result)
	default:
		c.w.Metrics.Retries.WithLabelValues(c.provider).Inc()
		c.courier.again(spent, delay)
	}
}

// interrupted deals with a call that was stopped from this side, or never made if result is nil.
func (c *call) interrupted(result *provider.Result) {
	switch {
	case errors.Is(context.Cause(c.ctx), errUnwanted):
		c.courier.yield(result)
	case c.job.Held() && c.streamed:
		c.courier.end(c.endingFor(api.StreamInterrupted.Refuse("the worker stopped in the middle of the stream"), result), nil)
	default:
		c.courier.again(c.job.Progress, 0)
	}
}

func (c *call) move(from subjects.Progress) {
	c.w.countFallback(c.provider)
	c.courier.again(from.Moved(time.Now().UTC()), 0)
}

func (w *Worker) countFallback(provider string) {
	if w.providers[provider] != nil {
		w.Metrics.Fallbacks.WithLabelValues(provider).Inc()
	}
}

func (c *call) moveOrEnd(why *api.Refusal) {
	if !c.job.HasNext() {
		c.endFor(why)
		return
	}
	c.passOnPermit()
	c.move(c.job.Progress)
}

// endFor ends the job without a call.
func (c *call) endFor(why *api.Refusal) {
	c.passOnPermit()
	c.courier.end(c.endingFor(why, nil), nil)
}

func (c *call) endingFor(why *api.Refusal, result *provider.Result) subjects.Ending {
	if result == nil {
		return lifecycle.Ending(c.w.Settings.Current(), c.job, why, false, time.Now())
	}
	ending := c.ending(*result)
	ending.Status, ending.Error, ending.Response = lifecycle.StatusFor(why), why.JobError(), nil
	return ending
}

func (c *call) endWith(result provider.Result) { c.courier.end(c.ending(result), result.Body) }

// opening is what is known of a call's ending before its result.
func (c *call) opening() subjects.Ending {
	return subjects.Ending{
		Provider: c.provider, Model: c.job.Current().Model, Attempts: c.job.Attempts + 1,
		QueueMS: max(0, c.startedAt.Sub(c.job.CreatedAt).Milliseconds()),
	}
}

func (c *call) ending(result provider.Result) subjects.Ending {
	ending, used := c.opening(), result.Usage
	ending.Status, ending.EndedAt = api.Succeeded, time.Now().UTC()
	ending.Usage = subjects.Consumption{
		InputTokens: used.Input, OutputTokens: used.Output, CacheReadTokens: used.CacheRead, CacheWriteTokens: used.CacheWrite,
		ResponseChars: result.ResponseChars, Estimated: !used.Reported && used.Input+used.Output > 0,
	}
	lifecycle.Price(c.w.Settings.Current(), &ending)
	if result.Kind != provider.Answered {
		ending.Status, ending.Error = api.Failed, &api.JobError{Code: result.Code, Message: result.Message}
	}
	if result.Body != nil || result.Kind == provider.Answered {
		ending.Response = &subjects.Response{StatusCode: result.Status, Header: result.Header}
	} else if result.Kind == provider.Rejected || result.Kind == provider.Barred {
		ending.ProviderStatus = result.Status
	}
	return ending
}
