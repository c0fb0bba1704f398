// Package config reads and checks Sluice's configuration, and holds the one in force.
package config

import (
	"time"

	"github.com/sluice-llm/sluice/internal/prices"
)

// Config is a whole configuration, with its defaults filled in.
type Config struct {
	// Listen is where every role serves /healthz, /readyz and /metrics, and the edge its API.
	Listen  string `yaml:"listen"`
	DataDir string `yaml:"data_dir"`

	NATS     NATS     `yaml:"nats"`
	Database Database `yaml:"database"`

	Providers map[string]Provider `yaml:"providers"`
	Pools     map[string]Pool     `yaml:"pools"`
	// Models maps a name that clients send, or a pattern with *, to its targets in fallback order.
	Models map[string][]Target `yaml:"models"`

	// PriceList is a file or URL in LiteLLM's format. ListedPrices is no setting: it has what was last read from there,
	// and a reload passes it on.
	PriceList    string `yaml:"price_list"`
	ListedPrices *prices.Latest

	// Priorities are listed highest first.
	Priorities      []Priority `yaml:"priorities"`
	DefaultPriority string     `yaml:"default_priority"`
	Scheduling      Scheduling `yaml:"scheduling"`

	Keys     []Key  `yaml:"keys"`
	AdminKey string `yaml:"admin_key"`
	CORS     CORS   `yaml:"cors"`

	Plans       map[string]Plan `yaml:"plans"`
	DefaultPlan string          `yaml:"default_plan"`
	// Tenants lists only those that are not on the default plan.
	Tenants map[string]Tenant `yaml:"tenants"`

	Webhooks []Webhook `yaml:"webhooks"`

	Retry    Retry    `yaml:"retry"`
	Timeouts Timeouts `yaml:"timeouts"`
	Jobs     Jobs     `yaml:"jobs"`
	Batches  Batches  `yaml:"batches"`
	Worker   Worker   `yaml:"worker"`
	Memory   Memory   `yaml:"memory"`
	Usage    Usage    `yaml:"usage"`
	Log      Log      `yaml:"log"`
}

// NATS says which server to join, or how to run the embedded one.
type NATS struct {
	// URL names an outside server or cluster, comma-separated. Empty embeds one.
	URL string `yaml:"url"`
	// MonitorURL is an outside server's monitoring port, where the storage guard reads that server's limit.
	// Without it the guard knows only the account's.
	MonitorURL string `yaml:"monitor_url"`
	// Listen is the embedded server's address, or "off". Left out, it is 127.0.0.1:4222 if that is free.
	Listen   string `yaml:"listen"`
	Replicas int    `yaml:"replicas"`
	// Sync is how often the embedded server's data is synced to the disk: what a power cut can lose. Default 1s.
	Sync Sync `yaml:"sync"`

	// User and Password, or Token, log in to an outside server. The embedded one requires them of its clients.
	User      string `yaml:"user"`
	Password  string `yaml:"password"`
	Token     string `yaml:"token"`
	CredsFile string `yaml:"creds_file"`
	TLS       TLS    `yaml:"tls"`
}

// Sync is a duration, or "always".
type Sync struct {
	Always   bool
	Interval time.Duration
}

// TLS holds the files for a TLS connection to NATS.
type TLS struct {
	CAFile   string `yaml:"ca_file"`
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
}

// Database says where the ledger is. An empty URL means SQLite in the data directory.
type Database struct {
	URL string `yaml:"url"`
}

// Provider is one account at one server.
type Provider struct {
	// API is openai (the default), azure or anthropic.
	API        string `yaml:"api"`
	BaseURL    string `yaml:"base_url"`
	APIKey     string `yaml:"api_key"`
	APIKeyFile string `yaml:"api_key_file"`
	// Auth is key (the default), or entra, google or aws for that cloud's credential chain.
	Auth string `yaml:"auth"`
	// APIVersion selects Azure's classic routes, or Anthropic's version for translated calls.
	APIVersion string `yaml:"api_version"`
	// Dialects are those of chat, responses and messages that it is sent untranslated. The default is messages for
	// anthropic, and else the other two.
	Dialects []string `yaml:"dialects"`
	// Headers are sent with every call. Their values are treated as secrets.
	Headers map[string]string `yaml:"headers"`
	// PricePrefix is tried first in the price list, as in groq/NAME. It defaults to that of a well-known host.
	PricePrefix string `yaml:"price_prefix"`
	// TokenCounting defaults to actual for anthropic, larger for OpenAI's own host, else reserved.
	TokenCounting TokenCounting    `yaml:"token_counting"`
	Limits        Limits           `yaml:"limits"`
	Models        map[string]Model `yaml:"models"`
	// Batch is for its targets with tier: batch.
	Batch Batch `yaml:"batch"`
}

