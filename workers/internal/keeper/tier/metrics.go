package tier

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics counts what one worker has done on the batch tier.
type Metrics struct {
	batches, lines *prometheus.CounterVec
}

// NewMetrics registers the metrics.
func NewMetrics(registry prometheus.Registerer) *Metrics {
	counter := func(name, help string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"provider", "event"})
	}
	return &Metrics{
		batches: counter("sluice_remote_batches_total", "Remote batches that were made, found after a lost reply, refused, cancelled, read or lost."),
		lines:   counter("sluice_remote_lines_total", "Lines of remote batches that were sent, answered, failed, unfinished or late."),
	}
}
