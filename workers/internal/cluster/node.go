// Package cluster is a worker's view of the processes around it: the time that they share, the controls
// that operators have set, which workers are alive, and which edges have gone silent.
package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/subjects"
)

// RetryPause is how long a worker waits before it repeats a step that NATS has failed.
const RetryPause = 250 * time.Millisecond

// warningGap is the least time between two warnings about the same step.
const warningGap = 10 * time.Second

// Node is one worker as a member of the cluster.
type Node struct {
	role.Env
	*role.Stages
	ID        string
	StartedAt time.Time
	Clock     Clock
	Controls  *subjects.ControlsWatch

	roster *subjects.Roster
	edges  silentEdges
	// warnings holds a *rate.Sometimes for each step, so that one failing step cannot hide another.
	warnings sync.Map
}

// NewNode returns a Node that has not joined yet.
func NewNode(env role.Env) *Node {
	return &Node{Env: env, Stages: role.NewStages(), ID: subjects.NewID("worker"), StartedAt: time.Now()}
}

// Join follows the controls and the heartbeats until the worker has stopped. The callbacks are those of
// subjects.Bus.WatchControls.
func (n *Node) Join(controlsChanged func(), quotaChanged func(string, uint64, func() (subjects.Quota, error))) (err error) {
	n.Controls, err = n.Bus.WatchControls(n.Running, controlsChanged, quotaChanged)
	if err != nil {
		return err
	}
	n.roster, err = n.Bus.NewRoster()
	if err == nil {
		context.AfterFunc(n.Running, n.roster.Close)
	}
	return err
}

// Config returns the configuration in force.
func (n *Node) Config() *config.Config { return n.Settings.Current() }

// Lease is jobs.lease, which no reload changes.
func (n *Node) Lease() time.Duration { return n.Config().Jobs.Lease }

// Paused reports whether a pause covers the lane.
func (n *Node) Paused(lane subjects.Lane) bool { return n.Controls.Current().Paused(lane) }

// Peers returns the latest heartbeat of each other live worker.
func (n *Node) Peers() []subjects.Heartbeat {
	return slices.DeleteFunc(n.roster.Heartbeats(), func(h subjects.Heartbeat) bool { return h.Worker == n.ID })
}

// KnowsPeers reports whether the worker has run long enough to have heard from every live process.
func (n *Node) KnowsPeers() bool { return time.Since(n.StartedAt) > 2*subjects.HeartbeatInterval }

// BesideRelease reports whether a worker of the first release may be live. It cannot serve a branch of a queue.
func (n *Node) BesideRelease() bool {
	return !n.KnowsPeers() || slices.ContainsFunc(n.Peers(), func(h subjects.Heartbeat) bool { return h.Process == "" })
}

// Roster has the live workers' heartbeats, once the node has joined.
func (n *Node) Roster() *subjects.Roster { return n.roster }

// HasLeft reports whether a worker has stopped or died.
func (n *Node) HasLeft(worker string) bool {
	return n.KnowsPeers() && !slices.ContainsFunc(n.roster.Heartbeats(), func(h subjects.Heartbeat) bool { return h.Worker == worker })
}

// Warn logs the failure of a step that will be repeated. It does nothing if err is nil.
func (n *Node) Warn(step string, err error) {
	if err == nil || n.Running.Err() != nil || errors.Is(err, context.Canceled) {
		return
	}
	limit, _ := n.warnings.LoadOrStore(step, &rate.Sometimes{Interval: warningGap})
	limit.(*rate.Sometimes).Do(func() { n.Log.Warn("a step failed and will be repeated", "step", step, "error", err) })
}
