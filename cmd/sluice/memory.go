package main

import (
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/metrics"
)

const (
	usualMaxBodies = 512 << 20
	// leastOverhead is the room for all that is not a body.
	leastOverhead = 256 << 20
)

// boundMemory makes the process's budget for bodies, which follows a reload, and has the collector follow it.
func (p *process) boundMemory() {
	container := containerLimit()
	p.memory = memory.New(0)
	apply := func() {
		cfg := p.settings.Current()
		bound := maxBodies(cfg.Memory, container)
		p.memory.SetLimit(bound)
		if bound > container/2 {
			p.log.Warn("memory.max_bodies is above half of the container's limit, so the process may be killed under load",
				"container", humanize.IBytes(uint64(container)))
		} else if bound/config.BodiesPerCall < int64(cfg.Jobs.MaxBody) {
			p.log.Warn("a call of jobs.max_body bytes will pass the memory bound; raise memory.max_bodies, or lower jobs.max_body",
				"bound", humanize.IBytes(uint64(bound)))
		}
	}
	apply()
	p.settings.OnChange(p.running, apply)
	metrics.WatchMemory(p.operations.registry, p.memory)
	tuneCollector(func() int64 { return processTarget(p.memory.Limit(), container) })
}

// containerLimit is the cgroup's limit, or a number above any memory if there is none.
func containerLimit() int64 {
	limit, err := memlimit.FromCgroup()
	if err != nil {
		return math.MaxInt64
	}
	return int64(min(limit, math.MaxInt64))
}

func maxBodies(cfg config.Memory, container int64) int64 {
	if cfg.MaxBodies > 0 {
		return int64(cfg.MaxBodies)
	}
	return min(usualMaxBodies, container/2)
}

// processTarget leaves a quarter of the container for the program's code, the kernel's socket buffers and a burst.
func processTarget(bound, container int64) int64 {
	return min(bound+max(bound/4, leastOverhead), container-container/4)
}

func (p *process) memoryUse() api.ProcessMemory {
	use := api.ProcessMemory{LimitBytes: p.memory.Limit()}
	for _, part := range memory.Parts {
		bytes, waiting := p.memory.Use(part)
		use.UsedBytes, use.Waiting = use.UsedBytes+bytes, use.Waiting+waiting
	}
	return use
}
