package reload

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type reloadMetrics struct {
	applied, refused                      prometheus.Counter
	lastFailed, loadedAt, restartsPending prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer) reloadMetrics {
	gauge := func(name, help string) prometheus.Gauge {
		return promauto.With(registry).NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	reloads := promauto.With(registry).NewCounterVec(
		prometheus.CounterOpts{Name: "sluice_config_reloads_total", Help: "Reloads of the configuration file."}, []string{"result"})
	m := reloadMetrics{
		applied: reloads.WithLabelValues("succeeded"), refused: reloads.WithLabelValues("failed"),
		lastFailed:      gauge("sluice_config_reload_failed", "1 if the last reload failed, so that an older configuration runs."),
		loadedAt:        gauge("sluice_config_loaded_timestamp_seconds", "When the running configuration was loaded."),
		restartsPending: gauge("sluice_config_restart_pending", "Changed settings that wait for a restart."),
	}
	m.loadedAt.SetToCurrentTime()
	return m
}

func (m reloadMetrics) succeeded(needRestart int) {
	m.lastFailed.Set(0)
	m.loadedAt.SetToCurrentTime()
	m.restartsPending.Set(float64(needRestart))
	m.applied.Inc()
}

func (m reloadMetrics) failed() {
	m.lastFailed.Set(1)
	m.refused.Inc()
}
