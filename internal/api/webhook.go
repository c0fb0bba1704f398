package api

import (
	"encoding/json"
	"time"
)

// WebhookEvent is the body that a webhook is sent. By its Type, Data is a Job, a TenantBatch, a BudgetUse or a ProviderOutage.
type WebhookEvent struct {
	Type      string          `json:"type"`
	Timestamp time.Time       `json:"timestamp"`
	Data      json.RawMessage `json:"data"`
}

// TenantBatch is the data of batch.ended.
type TenantBatch struct {
	Batch
	Tenant string `json:"tenant"`
}

// BudgetUse is the data of budget.warning and budget.exceeded.
type BudgetUse struct {
	Tenant string `json:"tenant"`
	Plan   string `json:"plan,omitempty"`
	// Budget is its key in the configuration, such as monthly_usd, and Period the UTC day or month.
	Budget string `json:"budget"`
	Period string `json:"period"`
	Hard   bool   `json:"hard"`
	// Limit and Spent are in that budget's unit. Used is Spent as a part of Limit.
	Limit float64 `json:"limit"`
	Spent float64 `json:"spent"`
	Used  float64 `json:"used"`
}

// ProviderOutage is the data of provider.down and provider.up. Without a Model it concerns the whole account.
type ProviderOutage struct {
	Provider string `json:"provider"`
	Model    string `json:"model,omitempty"`
	Tier     string `json:"tier,omitempty"`
	// Tenant is set if only that tenant's calls had failed.
	Tenant string    `json:"tenant,omitempty"`
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
}

// WebhookStatus is one receiver's backlog.
type WebhookStatus struct {
	Name string `json:"name"`
	// Backlog counts the events that it has not accepted yet.
	Backlog       int     `json:"backlog"`
	OldestSeconds float64 `json:"oldest_seconds"`
	// GivenUp counts the events that it will never get.
	GivenUp int64 `json:"given_up"`
	// FailingSince is set while its last try has failed. Error is in Sluice's own words, and never has the URL.
	FailingSince time.Time `json:"failing_since,omitzero"`
	Error        string    `json:"error,omitempty"`
	// Removed marks one that has a backlog, and is no longer in the configuration.
	Removed bool `json:"removed,omitempty"`
}
