// Package call makes one attempt at one job: it claims the job, sends it to the provider, and delivers the
// answer. What follows the attempt is decided by internal/lifecycle.
//
// A job has an owner, which says whether it may run and takes its answer. For a held call that is the edge
// (held.go), and for a kept job it is storage (kept.go).
package call

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
	"github.com/sluice-llm/sluice/workers/internal/health"
	"github.com/sluice-llm/sluice/workers/internal/routing"
)

var errUnwanted = errors.New("the job has ended or moved on")

// Runner makes a worker's calls, and finds the open ones for the signals that name them.
type Runner struct {
	node   *cluster.Node
	router *routing.Router
	health *health.Tracker
	count  atomic.Uint64
	// suspects is the room for jobs whose workers keep dying.
	suspects *semaphore.Weighted
	// rereads has a place for each queue message that is being read again.
	rereads chan struct{}
	slowest slowAnswers
	bundler *subjects.Bundler

	mu    sync.Mutex
	byID  map[string]*Call
	byJob map[string][]*Call
	// drained, if set, is closed when the last call ends.
	drained chan struct{}
}

// NewRunner returns a Runner with no calls.
func NewRunner(node *cluster.Node, router *routing.Router, health *health.Tracker) *Runner {
	return &Runner{
		node: node, router: router, health: health, suspects: semaphore.NewWeighted(suspectRoom), bundler: node.Bus.NewBundler(),
		rereads: make(chan struct{}, maxRereads), byID: map[string]*Call{}, byJob: map[string][]*Call{},
	}
}

// Open registers a call, which must then be run or closed. message is nil for a job that was offered.
// room is from Reserve.
func (r *Runner) Open(job *subjects.Job, message *Message, room *memory.Claim, from Dispatcher) *Call {
	c := &Call{runner: r, node: r.node, cfg: r.router.Current(), job: job, leg: job.Leg, message: message, Dispatcher: from}
	c.id = r.node.ID[len(r.node.ID)-12:] + strconv.FormatUint(r.count.Add(1), 36)
	c.ctx, c.abort = context.WithCancelCause(r.node.Grace)
	c.request, c.answer = room, r.node.Memory.Claim(memory.Receiving, job.Tenant)
	if job.Held() {
		c.owner = newHeldJob(c)
	} else {
		c.owner = &keptJob{Call: c}
		c.transcript.room = r.node.Memory.Claim(memory.Holding, job.Tenant)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byID[c.id] = c
	r.byJob[job.ID] = append(r.byJob[job.ID], c)
	return c
}

func (r *Runner) remove(c *Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byID, c.id)
	if rest := slices.DeleteFunc(r.byJob[c.job.ID], func(other *Call) bool { return other == c }); len(rest) > 0 {
		r.byJob[c.job.ID] = rest
	} else {
		delete(r.byJob, c.job.ID)
	}
	if len(r.byID) == 0 && r.drained != nil {
		close(r.drained)
		r.drained = nil
	}
}

func (r *Runner) find(id string) *Call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byID[id]
}

func (r *Runner) findHeld(id string) *heldJob {
	c := r.find(id)
	if c == nil {
		return nil
	}
	held, _ := c.owner.(*heldJob)
	return held
}

// RunsCall reports whether a call is open.
func (r *Runner) RunsCall(id string) bool { return r.find(id) != nil }

// Abort stops a job's calls whose Leg is at most leg.
func (r *Runner) Abort(job string, leg int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.byJob[job] {
		if c.leg <= leg {
			c.abort(errUnwanted)
		}
	}
}

// Notice passes an edge's news on to the held calls that it names.
func (r *Runner) Notice(notice subjects.Notice) {
	for _, id := range notice.Booked {
		if held := r.findHeld(id); held != nil {
			held.noteBooked()
		}
	}
	if held := r.findHeld(notice.Call); held != nil {
		held.noteRead(notice.Read)
	}
}

// Wait returns once no call is open.
func (r *Runner) Wait() {
	r.mu.Lock()
	if len(r.byID) == 0 {
		r.mu.Unlock()
		return
	}
	drained := make(chan struct{})
	r.drained = drained
	r.mu.Unlock()
	<-drained
}
