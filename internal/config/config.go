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

// Log says how to log.
type Log struct {
	// Level is debug, info (the default), warn or error. Format is text (the default) or json.
	Level  string `yaml:"level"`
	Format string `yaml:"format"`
}

// ByteSize is a number of bytes, written like 32MiB.
type ByteSize int64
