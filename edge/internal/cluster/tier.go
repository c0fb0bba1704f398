package cluster

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

var (
	batchWaitingDesc = prometheus.NewDesc("sluice_batch_tier_waiting", "Jobs on the batch tier that are in no remote batch yet.", []string{"provider"}, nil)
	remoteOpenDesc   = prometheus.NewDesc("sluice_remote_batches_open", "Remote batches that Sluice has not finished with.", []string{"provider"}, nil)
	remoteLinesDesc  = prometheus.NewDesc("sluice_remote_lines_open", "Lines of those batches.", []string{"provider"}, nil)
	remoteOldestDesc = prometheus.NewDesc("sluice_remote_batch_oldest_seconds", "Age of the oldest of those batches.", []string{"provider"}, nil)

	batchTierDescs = []*prometheus.Desc{batchWaitingDesc, remoteOpenDesc, remoteLinesDesc, remoteOldestDesc}
)

// describeBatchTier adds the remote batches to a status, and the jobs that wait for one.
func (v *View) describeBatchTier(ctx context.Context, s *snapshot, status *api.Status) error {
	intents, err := v.Bus.Intents(ctx)
	if err != nil {
		return err
	}
	waiting := map[string]int{}
	for lane, count := range s.batched {
		waiting[lane.Quota] += count
	}
	for _, id := range slices.Sorted(maps.Keys(intents)) { // ids rise with time
		intent := intents[id]
		if intent.HoldsJobs() {
			waiting[intent.Queue.Quota] -= intent.Lines
		}
		status.RemoteBatches = append(status.RemoteBatches, api.RemoteBatch{
			ID: intent.Remote, Tag: id, Provider: intent.Provider(), Model: intent.Model(), State: stateOf(intent), ProviderStatus: intent.Status,
			Lines: intent.Lines, Done: intent.Done, InputTokens: intent.Tokens, CreatedAt: intent.CreatedAt, Deadline: intent.Deadline,
		})
	}
	maps.DeleteFunc(waiting, func(_ string, count int) bool { return count <= 0 })
	if len(waiting) == 0 {
		return nil
	}
	setbacks, err := v.Bus.Setbacks(ctx)
	// A keeper does not clear the setbacks of the one before it, so old ones are ignored.
	maps.DeleteFunc(setbacks, func(_ string, setback subjects.Setback) bool { return s.now.Sub(setback.Until) > time.Minute })
	for _, name := range slices.Sorted(maps.Keys(waiting)) {
		provider, model, _ := strings.Cut(name, "/")
		status.BatchQueues = append(status.BatchQueues, api.BatchQueue{
			Provider: provider, Model: model, Waiting: waiting[name], Setback: setbacks[name].Reason, NextTry: setbacks[name].Until,
		})
	}
	return err
}

func stateOf(intent *subjects.Intent) string {
	switch {
	case intent.Step == subjects.Clearing:
		return "clearing"
	case intent.Released:
		return "late"
	case intent.Remote == "" && intent.SoughtAt.IsZero():
		return "sending"
	case intent.Remote == "":
		return "seeking"
	case !intent.CancelledAt.IsZero():
		return "cancelling"
	}
	return "open"
}

// addBatchTier sums by provider, since callers can choose models' names.
func addBatchTier(values map[series]float64, cfg *config.Config, status api.Status) {
	for _, targets := range cfg.Models {
		for _, target := range targets {
			for _, desc := range batchTierDescs {
				if target.Tier == config.BatchTier {
					values[series{desc, target.Provider, ""}] = 0
				}
			}
		}
	}
	for _, queue := range status.BatchQueues {
		values[series{batchWaitingDesc, queue.Provider, ""}] += float64(queue.Waiting)
	}
	for _, batch := range status.RemoteBatches {
		oldest := series{remoteOldestDesc, batch.Provider, ""}
		values[series{remoteOpenDesc, batch.Provider, ""}]++
		values[series{remoteLinesDesc, batch.Provider, ""}] += float64(batch.Lines)
		values[oldest] = max(values[oldest], status.At.Sub(batch.CreatedAt).Seconds())
	}
}
