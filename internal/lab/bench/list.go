package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const runningPath = "/v1/jobs?status=running"

// listAmongQueued lists the few running jobs, which are older than all the queued ones.
func listAmongQueued(s *stage) {
	const running = 3
	provider := testbed.NewProvider(s)
	g := s.serve(testbed.OneProvider(provider.URL, "concurrency: 8"))
	client := g.Client()
	for range running {
		client.Submit("never answered")
		provider.Next()
	}
	client.Pause(api.Pause{})
	jobs := sized(s, 100_000, 10_000)
	g.enqueue(jobs, kilobyteOrder)
	g.settle()

	times := make([]float64, 3)
	for i := range times {
		sent := time.Now()
		list := testbed.Decode[api.JobList](client.Get(runningPath), http.StatusOK)
		times[i] = inMilliseconds(time.Since(sent))
		if len(list.Data) != running {
			s.Fatalf("%d jobs are listed as running, not %d", len(list.Data), running)
		}
	}
	s.report(row{
		measure: fmt.Sprintf("`GET %s` among %d queued: the slowest of three", runningPath, jobs),
		value:   quantile(times, 1), unit: milliseconds, must: atMost(500),
	})
	// The second search matches no job, so it has to read them all however fast the first is.
	for _, path := range []string{runningPath, "/v1/jobs?feature=none"} {
		s.report(row{
			measure: fmt.Sprintf("CPU used in the 2 s after the caller of `GET %s` hangs up", path),
			value:   inMilliseconds(g.cpuAfterHangUp(path, 2*time.Second)), unit: milliseconds, must: atMost(250),
		})
	}
}

func (g *gateway) cpuAfterHangUp(path string, window time.Duration) time.Duration {
	g.settle()
	request, err := g.stage.begin(http.MethodGet, g.URL+path, nil)
	testbed.Check(g.stage, "list jobs", err)
	g.stage.sleep(20 * time.Millisecond)
	request.Close()
	before := g.CPUTime()
	g.stage.sleep(window)
	return g.CPUTime() - before
}
