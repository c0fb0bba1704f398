package api

import "time"

// Process is one running `sluice serve`.
type Process struct {
	ID     string        `json:"id"`
	Roles  []string      `json:"roles"`
	Config ProcessConfig `json:"config,omitzero"`
}

// ProcessConfig is the configuration that a process runs.
type ProcessConfig struct {
	// LoadedAt is when it came into force, by a start or a reload.
	LoadedAt time.Time `json:"loaded_at"`
}
