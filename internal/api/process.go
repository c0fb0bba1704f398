package api

import "time"

// Process is one running `sluice serve`.
type Process struct {
	ID    string   `json:"id"`
	Roles []string `json:"roles"`
	// Host is the name of its machine or pod, and Listen its address there.
	Host    string `json:"host,omitempty"`
	Listen  string `json:"listen,omitempty"`
	Version string `json:"version,omitempty"`
	// Outdated marks a worker whose version cannot reload. Only its ID and role are known.
	Outdated bool          `json:"outdated,omitempty"`
	Config   ProcessConfig `json:"config,omitzero"`
	Memory   ProcessMemory `json:"memory,omitzero"`
	// PriceList is left out by a recorder, which prices nothing.
	PriceList PriceList `json:"price_list,omitzero"`
	// MissingPermission is a subject that NATS does not let it publish to, so that a feature is off.
	MissingPermission string `json:"missing_permission,omitempty"`
	// MissingTenantPermission is such a subject that tenants' limits and hard budgets need.
	MissingTenantPermission string `json:"missing_tenant_permission,omitempty"`
}

// ProcessMemory is how much of memory.max_bodies a process uses.
type ProcessMemory struct {
	LimitBytes int64 `json:"limit_bytes"`
	UsedBytes  int64 `json:"used_bytes"`
	// Waiting counts the requests and answers that wait for room, and the tenants whose jobs do.
	Waiting int `json:"waiting"`
}

// ProcessConfig is the configuration that a process runs.
type ProcessConfig struct {
	// Digest is the same for processes whose files have the same reloadable settings, secrets aside.
	// It is empty for a process without a file.
	Digest string `json:"digest,omitempty"`
	// LoadedAt is when it came into force, by a start or a reload.
	LoadedAt time.Time `json:"loaded_at"`
	// NeedsRestart names the settings that the file changes, but that keep their running values.
	NeedsRestart []string `json:"needs_restart,omitempty"`
	// Error says why the last reload, at FailedAt, changed nothing. A good reload clears both.
	Error    string    `json:"error,omitempty"`
	FailedAt time.Time `json:"failed_at,omitzero"`
}
