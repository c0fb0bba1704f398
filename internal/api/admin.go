package api

import "time"

// Status is the answer of GET /v1/status.
type Status struct {
	At      time.Time `json:"at"`
	Workers int       `json:"workers"`
	// Priorities are the configured names, highest first.
	Priorities []string      `json:"priorities"`
	Quotas     []QuotaStatus `json:"quotas"`
	Pauses     []Pause       `json:"pauses"`
	// Pools are the configured ones.
	Pools []PoolStatus `json:"pools,omitempty"`
	// Providers has the health of each account and its endpoints.
	Providers []ProviderHealth `json:"providers,omitempty"`
	// Webhooks are the configured ones, in their order, and then any that was removed and has a backlog.
	Webhooks []WebhookStatus `json:"webhooks,omitempty"`
	// Tenants has those that wait for their own limits or are near a budget: a hundred of each kind at most.
	// OwnLimitWaiting counts the queued jobs of all that wait.
	Tenants         []TenantStatus `json:"tenants,omitempty"`
	OwnLimitWaiting int            `json:"own_limit_waiting,omitempty"`
	// RemoteBatches are the open ones, oldest first. BatchQueues has the jobs that wait for one.
	RemoteBatches []RemoteBatch `json:"remote_batches,omitempty"`
	BatchQueues   []BatchQueue  `json:"batch_queues,omitempty"`
	// UsageBacklog counts the messages of usage events that wait for the database.
	UsageBacklog uint64 `json:"usage_backlog"`
	// Storage is left out by an edge of the first release.
	Storage Storage `json:"storage,omitzero"`
	// Processes are those that this edge has heard from. Notes say which may be missing, and what else needs an operator.
	Processes []Process `json:"processes,omitempty"`
	Notes     []string  `json:"notes,omitempty"`
}

// QuotaStatus is one quota at this moment. Its name is "provider" or "provider/model".
type QuotaStatus struct {
	Name     string `json:"name"`
	Provider string `json:"provider"`
	// Limits are those in force, and Sources says for each where it comes from:
	// config, override, learned or guessed.
	Limits  Limits            `json:"limits"`
	Sources map[string]string `json:"sources"`
	// Use is what was used in the last minute (rpd: the last day; concurrency: now).
	Use           Limits       `json:"use"`
	CooldownUntil *time.Time   `json:"cooldown_until,omitempty"`
	Outage        *Outage      `json:"outage,omitempty"`
	Paused        bool         `json:"paused"`
	Queues        []QueueDepth `json:"queues"`
	// Charged is what the calls that began in the last minute count for against the rates. It can be far more than Use.
	Charged Limits `json:"charged,omitzero"`
	// Waits are the reasons for the depth of Queues, the commonest first. Pooled jobs have theirs in their pool.
	Waits []Wait `json:"waits,omitempty"`
	// DebtSeconds is how long calls wait until the rate has paid for earlier ones that were larger than the burst.
	DebtSeconds float64 `json:"debt_seconds,omitempty"`
	// TokenCounting is set where there is a tpm. UnwrittenTPM is what it charged in the last minute for max_tokens
	// that were not written, and Note says what to do if that is much.
	TokenCounting string  `json:"token_counting,omitempty"`
	UnwrittenTPM  float64 `json:"unwritten_tpm,omitempty"`
	Note          string  `json:"note,omitempty"`
}

// Limits bound a quota. Zero means none.
type Limits struct {
	RPM          float64 `json:"rpm,omitempty"`
	TPM          float64 `json:"tpm,omitempty"`
	InputTPM     float64 `json:"input_tpm,omitempty"`
	OutputTPM    float64 `json:"output_tpm,omitempty"`
	RPD          int     `json:"rpd,omitempty"`
	Concurrency  int     `json:"concurrency,omitempty"`
	BurstSeconds float64 `json:"burst_seconds,omitempty"`
}

// ByName returns the limits under the names that the configuration gives them, without the burst.
func (l Limits) ByName() map[string]float64 {
	return map[string]float64{
		"rpm": l.RPM, "tpm": l.TPM, "input_tpm": l.InputTPM, "output_tpm": l.OutputTPM,
		"rpd": float64(l.RPD), "concurrency": float64(l.Concurrency),
	}
}

// Outage says that a quota's account is down, or all of its endpoints that are in use. Reason is an error code.
type Outage struct {
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
}

// QueueDepth is what waits at one priority of a quota or a pool.
type QueueDepth struct {
	Priority      string  `json:"priority"`
	Depth         int     `json:"depth"`
	OldestSeconds float64 `json:"oldest_seconds"`
	// OldestEligibleSeconds leaves out the jobs that wait for their tenant's own limits.
	OldestEligibleSeconds float64 `json:"oldest_eligible_seconds,omitempty"`
	// Pooled is the part of a quota's Depth that waits in pools. Each such job is counted under one member's quota,
	// although another member may take it.
	Pooled int `json:"pooled,omitempty"`
}

// LimitsChange is the body of PUT /v1/limits, which answers with the quota's QuotaStatus.
// A limit that is left out stays; zero returns it to the configured value; Reset returns them all,
// and clears the quota's debt and cool-down.
type LimitsChange struct {
	Quota        string   `json:"quota"`
	Reset        bool     `json:"reset,omitempty"`
	RPM          *float64 `json:"rpm,omitempty"`
	TPM          *float64 `json:"tpm,omitempty"`
	InputTPM     *float64 `json:"input_tpm,omitempty"`
	OutputTPM    *float64 `json:"output_tpm,omitempty"`
	RPD          *int     `json:"rpd,omitempty"`
	Concurrency  *int     `json:"concurrency,omitempty"`
	BurstSeconds *float64 `json:"burst_seconds,omitempty"`
}

// Pause holds back the jobs that match all of its fields; an empty one holds back everything.
// It is the body of POST /v1/pause and POST /v1/resume, which answer with Pauses.
// Resuming an empty one lifts every pause.
type Pause struct {
	Provider string `json:"provider,omitempty"`
	Tenant   string `json:"tenant,omitempty"`
	Priority string `json:"priority,omitempty"`
}

// Pauses lists the pauses in force.
type Pauses struct {
	Data []Pause `json:"data"`
}
