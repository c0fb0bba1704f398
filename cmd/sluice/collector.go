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

// tuneCollector sets the garbage collector's percentage anew after each collection, unless GOGC is set.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		paceCollector(0)
	}
}

func paceCollector(previous int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := collectorPercent(live[0].Value.Uint64())
	if percent != previous {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), paceCollector, percent)
}

func collectorPercent(live uint64) int {
	const least, most, step = 50, 800, 50
	return int(min(max(100*garbageAllowance/max(live, 1)/step*step, least), most))
}
