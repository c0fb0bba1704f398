package lifecycle

import (
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/prices"
	"github.com/sluice-llm/sluice/subjects"
)

// ErrCancelled is why a job ends that someone cancelled, or whose caller left.
var ErrCancelled = api.JobCancelled.Refuse("the job was cancelled")

var (
	errExpired       = api.JobExpired.Refuse("the job expired before it was finished")
	errWaitedTooLong = api.MaxWaitPassed.Refuse("the job did not get its turn within %s", api.HeaderMaxWait)
	errTargetTooSlow = api.MaxWaitPassed.Refuse("the job did not get its turn within its target's max_wait")
	errWorkerLost    = api.StreamInterrupted.Refuse("the worker was lost in the middle of the stream")
	errFramesLost    = api.StreamInterrupted.Refuse("a part of the stream was lost on its way from the worker")
	errPanicked      = api.Internal.Refuse("Sluice's worker panicked on this job; its log has the details")

	errTooManyTakeovers = api.TooManyTakeovers.Refuse("%d workers died while they ran this job, so it may be what kills them", MaxTakeovers)
)

// waitedTooLong names the shorter of the two limits on a job's wait.
func waitedTooLong(job *subjects.Job) *api.Refusal {
	if targets := job.Listed().MaxWait; targets > 0 && (job.MaxWait == 0 || targets <= job.MaxWait) {
		return errTargetTooSlow
	}
	return errWaitedTooLong
}

// StatusFor is the status of a job that ends for that reason.
func StatusFor(why *api.Refusal) api.JobStatus {
	switch why.Code {
	case api.JobCancelled, api.LineCancelled:
		return api.Cancelled
	case api.JobExpired, api.LineExpired, api.MaxWaitPassed:
		return api.Expired
	default:
		return api.Failed
	}
}

// Ending is how a job ends for a reason of Sluice's own. If a call was under way, that counts as an
// attempt and its input is estimated.
func Ending(cfg *config.Config, job *subjects.Job, why *api.Refusal, inCall bool, now time.Time) subjects.Ending {
	target := job.Current()
	ending := subjects.Ending{
		Status: StatusFor(why), EndedAt: now.UTC(), Provider: target.Provider, Model: target.Model, Pool: job.Pool(),
		Attempts: job.Attempts, QueueMS: now.Sub(job.CreatedAt).Milliseconds(), Error: why.JobError(), Steps: job.Steps,
	}
	if inCall {
		ending.Attempts++
		ending.Steps = WithStep(job, subjects.Step{ErrorCode: why.Code.Name}, job.CreatedAt)
		ending.Usage = subjects.Consumption{InputTokens: int64(job.InputTokens), Estimated: true}
	}
	Price(cfg, &ending)
	return ending
}

// Price sets the cost of an ending's usage, from its token counts and its tier.
func Price(cfg *config.Config, ending *subjects.Ending) {
	used := &ending.Usage
	priced := Consumed(cfg, ending.Provider, ending.Model, prices.Usage{
		Input: used.InputTokens, Output: used.OutputTokens, CacheRead: used.CacheReadTokens, CacheWrite: used.CacheWriteTokens,
		Details: prices.Details{Tier: used.Tier},
	})
	used.CostUSD, used.SavedUSD = priced.CostUSD, priced.SavedUSD
}

// Consumed is what to book for one call to a provider's model: its tokens, its tier and, if it has a price, its cost.
func Consumed(cfg *config.Config, provider, model string, used prices.Usage) subjects.Consumption {
	consumed := subjects.Consumption{
		InputTokens: used.Input, OutputTokens: used.Output, CacheReadTokens: used.CacheRead, CacheWriteTokens: used.CacheWrite, Tier: used.Tier,
	}
	if price := cfg.PriceOf(provider, model); price.Priced() {
		cost := price.Cost(used)
		consumed.CostUSD, consumed.SavedUSD = &cost.USD, cost.Saved
	}
	return consumed
}
