package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sluice-llm/sluice/internal/memory"
)

// WatchMemory registers the gauges of a process's memory bound.
func WatchMemory(registry prometheus.Registerer, budget *memory.Budget) {
	gauge := func(name, help string, labels prometheus.Labels, read func() int64) {
		options := prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}
		promauto.With(registry).NewGaugeFunc(options, func() float64 { return float64(read()) })
	}
	gauge("sluice_memory_limit_bytes", "The bound on this process's bodies.", nil, budget.Limit)
	for _, part := range memory.Parts {
		labels := prometheus.Labels{"part": part.String()}
		gauge("sluice_memory_used_bytes", "Room that is claimed for bodies and their copies.", labels, func() int64 {
			bytes, _ := budget.Use(part)
			return bytes
		})
		gauge("sluice_memory_waiting", "Requests and answers that wait for room, and tenants whose jobs do.", labels, func() int64 {
			_, waiting := budget.Use(part)
			return int64(waiting)
		})
	}
}
