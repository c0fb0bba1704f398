package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// garbageAllowance is how much garbage may gather between collections. A busy process has a small
// heap, which Go's default would collect many times a second.
const garbageAllowance = 64 << 20

// collector tunes Go's garbage collector anew after each collection. GOGC and GOMEMLIMIT each override their half.
type collector struct {
	// target is the memory that the process should stay within.
	target           func() int64
	setsPace, limits bool
	// percent and limit were set last.
	percent int
	limit   int64
}

func tuneCollector(target func() int64) {
	collector{target: target, setsPace: os.Getenv("GOGC") == "", limits: os.Getenv("GOMEMLIMIT") == ""}.tune()
}

func (c collector) tune() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	live, stacks := samples[0].Value.Uint64(), samples[1].Value.Uint64()
	percent, limit := collectorPercent(live), softLimit(c.target(), int64(live+stacks))
	if c.setsPace && percent != c.percent {
		debug.SetGCPercent(percent)
	}
	if c.limits && limit != c.limit {
		debug.SetMemoryLimit(limit)
	}
	c.percent, c.limit = percent, limit
	runtime.AddCleanup(new(*byte), collector.tune, c)
}

// softLimit is the target, unless nearly that much is in use, as with very many connections or queued jobs.
// The collector would then run without a pause, and free nothing.
func softLimit(target, inUse int64) int64 { return max(target, inUse+inUse/8+garbageAllowance/2) }

func collectorPercent(live uint64) int {
	const least, most, step = 50, 800, 25
	return int(min(max(100*garbageAllowance/max(live, 1)/step*step, least), most))
}
