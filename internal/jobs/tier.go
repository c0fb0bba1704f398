package jobs

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// batchWindow is how long providers may take over a batch. It stands in for a target's max_wait.
const batchWindow = 24 * time.Hour

// withoutUnfitBatches leaves out the targets on the batch tier that a job cannot use. It refuses a job that has no other.
func (s *Service) withoutUnfitBatches(targets []config.Target, record *subjects.Record) ([]config.Target, error) {
	isBatch := func(t config.Target) bool { return t.Tier == config.BatchTier }
	if !slices.ContainsFunc(targets, isBatch) {
		return targets, nil
	}
	hasLive := slices.ContainsFunc(targets, func(t config.Target) bool { return !isBatch(t) })
	var why string
	targets = slices.DeleteFunc(targets, func(t config.Target) bool {
		if !isBatch(t) {
			return false
		}
		reason := s.whyNotBatch(t, record, hasLive)
		if reason != "" {
			noteUnfit(record, t.Name(), t.Model, "It is on the batch tier, and "+reason+".")
		}
		why = cmp.Or(why, reason)
		return reason != ""
	})
	if len(targets) == 0 {
		return nil, api.InvalidRequest.Refuse("the model %q is served only on the batch tier, and %s", record.Model, why).About("model")
	}
	return targets, nil
}

// whyNotBatch is empty if the job can use the target.
func (s *Service) whyNotBatch(target config.Target, record *subjects.Record, hasLive bool) string {
	wait := cmp.Or(target.MaxWait, batchWindow)
	ends := record.ExpiresAt
	if !record.WantedBy.IsZero() && record.WantedBy.Before(ends) {
		ends = record.WantedBy
	}
	switch {
	case record.Held() || record.Awaited:
		return "a call cannot wait for that: submit it to POST /v1/jobs"
	case record.Endpoint == string(wire.Compact):
		return "no provider takes this route in a batch"
	case record.MaxWait > 0 && record.MaxWait < wait:
		return "the job's " + api.HeaderMaxWait + " is shorter than the " + wait.String() + " that this may take"
	case ends.Sub(record.CreatedAt) < wait && (hasLive || target.MaxWait > 0):
		return "the job expires within the " + wait.String() + " that this may take"
	case record.Header["anthropic-beta"]+record.Header["openai-beta"] != "":
		return "a batch cannot carry one job's beta header: set it in the provider's headers"
	case hasLive && s.BesideRelease():
		return "a worker of the first release is running"
	}
	// Each model has batches of its own, so the names that callers can make up are bounded.
	queue := target.Provider + "/" + target.Model
	if s.settings.Current().Names(target.Provider, target.Model) {
		return ""
	}
	admitted := s.patternQuotas.admit(queue, time.Now())
	if !admitted {
		return "too many models that match a pattern are in use"
	}
	return ""
}
