// Package history is the record of one chaos run, and the checker that judges it by Sluice's promises.
// It knows nothing of how the run was made.
package history

import (
	"time"

	"github.com/sluice-llm/sluice/internal/api"
)

// Time counts from the start of the run. Zero means never.
type Time = time.Duration

// History is all that the clients and the providers saw, and what was stored in the end.
type History struct {
	Rules Rules
	// Start and End bound the load and its faults. The hostile and the quiet tenant go on after End.
	Start, End Time
	Faults     []Fault
	// Ready is when every process was ready again after the last fault. Only a run with a hostile tenant notes it.
	Ready Time `json:",omitempty"`
	Jobs  []*Job
	// Calls are in the order in which they reached the providers.
	Calls []*Call
	// Feed is what readers of /v1/events got while the load ran.
	Feed []Outcome
	// Webhooks is nil in a run without a receiver.
	Webhooks *Webhooks `json:",omitempty"`

	// These were read from NATS and the database after the last fault.
	Outcomes []Outcome
	Ledger   []Row
	// Reported is the totals of GET /v1/usage.
	Reported  Amounts
	TierBooks TierBooks
	// LeftInQueue counts the queue's messages for which no one waits, by subject.
	LeftInQueue map[string]uint64
}

// Rules is what Sluice was configured with.
type Rules struct {
	Lease time.Duration
	// Limits has the providers' quotas, by name.
	Limits map[string]Limit
	// Contested is the provider for which the Backlog jobs compete, by these Weights.
	Contested string
	Weights   map[string]float64
	// FloodCap is how many Flood jobs may be queued.
	FloodCap int
	// Quiet is the tenant that must not be harmed by the Attacks of another.
	Quiet   string
	Attacks []Attack
	// Pool is nil in a run without one.
	Pool *Pool `json:",omitempty"`
	// Tier is nil in a run without the batch tier.
	Tier *Tier `json:",omitempty"`
	// Budget is nil in a run without one.
	Budget *Budget `json:",omitempty"`
}

// Pool names the providers that share the Pooled jobs.
type Pool struct {
	Members []string
	// Broken fails every call for a while. Overflow takes only jobs that have waited.
	Broken, Overflow string
}

// Attack is one thing that the hostile tenant does.
type Attack string

const (
	GiantMaxTokens Attack = "tokens"
	LargeBodies    Attack = "bodies"
	UnreadStreams  Attack = "streams"
	BrokenModel    Attack = "broken"
)

// Attacks lists them all.
var Attacks = []Attack{GiantMaxTokens, LargeBodies, UnreadStreams, BrokenModel}

// Limit is one quota. It may save up one second's worth.
type Limit struct {
	PerSecond   float64
	Concurrency int
}

// Kind is how a job is submitted and read.
type Kind string

const (
	Held       Kind = "held"
	HeldStream Kind = "held stream"
	Kept       Kind = "kept"
	KeptStream Kind = "kept stream"
	// A BatchLine is kept. It is accepted with its batch, and read from that batch's output.
	BatchLine Kind = "batch line"
	// Backlog jobs are all queued before the load, and Flood jobs go to a quota with next to no room.
	// Both are kept, and those that are left at the end are cancelled.
	Backlog Kind = "backlog"
	Flood   Kind = "flood"
)

// IsHeld reports whether such a job lives only as long as its connection.
func (k Kind) IsHeld() bool { return k == Held || k == HeldStream }

// Job is one client's dealings with one job.
type Job struct {
	// Name is unique in the run. The job's prompt and feature carry it.
	Name             string
	Kind             Kind
	Tenant, Priority string
	ID               string `json:",omitempty"`
	Attack           Attack `json:",omitempty"`
	// Pooled is set if it was sent to the pool, and Session if it is a turn of a conversation there.
	Pooled  bool   `json:",omitempty"`
	Session string `json:",omitempty"`
	// Batched is set if its first target is on the batch tier.
	Batched bool `json:",omitempty"`
	// Provider is the one that the client was told had answered.
	Provider string `json:",omitempty"`
	// Accepted is when a kept job got its 202.
	Sent, Accepted Time
	// Began is when a held call got its headers.
	Began Time `json:",omitempty"`
	// Answered is when the client had read an answer that is no stream.
	Answered Time `json:",omitempty"`
	// Cancelled is when the client first asked for that.
	Cancelled Time      `json:",omitempty"`
	Refusals  []Refusal `json:",omitempty"`
	Waits     []Wait    `json:",omitempty"`
	// Readings are the passes over an answer, each from its start.
	Readings []Reading `json:",omitempty"`
	// Unfinished says what the client still waited for when time was up.
	Unfinished string `json:",omitempty"`
}

// Refusal is a reply with an error status.
type Refusal struct {
	At     Time
	Status int
	Code   string
}

// Wait is one long-poll that got a reply.
type Wait struct {
	Topic      string
	Start, End Time
	// Due is when the client knew that the topic had been reached, if it did before this poll.
	Due Time `json:",omitempty"`
	// Signal is empty after a timeout. Read is the job's status on the other edge, just after a signal.
	Signal, Read api.JobStatus
}

// Ending is how a reading stopped.
type Ending string

const (
	// Complete is a whole answer, or a stream with its last event.
	Complete Ending = "complete"
	// Error is an error event, and Broken a connection that failed. Clients notice both.
	Error  Ending = "error"
	Broken Ending = "broken"
	// Closed is a body that ended properly before its last event, which clients take for complete.
	Closed Ending = "closed"
)

// Reading is the text that a client put together, over however many connections.
type Reading struct {
	Text    string
	Ending  Ending
	Resumes int `json:",omitempty"`
}

// Call is one call as its provider saw it.
type Call struct {
	Job, Provider string
	Start, End    Time
	// Answer is the whole text that the provider set out to send, and is unique to the call.
	Answer string
	// Failed is set if it sent an error instead.
	Failed bool `json:",omitempty"`
	Tokens Amounts
}

// Outcome is one sight of how a kept job ended.
type Outcome struct {
	ID, Name string
	Status   api.JobStatus
	Provider string
	// Code is that of its error, if it was read from storage.
	Code string `json:",omitempty"`
	// At is when it was stored, or for the feed when it was read.
	At Time
}

// Amounts are what the ledger sums.
type Amounts struct{ Requests, Input, Output int64 }

// Row is one job in the ledger.
type Row struct {
	ID, Name, Provider string
	Status             api.JobStatus
	Amounts
	Estimated bool `json:",omitempty"`
	// HasText is set if any column holds a piece of a prompt or an answer.
	HasText bool `json:",omitempty"`
}

// Action is what a fault does.
type Action string

const (
	Kill   Action = "kill"
	Freeze Action = "freeze"
	// Cut and Delay act on the connections between the target and NATS.
	Cut   Action = "cut"
	Delay Action = "delay"
)

// Role is a kind of process.
type Role string

const (
	Edge     Role = "edge"
	Worker   Role = "worker"
	Recorder Role = "recorder"
	NATS     Role = "nats"
	Postgres Role = "postgres"
)

// Fault is one thing that was done to one process, and undone at End.
type Fault struct {
	Action Action
	Role   Role
	// Index picks among the role's processes, unless LeaderOf names a stream.
	Index      int
	LeaderOf   string `json:",omitempty"`
	Start, End Time
}