// TokenCounting is what a provider charges against its token limit.
type TokenCounting string

const (
	// CountReserved charges the prompt plus max_tokens, and refunds nothing.
	CountReserved TokenCounting = "reserved"
	// CountLarger charges the larger of the prompt and max_tokens.
	CountLarger TokenCounting = "larger"
	// CountActual charges the tokens really read and written.
	CountActual TokenCounting = "actual"
)

// Model holds the settings of one of a provider's models.
type Model struct {
	Limits Limits `yaml:"limits"`
	Price  *Price `yaml:"price"`
	// PriceAs is its name in the price list.
	PriceAs string `yaml:"price_as"`
	// MaxOutput is the most tokens of one answer, for a call that sets no max_tokens. It defaults to the price list's.
	MaxOutput int64 `yaml:"max_output"`
}

// Limits bound a quota across all workers. Zero means not set.
type Limits struct {
	RPM         float64 `yaml:"rpm"`
	TPM         float64 `yaml:"tpm"`
	InputTPM    float64 `yaml:"input_tpm"`
	OutputTPM   float64 `yaml:"output_tpm"`
	RPD         int     `yaml:"rpd"`
	Concurrency int     `yaml:"concurrency"`
	// Burst is how much unused allowance may be saved up. Zero means one second.
	Burst time.Duration `yaml:"burst"`
}

// Target is one place where a model name can be served.
type Target struct {
	// It has a Provider or a Pool.
	Provider string `yaml:"provider"`
	Pool     string `yaml:"pool"`
	// Model is the provider's name for it. Empty passes the client's name on.
	Model string `yaml:"model"`
	// Priorities that may use this target. Empty means all.
	Priorities []string `yaml:"priorities"`
	// MaxWait is how long a job waits for its turn here before it moves on. Zero means no limit.
	MaxWait time.Duration `yaml:"max_wait"`
	// FallbackOn names the rejections that also move a job on.
	FallbackOn []string `yaml:"fallback_on"`
	// Drop names fields of the body to leave out before translation, and Set has those to set after it.
	Drop []string `yaml:"drop"`
	Set  Fields   `yaml:"set"`
	// Tier is the provider's service tier. Empty is the standard one.
	Tier string `yaml:"tier"`
}

// The rejections that a target's fallback_on can name.
const (
	ContextLength = "context_length"
	ContentFilter = "content_filter"
)

// Priority is one class of work.
type Priority struct {
	Name   string  `yaml:"name"`
	Weight float64 `yaml:"weight"`
	// MaxShare caps its part of a quota's slots and rates, from 0 to 1. Zero means no cap.
	MaxShare float64 `yaml:"max_share"`
}

// Scheduling is how priorities share a quota.
type Scheduling string

const (
	Weighted Scheduling = "weighted"
	Strict   Scheduling = "strict"
)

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

// Retry says what follows a failed call.
type Retry struct {
	// MaxAttempts counts failed calls on the last target; earlier targets get one. Default 5.
	MaxAttempts int `yaml:"max_attempts"`
	// Base and Cap bound the backoff, which doubles with full jitter. Defaults 500ms and 60s.
	Base time.Duration `yaml:"base"`
	Cap  time.Duration `yaml:"cap"`
	// FallbackAfter is the longest cool-down that a job waits for before it moves to its next target. Default 5s.
	FallbackAfter time.Duration `yaml:"fallback_after"`
}

// Backoff is the longest wait after that many failures.
func (r Retry) Backoff(failures int) time.Duration {
	ceiling := r.Base
	for ; failures > 1 && ceiling < r.Cap; failures-- {
		ceiling *= 2
	}
	return min(ceiling, r.Cap)
}

