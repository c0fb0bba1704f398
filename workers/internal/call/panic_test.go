package call

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natstest"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/metrics"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
	"github.com/sluice-llm/sluice/workers/internal/health"
	"github.com/sluice-llm/sluice/workers/internal/limiter"
	"github.com/sluice-llm/sluice/workers/internal/quota"
	"github.com/sluice-llm/sluice/workers/internal/routing"
)

const secretPrompt = "a secret prompt"

// bench is a worker with one slot, whose dispatcher is the test.
type bench struct {
	*testing.T
	*Runner
	provider *testbed.Provider
	limiter  *limiter.Limiter
	log      bytes.Buffer
	panics   *prometheus.Registry
	removed  chan *Message
}

func newBench(t *testing.T) *bench {
	t.Parallel()
	b := &bench{T: t, provider: testbed.NewProvider(t), removed: make(chan *Message, 1)}
	cfg := config.Default()
	cfg.Jobs.Lease = 3 * time.Second
	cfg.Providers = map[string]config.Provider{"main": {API: "openai", BaseURL: b.provider.URL + "/v1", Limits: config.Limits{Concurrency: 1}}}
	env := role.Env{
		Settings: config.NewLive(cfg), Bus: natstest.Bus(t), Log: slog.New(slog.NewTextHandler(&b.log, nil)),
		Metrics: metrics.New(prometheus.NewRegistry(), cfg),
	}
	b.panics = prometheus.NewRegistry()
	b.panics.MustRegister(env.Metrics.Panics)
	var err error
	env.Jobs, err = jobs.NewService(t.Context(), env.Settings, env.Bus, env.Log, env.Metrics)
	testbed.Check(t, "make the jobs service", err)
	node := cluster.NewNode(env)
	t.Cleanup(node.End)
	testbed.Check(t, "join", node.Join(nil, nil))
	router, err := routing.New(node)
	testbed.Check(t, "make a router", err)
	b.Runner = NewRunner(node, router, health.New(node))
	b.limiter = limiter.New("main", node, node.Bus, limiter.NewCapacity(node.Settings, func() {}), func() {})
	return b
}

func (b *bench) Remove(message *Message)                           { b.removed <- message }
func (b *bench) HandBack(*Message, time.Duration)                  {}
func (b *bench) PassOn(permit *limiter.Permit)                     { permit.Return() }
func (b *bench) Occupy(*Message, time.Duration) func()             { return func() {} }
func (b *bench) OtherMembers(*subjects.Job) lifecycle.OtherMembers { return lifecycle.OtherMembers{} }
func (b *bench) SlotWanted(string) bool                            { return false }

// queue stores a streamed job, and pulls it.
func (b *bench) queue(edge string) (*subjects.Job, *Message) {
	job := &subjects.Job{
		Label: subjects.Label{ID: subjects.NewID("job"), Tenant: "acme", Priority: "normal", Endpoint: testbed.ChatPath, Stream: true},
		Edge:  edge, Targets: []subjects.Target{{Provider: "main", Model: "m", Quota: "main"}}, ExpiresAt: time.Now().Add(time.Hour),
	}
	job.Body = []byte(`{"model":"m","stream":true,"messages":[{"role":"user","content":"` + secretPrompt + `"}]}`)
	_, err := b.node.Bus.Enqueue(b.Context(), job)
	testbed.Check(b, "queue a job", err)
	testbed.Check(b, "open its lane", b.node.Bus.OpenLane(b.Context(), job.Lane()))
	puller, err := b.node.Bus.NewPuller()
	testbed.Check(b, "make a puller", err)
	defer puller.Close()
	deliveries, err := puller.Pull(job.Lane(), 1)
	testbed.Check(b, "pull", err)
	return job, &Message{Delivery: deliveries[0], Lane: job.Lane()}
}

func (b *bench) awaitPermit() (permit *limiter.Permit) {
	testbed.Eventually(b, "the slot to be free", func() bool {
		permit, _, _ = b.limiter.Acquire(b.Context(), limiter.Request{Cost: quota.Cost{quota.Requests: 1}})
		return permit != nil
	})
	return permit
}

// run makes a call that panics once, at that step.
func (b *bench) run(job *subjects.Job, message *Message, step string) {
	c := b.Open(job, message, nil, b)
	c.owner = &panicky{owner: c.owner, step: step}
	c.Run(b.awaitPermit(), nil)
}

