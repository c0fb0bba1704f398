package call

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/subjects"
)

// conclude turns a call's result into an event in the job's life. What the result shows of the quota and the
// provider is written before the slot is freed, so that the next call does not meet the same refusal.
func (c *Call) conclude(result provider.Result) {
	probe, permit := c.probe.Swap(nil), c.permit
	c.permit = nil
	permit.Refund(&result)
	c.closePass(&result)
	finish := func() { permit.Finish(c.job, result.Usage) }
	lasted := result.Ambiguous && c.runner.health.Refused(c.job.Destination())
	if lasted {
		result.Kind, result.Scope, result.Code = provider.Barred, provider.EndpointScope, provider.CodeNoCredit
	}
	switch result.Kind {
	case provider.Answered, provider.Rejected:
		c.responded()
		finish()
		if result.Kind == provider.Answered {
			c.follow(lifecycle.Answered{}, &result)
		} else {
			c.follow(lifecycle.Rejected{Cause: result.Cause}, &result)
		}
	case provider.Throttled:
		c.follow(c.throttled(result, probe), &result) // first, so that the job is at the head of its lane again
		finish()
	case provider.Faulted, provider.Barred, provider.Cut:
		event := c.failed(result, probe)
		finish()
		c.follow(event, &result)
	case provider.Aborted:
		probe.Release()
		finish()
		c.interrupted(&result)
	}
}

// interrupted deals with a call that was stopped from this side. result is nil if it never reached the provider.
func (c *Call) interrupted(result *provider.Result) {
	if errors.Is(context.Cause(c.ctx), errPanicked) {
		c.follow(lifecycle.Panicked{}, result)
		return
	}
	if errors.Is(context.Cause(c.ctx), errUnwanted) {
		c.giveUpTurn()
		if result != nil {
			c.noteCall(result, false)
		}
		c.owner.abandon(result)
		return
	}
	if why, stopped := errors.AsType[*api.Refusal](context.Cause(c.ctx)); stopped {
		c.follow(lifecycle.Stopped{Why: why}, result)
		return
	}
	c.follow(lifecycle.WorkerLost{Streamed: c.streamed}, result)
}

// follow asks the lifecycle what comes after an event, and has the job's owner carry that out.
func (c *Call) follow(event lifecycle.Event, result *provider.Result) {
	c.giveUpTurn()
	next := lifecycle.Next(c.job, event, c.cfg.Retry, time.Now().UTC())
	if result != nil {
		c.noteCall(result, next.Action != lifecycle.End)
	} else if next.Action == lifecycle.Move {
		c.job.Steps = lifecycle.WithSkip(c.job, event, time.Now())
	}
	next.Progress.Steps = c.job.Steps
	switch next.Action {
	case lifecycle.End:
		if next.Why == nil {
			c.owner.end(c.endingWith(*result), result.Body)
		} else {
			c.owner.end(c.endingFor(next.Why, result), nil)
		}
		return
	case lifecycle.Move:
		if next.Progress.Target == c.job.Target && next.Route == nil { // to another member of its pool
			c.node.Metrics.Retries.WithLabelValues(c.provider()).Inc()
		} else {
			c.runner.router.CountFallback(c.provider())
		}
	case lifecycle.Retry:
		c.node.Metrics.Retries.WithLabelValues(c.provider()).Inc()
	case lifecycle.Wait:
	}
	c.owner.putBack(next)
}

// opening is the part of a call's ending that is known before its result.
func (c *Call) opening() subjects.Ending {
	return subjects.Ending{
		Provider: c.provider(), Model: c.job.Current().Model, Pool: c.job.Pool(), Attempts: c.job.Attempts + 1,
		QueueMS: max(0, c.startedAt.Sub(c.job.CreatedAt).Milliseconds()),
	}
}

// endingWith is the ending of a job that ends with what the provider said.
func (c *Call) endingWith(result provider.Result) subjects.Ending {
	ending, used := c.opening(), result.Usage
	ending.Status, ending.EndedAt, ending.Steps = api.Succeeded, time.Now().UTC(), c.job.Steps
	ending.Usage = lifecycle.Consumed(c.cfg.Config, ending.Provider, ending.Model, used.Billed())
	ending.Usage.ResponseChars, ending.Usage.Estimated = result.ResponseChars, !used.Reported && used.Input+used.Output > 0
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

// endingFor is the ending of a job that ends for a reason of Sluice's own, with the usage of its call if it made one.
func (c *Call) endingFor(why *api.Refusal, result *provider.Result) subjects.Ending {
	if result == nil {
		return lifecycle.Ending(c.cfg.Config, c.job, why, false, time.Now())
	}
	ending := c.endingWith(*result)
	ending.Status, ending.Error, ending.Response = lifecycle.StatusFor(why), why.JobError(), nil
	return ending
}