// Timeouts limit how long a call to a provider, or a shutdown, may take.
type Timeouts struct {
	// Connect defaults to 10s.
	Connect time.Duration `yaml:"connect"`
	// FirstByte defaults to 10m, since a reasoning model may think that long before a whole answer.
	FirstByte time.Duration `yaml:"first_byte"`
	// Silence is the longest gap within an answer. Default 5m.
	Silence time.Duration `yaml:"silence"`
	// Call limits a whole call, which also stops an endless stream. Default 1h.
	Call time.Duration `yaml:"call"`
	// Flex is the least that each of those three is for a target on the flex tier. Default 20m, since providers may
	// queue such a call for 15.
	Flex time.Duration `yaml:"flex"`
	// Shutdown is how long calls under way may take to finish after SIGTERM. Default 25s.
	Shutdown time.Duration `yaml:"shutdown"`
}

// Jobs bounds the life, number and size of jobs.
type Jobs struct {
	// Lease is how long until another process takes over a dead one's work. Shorter recovers sooner,
	// and risks a second paid call when a process only stalls. Default 30s.
	Lease time.Duration `yaml:"lease"`
	// ExpiresIn ends a job that has not finished. Default 168h.
	ExpiresIn time.Duration `yaml:"expires_in"`
	// Retention is how long a finished job's prompt and answer are kept. Default 24h.
	Retention time.Duration `yaml:"retention"`
	// MaxQueued defaults to 1,000,000, and MaxQueuedPerTenant to nine tenths of it, rounded up.
	MaxQueued          int `yaml:"max_queued"`
	MaxQueuedPerTenant int `yaml:"max_queued_per_tenant"`
	// MaxBody bounds a request and an answer. Default 32MiB.
	MaxBody ByteSize `yaml:"max_body"`
	// MaxWaiters caps the long-polls, stream readers and idempotent calls on one edge. Default 20,000.
	MaxWaiters int `yaml:"max_waiters"`
	// MaxLanes caps the queue's consumers; beyond that, tenants take turns to have one. Default 512.
	MaxLanes int `yaml:"max_lanes"`
	// MaxResponseIDs caps the ids of stored responses and their items whose tenant and account Sluice remembers.
	// Default 1,000,000.
	MaxResponseIDs int `yaml:"max_response_ids"`
}

// Batches bounds batch files.
type Batches struct {
	// MaxFile defaults to 200MiB, MaxLines to 50,000 and Retention to 720h.
	MaxFile   ByteSize      `yaml:"max_file"`
	MaxLines  int           `yaml:"max_lines"`
	Retention time.Duration `yaml:"retention"`
}

// Worker bounds one worker process.
type Worker struct {
	// MaxCalls is how many calls it has open at once, over all quotas. Default 4,096.
	MaxCalls int `yaml:"max_calls"`
}

// Memory bounds what one process holds in memory.
type Memory struct {
	// MaxBodies is the most bytes of requests and answers, with their copies. More lets more large calls run at once.
	// Zero, the default, means 512MiB, or half of the container's limit if that is less.
	MaxBodies ByteSize `yaml:"max_bodies"`
}

// BodiesPerCall is how many times jobs.max_body the bound must be: an edge and a worker each hold a body and a copy.
const BodiesPerCall = 4

// Usage bounds the events that wait for the database, and how long the ledger keeps them.
type Usage struct {
	// MaxBuffer is the usage stream's size. Past it new events are dropped. Default 1GiB.
	MaxBuffer ByteSize `yaml:"max_buffer"`
	// Retention is how long the record of a call is kept. Its totals stay for good. The default, zero, keeps all.
	Retention time.Duration `yaml:"retention"`
}

// Log says how to log.
type Log struct {
	// Level is debug, info (the default), warn or error. Format is text (the default) or json.
	Level  string `yaml:"level"`
	Format string `yaml:"format"`
}

// ByteSize is a number of bytes, written like 32MiB.
type ByteSize int64

// Roles are the parts of Sluice that one process runs.
type Roles struct {
	Edge, Worker, Recorder bool
}
