package api

import "time"

// PoolStatus is one pool at this moment. Its name has no "@".
type PoolStatus struct {
	Name    string         `json:"name"`
	Paused  bool           `json:"paused"`
	Queues  []QueueDepth   `json:"queues"`
	Members []MemberStatus `json:"members"`
	Waits   []Wait         `json:"waits,omitempty"`
}

// MemberStatus is a pool's member under one quota. A member that spends several quotas, one for each model, is listed
// once for each. Its figures are the quota's, so they include calls that did not come through the pool.
type MemberStatus struct {
	// Name is the provider, or "provider/model" for a member that has a model of its own.
	Name     string `json:"name"`
	Provider string `json:"provider"`
	// Model is empty if the quota serves several, or if callers choose it. Quota is empty until they have.
	Model    string `json:"model,omitempty"`
	Quota    string `json:"quota,omitempty"`
	Overflow bool   `json:"overflow"`
	Limits   Limits `json:"limits"`
	Use      Limits `json:"use"`
	// CacheShare is the part of the last minute's prompt tokens that the provider read from its cache, from 0 to 1.
	// It is nil if there were none.
	CacheShare *float64 `json:"cache_share,omitempty"`
	Health
	// DownModels are those that are down while the member is up for others.
	DownModels    []string  `json:"down_models,omitempty"`
	Paused        bool      `json:"paused"`
	CooldownUntil time.Time `json:"cooldown_until,omitzero"`
}
