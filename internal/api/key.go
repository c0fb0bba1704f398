package api

import "time"

// Key is an API key made at run time. POST /v1/keys takes one and answers it with its
// Secret, which is never shown again. DELETE /v1/keys/{id} revokes it.
type Key struct {
	ID           string     `json:"id,omitempty"`
	Name         string     `json:"name,omitempty"`
	Tenant       string     `json:"tenant,omitempty"`
	Admin        bool       `json:"admin,omitempty"`
	Priority     string     `json:"priority,omitempty"`
	MaxPriority  string     `json:"max_priority,omitempty"`
	TenantHeader string     `json:"tenant_header,omitempty"`
	CreatedAt    time.Time  `json:"created_at,omitzero"`
	RevokedAt    *time.Time `json:"revoked_at,omitempty"`
	Secret       string     `json:"key,omitempty"`
	// Models are the names and patterns that it may use, or nil for all. It is a pointer so that keys can be compared.
	Models    *[]string  `json:"models,omitempty"`
	ExpiresAt *time.Time `json:"expires_at,omitempty"`
}

// KeyList is the answer of GET /v1/keys.
type KeyList struct {
	Data []Key `json:"data"`
}
