package config

import "time"

// AnyTenant as a key's tenant lets it name any tenant and read all.
const AnyTenant = "*"

// Key is an API key given in the configuration.
type Key struct {
	Key         string `yaml:"key"`
	Tenant      string `yaml:"tenant"`
	Priority    string `yaml:"priority"`
	MaxPriority string `yaml:"max_priority"`
	// TenantHeader names a header that carries the tenant. Only for a key that may name any.
	TenantHeader string `yaml:"tenant_header"`
	// Models are those that it may use, and ExpiresAt is when it stops working. Nil means no limit.
	Models    *Scope     `yaml:"models"`
	ExpiresAt *time.Time `yaml:"expires_at"`
}

// CORS lists the origins whose pages may call the API.
type CORS struct {
	Origins []string `yaml:"origins"`
}

// Plan is what a tenant is allowed.
type Plan struct {
	// Models are those that its tenants may use. Nil means all.
	Models *Scope `yaml:"models"`

	Priority  string `yaml:"priority"`
	MaxQueued int    `yaml:"max_queued"`
	// MaxStored caps the bytes that each tenant has in kept jobs, files and batches. Zero leaves only its share.
	MaxStored ByteSize     `yaml:"max_stored"`
	Budget    Budget       `yaml:"budget"`
	Limits    TenantLimits `yaml:"limits"`
}

// TenantLimits bound each of a plan's tenants, across all quotas and workers. Zero means none.
type TenantLimits struct {
	RPM         float64 `yaml:"rpm"`
	TPM         float64 `yaml:"tpm"`
	Concurrency int     `yaml:"concurrency"`
}

// Budget caps a tenant's use per UTC day or month. Zero means no cap.
type Budget struct {
	DailyTokens   int64   `yaml:"daily_tokens"`
	MonthlyTokens int64   `yaml:"monthly_tokens"`
	DailyUSD      float64 `yaml:"daily_usd"`
	MonthlyUSD    float64 `yaml:"monthly_usd"`
	// Hard reserves each call's largest possible cost before it starts, so that the caps cannot be passed.
	Hard bool `yaml:"hard"`
}

// Tenant puts one tenant on a plan.
type Tenant struct {
	Plan string `yaml:"plan"`
}
