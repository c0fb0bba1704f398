package main

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

var scaleScenes = []scene{{"restart", restartWithBacklog}, {"cluster", clusterCosts}}

func restartWithBacklog(s *stage) {
	jobs := sized(s, 2_000_000, 20_000)
	provider := testbed.Simulate(s, simulator.Options{})
	g := s.servePaused(testbed.OneProvider(provider.URL, "") + fmt.Sprintf("jobs: {max_queued: %d}\n", 2*jobs))
	timed := func(measure string, step func()) {
		start := time.Now()
		step()
		s.report(row{measure: measure, value: time.Since(start).Seconds(), unit: seconds})
	}
	memory := func() {
		g.settle()
		s.report(row{measure: "Memory then, NATS included", value: float64(g.RSS()) / mib, unit: mebibytes})
	}

	timed(fmt.Sprintf("Submitting %d jobs", jobs), func() { g.enqueue(jobs, kilobyteOrder) })
	memory()
	g.profileHeap(s.name)
	timed("Stopping on SIGTERM", func() {
		if code := g.Stop(); code != 0 {
			s.Fatalf("Sluice stopped with exit code %d", code)
		}
	})
	s.report(row{measure: "Size of the data folder", value: float64(s.folderSize(g.DataDir)) / mib, unit: mebibytes})
	timed("Starting again, until ready", g.Restart)
	memory()

	// A store that was written to since its last clean stop has more to recover.
	more := jobs / 200
	g.enqueue(more, kilobyteOrder)
	timed(fmt.Sprintf("Starting after %d more jobs and SIGKILL, until ready", more), g.Restart)
	memory()
	s.report(row{measure: "Jobs still queued", value: float64(g.Client().Depth()), unit: count, must: exactly(jobs + more)})
	timed(fmt.Sprintf("From resuming until %d have reached the provider", more), func() {
		g.resume()
		s.until("the backlog to run", func() bool { return provider.Stats().Accepted >= more })
	})
}

func (s *stage) folderSize(dir string) (bytes int64) {
	testbed.Check(s, "measure "+dir, filepath.Walk(dir, func(_ string, file fs.FileInfo, err error) error {
		if err == nil {
			bytes += file.Size()
		}
		return err
	}))
	return bytes
}
