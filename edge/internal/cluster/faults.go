package cluster

import (
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

// faultMemory is how long status mentions failures that were too few for an outage, and that no call has followed.
const faultMemory = time.Hour

// describeFailures is nil if the last call was answered.
func describeFailures(h subjects.Health, now time.Time) *api.Failures {
	if last := h.LastFault; !last.At.IsZero() && (h.Down() || now.Sub(last.At) < faultMemory) {
		return &api.Failures{Calls: h.Faults + h.Probes, Since: h.FailingSince, LastAt: last.At, LastError: api.JobError{Code: last.Code, Message: last.Message}, Model: last.Model}
	}
	return nil
}

// hangingCalls sums the workers' calls that hang, by endpoint.
func hangingCalls(workers []subjects.Heartbeat, now time.Time) map[subjects.Endpoint]*api.Hanging {
	sums := map[subjects.Endpoint]*api.Hanging{}
	for _, worker := range workers {
		for _, hanging := range worker.Hanging {
			sum := sums[hanging.Endpoint]
			if sum == nil {
				sum = &api.Hanging{Since: now}
				sums[hanging.Endpoint] = sum
			}
			sum.Calls += hanging.Calls
			if since := now.Add(-hanging.Longest); since.Before(sum.Since) {
				sum.Since = since
			}
		}
	}
	return sums
}
