// Package metrics holds the Prometheus metrics that a process counts itself. No label takes text
// from a caller: they are names from the configuration, or from fixed lists.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
)

// Set is one process's metrics.
type Set struct {
	Registry prometheus.Registerer

	Requests, Refusals                  *prometheus.CounterVec
	Outcomes, Fallbacks                 *prometheus.CounterVec
	Calls, Throttled, Retries           *prometheus.CounterVec
	QueueWait, FirstToken, CallDuration *prometheus.HistogramVec
	UsageDropped                        prometheus.Counter
	Panics, Takeovers                   prometheus.Counter
}

// New registers the metrics.
func New(registry prometheus.Registerer, cfg *config.Config) *Set {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help, label string) *prometheus.HistogramVec {
		buckets := []float64{.005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800, 7200}
		return promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{label})
	}
	s := &Set{
		Registry:     registry,
		Requests:     counter("sluice_http_requests_total", "Requests to the edge.", "route", "status"),
		Refusals:     counter("sluice_refusals_total", "Sluice's own error replies.", "code"),
		Outcomes:     counter("sluice_outcomes_total", "Jobs that ended.", "priority", "status"),
		Fallbacks:    counter("sluice_fallbacks_total", "Jobs that left a provider for their next target.", "provider"),
		Calls:        counter("sluice_provider_calls_total", "Calls to providers.", "provider", "result"),
		Throttled:    counter("sluice_throttled_total", "Calls that a provider refused with a 429.", "provider"),
		Retries:      counter("sluice_retries_total", "Failed calls that will be made again on the same target.", "provider"),
		QueueWait:    histogram("sluice_queue_wait_seconds", "Time from joining a queue to the start of a call.", "priority"),
		FirstToken:   histogram("sluice_first_token_seconds", "Time from the start of a streamed call to its first text.", "provider"),
		CallDuration: histogram("sluice_call_seconds", "Length of a call.", "provider"),
		Panics:       counter("sluice_panics_total", "Panics that a worker recovered from.").WithLabelValues(),
		Takeovers:    counter("sluice_takeovers_total", "Times that a job was taken from a dead or silent worker.").WithLabelValues(),
		UsageDropped: counter("sluice_usage_dropped_total", "Usage events lost because the usage stream was full.").WithLabelValues(),
	}
	s.StartSeries(cfg)
	return s
}

// StartSeries starts the series of a configuration's providers, pools and priorities at zero, so that
// their first increase shows in a rate. Series that exist keep their values.
func (s *Set) StartSeries(cfg *config.Config) {
	for _, target := range cfg.TargetNames() {
		s.Fallbacks.WithLabelValues(target)
	}
	for provider := range cfg.Providers {
		s.Throttled.WithLabelValues(provider)
		s.Retries.WithLabelValues(provider)
		s.FirstToken.WithLabelValues(provider)
		s.CallDuration.WithLabelValues(provider)
	}
	for _, priority := range cfg.Priorities {
		s.QueueWait.WithLabelValues(priority.Name)
		for _, status := range []api.JobStatus{api.Succeeded, api.Failed, api.Cancelled, api.Expired} {
			s.Outcomes.WithLabelValues(priority.Name, string(status))
		}
	}
}

// Gauge registers a gauge that is read at each scrape.
func (s *Set) Gauge(name, help string, read func() int) {
	promauto.With(s.Registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
}
