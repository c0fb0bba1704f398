package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
)

const (
	// maxOpen bounds the steady load's open jobs. Past it, in a stall, new ones start late.
	maxOpen = 1500
	// One held call goes with every heldEvery kept jobs.
	heldEvery     = 6
	floodInterval = 100 * time.Millisecond
)

// team is a tenant and the priority of its jobs.
type team struct{ tenant, priority string }

var (
	steadyTeams = []team{{"amber", "high"}, {"blue", "high"}, {"coral", "low"}, {"dove", "low"}}
	rivalTeams  = []team{{"east", "high"}, {"north", "high"}, {"south", "low"}, {"west", "low"}}
	floodTeam   = team{floodTenant, "low"}
)

// load is all the clients. Its context ends when they are out of time.
type load struct {
	*edges
	ctx context.Context

	mu   sync.Mutex
	jobs []*history.Job
	// lingering are the clients whose jobs are not meant to finish within the run.
	lingering []*client
	feed      []history.Outcome
}

func newLoad(ctx context.Context, r *rig) *load {
	transport := &http.Transport{MaxIdleConnsPerHost: maxOpen}
	r.t.Cleanup(transport.CloseIdleConnections)
	l := &load{ctx: ctx, edges: &edges{http: &http.Client{Transport: transport}, clock: r.clock}}
	for _, edge := range r.sluices[history.Edge] {
		l.urls = append(l.urls, edge.URL)
	}
	return l
}

// visitor is a client without a job.
func (l *load) visitor(ctx context.Context) *client {
	return &client{edges: l.edges, ctx: ctx, Job: &history.Job{}}
}

func (l *load) newClient(kind history.Kind, team team) *client {
	l.mu.Lock()
	defer l.mu.Unlock()
	job := &history.Job{Name: fmt.Sprintf("n%d", len(l.jobs)), Kind: kind, Tenant: team.tenant, Priority: team.priority, Sent: l.clock.now()}
	c := &client{edges: l.edges, Job: job, ctx: l.ctx, edge: rand.IntN(len(l.urls))}
	if l.jobs = append(l.jobs, job); kind == history.Backlog || kind == history.Flood {
		l.lingering = append(l.lingering, c)
	}
	return c
}

// queueBacklog gives each rival as many jobs as its share of the contested quota would serve in that time.
// The quota is paused meanwhile, so that all start level.
func (l *load) queueBacklog(length time.Duration) error {
	admin, scope := l.visitor(l.ctx), fmt.Sprintf(`{"provider": %q}`, contested)
	if _, ok := admin.insist(post("/v1/pause", scope)); !ok {
		return fmt.Errorf("pause a provider: %v", admin.Refusals)
	}
	var weights float64
	for _, rival := range rivalTeams {
		weights += rules.Weights[rival.priority]
	}
	var rivals sync.WaitGroup
	for _, rival := range rivalTeams {
		rivals.Go(func() {
			for range int(rules.Limits[contested].PerSecond * length.Seconds() * rules.Weights[rival.priority] / weights) {
				l.newClient(history.Backlog, rival).submit(contested, false)
			}
		})
	}
	rivals.Wait()
	if _, ok := admin.insist(post("/v1/resume", scope)); !ok {
		return fmt.Errorf("resume a provider: %v", admin.Refusals)
	}
	return nil
}

// steady starts that many kept jobs evenly over the time, with held calls between, and waits for them all.
func (l *load) steady(seed uint64, jobs int, length time.Duration) {
	rng, start := rand.New(rand.NewPCG(seed, 3)), l.clock.now()
	oneIn := func(n int) bool { return rng.IntN(n) == 0 }
	var open errgroup.Group
	open.SetLimit(maxOpen)
	for i := 0; i < jobs && async.Sleep(l.ctx, start+length*time.Duration(i)/time.Duration(jobs)-l.clock.now()); i++ {
		kind, team := history.Kept, steadyTeams[rng.IntN(len(steadyTeams))]
		if oneIn(20) {
			kind = history.KeptStream
		}
		habits := habits{withInput: oneIn(25), cancels: oneIn(50), comesLate: oneIn(10)}
		open.Go(func() error { l.newClient(kind, team).keep(steady, habits); return nil })
		if i%heldEvery == 0 {
			kind := []history.Kind{history.Held, history.HeldStream}[rng.IntN(2)]
			open.Go(func() error { l.newClient(kind, team).hold(steady); return nil })
		}
	}
	_ = open.Wait() // none fails
}

// flood keeps submitting jobs past its tenant's cap.
func (l *load) flood(until history.Time) {
	for l.clock.now() < until && async.Sleep(l.ctx, floodInterval) {
		l.newClient(history.Flood, floodTeam).submit(choked, false)
	}
}

// endLingering cancels those of the backlog and the flood that have not ended, and collects them all.
func (l *load) endLingering() {
	var open errgroup.Group
	open.SetLimit(32)
	for _, c := range slices.Backward(l.lingering) {
		open.Go(func() error {
			if c.Accepted != 0 {
				c.cancel()
				c.collect()
			}
			return nil
		})
	}
	_ = open.Wait() // none fails
}

// readFeed follows a tenant's feed until ctx ends, changing edges at every page.
func (l *load) readFeed(ctx context.Context, tenant string) {
	const pageInterval = 50 * time.Millisecond
	reader := l.visitor(ctx)
	for after := ""; async.Sleep(ctx, pageInterval); reader.nextEdge() {
		var page api.Events
		if _, ok := reader.insistOn(get("/v1/events?timeout=2&tenant="+tenant+after), &page); !ok {
			return
		}
		after = "&after=" + page.Next
		l.mu.Lock()
		for _, job := range page.Data {
			l.feed = append(l.feed, history.Outcome{ID: job.ID, Name: job.Feature, Status: job.Status, Provider: job.Provider, At: l.clock.now()})
		}
		l.mu.Unlock()
	}
}

func (l *load) feedSoFar() []history.Outcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.feed)
}
