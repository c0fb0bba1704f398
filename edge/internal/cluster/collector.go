package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
)

var (
	depthDesc     = prometheus.NewDesc("sluice_queue_depth", "Jobs that wait.", []string{"quota", "priority"}, nil)
	oldestDesc    = prometheus.NewDesc("sluice_queue_oldest_seconds", "Age of the oldest job that waits.", []string{"quota", "priority"}, nil)
	eligibleDesc  = prometheus.NewDesc("sluice_queue_oldest_eligible_seconds", "Age of the oldest job that its tenant's limits let start.", []string{"quota", "priority"}, nil)
	limitDesc     = prometheus.NewDesc("sluice_quota_limit", "A limit in force.", []string{"quota", "limit"}, nil)
	useDesc       = prometheus.NewDesc("sluice_quota_use", "Use in the units of a limit.", []string{"quota", "limit"}, nil)
	cooldownDesc  = prometheus.NewDesc("sluice_quota_cooldown_seconds", "What is left of a cool-down.", []string{"quota"}, nil)
	debtDesc      = prometheus.NewDesc("sluice_quota_debt_seconds", "Time until the rate has paid for calls larger than the burst.", []string{"quota"}, nil)
	unwrittenDesc = prometheus.NewDesc("sluice_quota_unwritten_tokens", "Tokens charged in the last minute for max_tokens, and not written.", []string{"quota"}, nil)
	upDesc        = prometheus.NewDesc("sluice_provider_up", "0 while an account is down, or all its endpoints in use.", []string{"provider"}, nil)
	workersDesc   = prometheus.NewDesc("sluice_workers", "Workers that are running.", nil, nil)
	backlogDesc   = prometheus.NewDesc("sluice_usage_backlog", "Messages of usage events that wait for the database.", nil, nil)
)

// Collector reports the whole cluster's status at each scrape, so the figures exist even while no worker
// runs. Quotas that come from a model pattern are summed by provider, since callers choose their names.
type Collector struct {
	View     *View
	Settings *config.Live
	// Running ends a scrape when the edge has stopped.
	Running context.Context
}

// Describe implements prometheus.Collector.
func (Collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		depthDesc, oldestDesc, limitDesc, useDesc, cooldownDesc, debtDesc, unwrittenDesc, upDesc, accountDesc, endpointDesc, workersDesc, backlogDesc,
		eligibleDesc, poolDepthDesc, poolOldestDesc, memberStateDesc, memberLimitDesc, memberUseDesc, memberCacheDesc,
		batchWaitingDesc, remoteOpenDesc, remoteLinesDesc, remoteOldestDesc,
		webhookBacklogDesc, webhookOldestDesc,
	} {
		descs <- desc
	}
}

type series struct {
	desc          *prometheus.Desc
	first, second string
}

// Collect implements prometheus.Collector.
func (c Collector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(c.Running, 3*time.Second)
	defer cancel()
	cfg := c.Settings.Current()
	status, err := c.View.Status(ctx, cfg)
	if err != nil {
		return // no figure is better than a wrong one, and the process's own metrics still show
	}
	values := map[series]float64{{desc: workersDesc}: float64(status.Workers), {desc: backlogDesc}: float64(status.UsageBacklog)}
	collectHealth(metrics, cfg, status)
	addBatchTier(values, cfg, status)
	collectWebhooks(metrics, status.Webhooks)
	for _, pool := range status.Pools {
		collectPool(metrics, pool)
	}
	fixed := cfg.FixedQuotas()
	for _, quota := range status.Quotas {
		if !slices.Contains(fixed, quota.Name) {
			quota.Name = jobs.OverflowQuota(quota.Provider)
		}
		addQuota(values, quota, status.At)
	}
	for series, value := range values {
		labels := slices.DeleteFunc([]string{series.first, series.second}, func(label string) bool { return label == "" })
		metrics <- prometheus.MustNewConstMetric(series.desc, prometheus.GaugeValue, value, labels...)
	}
}

func addQuota(values map[series]float64, quota api.QuotaStatus, now time.Time) {
	raise := func(s series, value float64) { values[s] = max(values[s], value) }
	for _, queue := range quota.Queues {
		values[series{depthDesc, quota.Name, queue.Priority}] += float64(queue.Depth)
		raise(series{oldestDesc, quota.Name, queue.Priority}, queue.OldestSeconds)
		raise(series{eligibleDesc, quota.Name, queue.Priority}, queue.OldestEligibleSeconds)
	}
	raise(series{cooldownDesc, quota.Name, ""}, 0)
	if quota.CooldownUntil != nil {
		raise(series{cooldownDesc, quota.Name, ""}, quota.CooldownUntil.Sub(now).Seconds())
	}
	raise(series{debtDesc, quota.Name, ""}, quota.DebtSeconds)
	values[series{unwrittenDesc, quota.Name, ""}] += quota.UnwrittenTPM
	use := quota.Use.ByName()
	for name, limit := range quota.Limits.ByName() {
		values[series{useDesc, quota.Name, name}] += use[name]
		if limit > 0 {
			values[series{limitDesc, quota.Name, name}] += limit
		}
	}
}
