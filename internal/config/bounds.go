package config

import "time"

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
	// Retention is how long the record of a call is kept. Its totals are never removed. The default, zero, keeps all.
	Retention time.Duration `yaml:"retention"`
}
