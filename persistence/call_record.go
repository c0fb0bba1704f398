package persistence

import (
	"strings"
	"time"

	json "github.com/goccy/go-json"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

// encodeSteps leaves out the charges, which have rows of their own.
func encodeSteps(steps *subjects.Steps) string {
	if steps == nil {
		return ""
	}
	text, _ := json.Marshal(&subjects.Steps{List: steps.List, Omitted: steps.Omitted}) // they were decoded from JSON
	return string(text)
}

// record is the job as the API shows it.
func (r *jobRow) record() api.Call {
	var steps subjects.Steps
	_ = json.Unmarshal([]byte(r.Steps), &steps) // a row from the first release has none
	ended := time.Unix(0, r.At).UTC().Truncate(time.Millisecond)
	call := api.Call{
		ID: r.JobID, Object: "call", Status: api.JobStatus(r.Status), ErrorCode: r.ErrorCode, URL: r.Endpoint,
		Tenant: r.Tenant, Feature: r.Feature, Priority: r.Priority,
		CreatedAt: ended.Add(-time.Duration(r.TookMS) * time.Millisecond), EndedAt: ended,
		Provider: r.Provider, Model: r.Model, Pool: r.Pool, Tier: r.Tier, Attempts: r.Attempts,
		InputTokens: r.InputTokens, OutputTokens: r.OutputTokens, CacheReadTokens: r.CacheReadTokens, CacheWriteTokens: r.CacheWriteTokens,
		Estimated: r.EstimatedRequests > 0, Steps: make([]api.CallStep, 0, len(steps.List)), OmittedSteps: steps.Omitted,
	}
	for _, step := range steps.List {
		call.Steps = append(call.Steps, publicStep(step))
	}
	cost, saved := r.CostNanoUSD, r.SavedNanoUSD
	for _, charge := range r.charges {
		cost, saved = cost+charge.CostNanoUSD, saved+charge.SavedNanoUSD
		if charge.Late != 0 {
			call.Steps = append(call.Steps, api.CallStep{Provider: charge.Provider, Model: charge.Model, Late: true, CostUSD: new(toUSD(charge.CostNanoUSD))})
		}
	}
	if r.UnpricedRequests == 0 || cost > 0 {
		call.CostUSD = new(toUSD(cost))
	}
	call.SavedUSD = toUSD(saved)
	return call
}

func publicStep(step subjects.Step) api.CallStep {
	public := api.CallStep{
		Provider: step.Provider, Model: step.Model, Skipped: step.Skipped, StatusCode: step.StatusCode, RequestID: step.RequestID,
		ErrorCode: step.ErrorCode, WaitMS: step.WaitMS, DurationMS: step.DurationMS,
	}
	if step.Dropped != "" {
		public.Dropped = strings.Split(step.Dropped, ",")
	}
	if used := step.Usage; used != nil {
		public.InputTokens, public.OutputTokens, public.Estimated, public.CostUSD = used.InputTokens, used.OutputTokens, used.Estimated, used.CostUSD
	}
	return public
}