func (b *bench) wantOnePanicContained() {
	testbed.Receive(b, "the job's message to be removed", b.removed)
	b.Wait()
	b.awaitPermit()
	families, err := b.panics.Gather()
	testbed.Check(b, "read the metric", err)
	if panics := families[0].GetMetric()[0].GetCounter().GetValue(); panics != 1 {
		b.Errorf("%v panics were counted", panics)
	}
	if log := b.log.String(); !strings.Contains(log, "panic_test.go") || strings.Contains(log, secretPrompt) {
		b.Errorf("the log must have the stack and not the prompt:\n%s", log)
	}
}

func (b *bench) wantFailed(job *subjects.Job) {
	outcome, err := b.node.Bus.Outcome(b.Context(), job.ID, job.Tenant)
	testbed.Check(b, "read the outcome", err)
	if outcome.Status != api.Failed || outcome.Error.Code != api.Internal.Name {
		b.Errorf("the job ended as %s, with %+v", outcome.Status, outcome.Error)
	}
}

type panicky struct {
	owner
	step string
}

func (p *panicky) reach(step string) {
	if p.step == step {
		p.step = ""
		panic(secretPrompt)
	}
}

func (p *panicky) claim() (subjects.Ruling, error) { p.reach("claim"); return p.owner.claim() }
func (p *panicky) confirm() error                  { p.reach("lease"); return p.owner.confirm() }
func (p *panicky) Events(sse []byte) error         { p.reach("stream"); return p.owner.Events(sse) }
func (p *panicky) end(ending subjects.Ending, body []byte) {
	p.reach("end")
	p.owner.end(ending, body)
}

func TestAPanicFailsItsKeptJobAlone(t *testing.T) {
	t.Parallel()
	for _, step := range []string{"claim", "stream", "lease", "end"} {
		t.Run(step, func(t *testing.T) {
			b := newBench(t)
			if step != "lease" { // that call stays open until its lease is renewed
				b.provider.Handle((*testbed.Call).Simulate)
			}
			job, message := b.queue("")
			b.run(job, message, step)
			b.wantOnePanicContained()
			b.wantFailed(job)
		})
	}
}

func TestAPanicInAHeldCallReachesItsEdgeAsAnError(t *testing.T) {
	b := newBench(t)
	b.provider.Handle((*testbed.Call).Simulate)
	endings := make(chan *subjects.Ending, 8)
	stop, err := b.node.Bus.ListenAsEdge("edge", func(frame *subjects.Frame) subjects.Ruling {
		if frame.Kind == subjects.FrameEnd {
			endings <- frame.Ending
			return subjects.Ruling{Verdict: subjects.Gone}
		}
		return subjects.Ruling{Verdict: subjects.Proceed}
	})
	testbed.Check(t, "listen", err)
	defer stop()
	job, message := b.queue("edge")
	b.run(job, message, "stream")
	b.wantOnePanicContained()
	if ending := testbed.Receive(t, "the last frame", endings); ending.Error.Code != api.Internal.Name || ending.Attempts != 1 {
		t.Errorf("the call ended with %+v after %d attempts", ending.Error, ending.Attempts)
	}
}

func TestAPanicInTheHandOverFailsTheJobWithoutACall(t *testing.T) {
	b := newBench(t)
	job, message := b.queue("")
	func() {
		defer b.Recover(func() { b.Fail(message, b) })
		panic(secretPrompt)
	}()
	b.wantOnePanicContained()
	b.wantFailed(job)
	if calls := len(b.provider.Seen()); calls != 0 {
		t.Errorf("the provider had %d calls", calls)
	}
}

func TestSuspectsRunSixteenAtOnceAndThenAlone(t *testing.T) {
	b := newBench(t)
	var open []*Call
	starts := func(takeovers int) bool {
		job, message := b.queue("")
		job.Takeovers = takeovers
		c := b.Open(job, message, nil, b)
		claimed := c.claim()
		open = append(open, c)
		if state, _ := b.node.Bus.State(t.Context(), job.ID); claimed != (state.Worker != "") {
			t.Errorf("claimed is %t, and the job's worker is %q", claimed, state.Worker)
		}
		return claimed
	}
	for i := range 16 {
		if !starts(2) {
			t.Fatalf("suspect %d did not start", i+1)
		}
	}
	if starts(2) || starts(3) || !starts(1) {
		t.Error("beside sixteen suspects, only a job that is none may start")
	}
	for _, c := range open {
		c.Close()
	}
	if !starts(3) || starts(3) || starts(2) || !starts(0) {
		t.Error("a job with three takeovers must start alone among suspects")
	}
}
