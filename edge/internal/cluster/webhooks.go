package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

var (
	webhookBacklogDesc = prometheus.NewDesc("sluice_webhook_backlog", "Events that a webhook has not accepted yet.", []string{"webhook"}, nil)
	webhookOldestDesc  = prometheus.NewDesc("sluice_webhook_oldest_seconds", "Age of the oldest event that a webhook has not accepted.", []string{"webhook"}, nil)
)

const webhookPermissionNote = "%s may not publish to %s, which webhooks need. Give its NATS user the permissions of this version, and restart it."

// addWebhooks gives the status its webhooks, and a note for each process that keeps events from them.
func (v *View) addWebhooks(ctx context.Context, cfg *config.Config, status *api.Status) (err error) {
	if len(cfg.Webhooks) == 0 {
		return nil
	}
	names := make([]string, len(cfg.Webhooks))
	for i, webhook := range cfg.Webhooks {
		names[i] = webhook.Name
	}
	status.Webhooks, err = v.Bus.WebhookStatuses(ctx, names)
	for _, process := range v.Processes.Live() {
		if process.MissingForWebhooks != "" {
			status.Notes = append(status.Notes, fmt.Sprintf(webhookPermissionNote, process.ID, process.MissingForWebhooks))
		}
	}
	for _, process := range status.Processes {
		if process.Outdated {
			status.Notes = append(status.Notes, process.ID+" must be upgraded: webhooks miss the events that a worker of the first release handles.")
		}
	}
	if errors.Is(err, subjects.ErrNotPermitted) {
		return nil
	}
	return err
}

func collectWebhooks(metrics chan<- prometheus.Metric, webhooks []api.WebhookStatus) {
	for _, webhook := range webhooks {
		if !webhook.Removed {
			metrics <- prometheus.MustNewConstMetric(webhookBacklogDesc, prometheus.GaugeValue, float64(webhook.Backlog), webhook.Name)
			metrics <- prometheus.MustNewConstMetric(webhookOldestDesc, prometheus.GaugeValue, webhook.OldestSeconds, webhook.Name)
		}
	}
}
