package tier

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// setup is what varies between tests. Its zero value is OpenAI's API, on which batches stand still until finish.
type setup struct {
	api string
	// batch and target are further keys of the provider's batch, and of the batch target. more has top-level ones.
	batch, target, more string
	gather, poll        string
	// alone leaves out the live target.
	alone bool
	// liveModel is that target's model, if not m.
	liveModel string
	options   simulator.BatchOptions
}

// rig is Sluice in front of one simulated provider, whose model m costs $2 and $10 a million tokens.
type rig struct {
	*testbed.Client
	t        *testing.T
	sluice   *testbed.Sluice
	config   string
	provider *simulator.Server

	percentDone atomic.Int64
	mu          sync.Mutex
	intercept   interceptor
	// live counts the live calls by prompt.
	live map[string]int
}

// interceptor stands between Sluice and the provider. pass hands the request on.
type interceptor func(w http.ResponseWriter, r *http.Request, pass http.Handler)

func start(t *testing.T, s setup) *rig {
	t.Parallel()
	r := &rig{t: t, live: map[string]int{}}
	s.options.Progress = func() float64 { return float64(r.percentDone.Load()) / 100 }
	r.provider = simulator.New(simulator.Options{Batch: s.options, Key: "provider-key", Observer: func(call simulator.Call) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.live[call.Prompt]++
	}})
	server := httptest.NewServer(r)
	t.Cleanup(func() { server.Config.Close() })
	url, live := server.URL+"/v1", ", {provider: main, model: "+cmp.Or(s.liveModel, "m")+"}"
	s.api = cmp.Or(s.api, "openai")
	if s.api == "azure" {
		url = server.URL
	}
	if s.gather == "" {
		s.gather = "200ms"
	}
	if s.alone {
		live = ""
	}
	r.config = fmt.Sprintf(`
providers:
  main: {api: %s, base_url: %q, api_key: provider-key, models: {m: {price: {input: 2, output: 10}}}, batch: {gather: %s, poll: %s, %s}}
models:
  "*": [{provider: main, model: m, tier: batch, %s}%s]
jobs: {lease: 3s}
retry: {max_attempts: 2}
%s`, s.api, url, s.gather, cmp.Or(s.poll, "50ms"), s.batch, s.target, live, s.more)
	r.sluice = testbed.Serve(t, r.config)
	r.Client = r.sluice.Client()
	return r
}

func eachAPI(t *testing.T, test func(t *testing.T, api string)) {
	someAPIs(t, []string{"openai", "azure", "anthropic"}, test)
}

func someAPIs(t *testing.T, names []string, test func(t *testing.T, api string)) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}

func (r *rig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	intercept := r.intercept
	r.mu.Unlock()
	if intercept == nil {
		r.provider.ServeHTTP(w, request)
	} else {
		intercept(w, request, r.provider)
	}
}

func (r *rig) always(intercept interceptor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.intercept = intercept
}

// once intercepts the first request with that method and end of its path, and then closes the channel.
func (r *rig) once(method, end string, intercept interceptor) <-chan struct{} {
	var taken atomic.Bool
	done := make(chan struct{})
	r.always(func(w http.ResponseWriter, request *http.Request, pass http.Handler) {
		if request.Method != method || !strings.HasSuffix(request.URL.Path, end) || taken.Swap(true) {
			pass.ServeHTTP(w, request)
			return
		}
		defer close(done)
		intercept(w, request, pass)
	})
	return done
}

// loseReply lets the provider act, and breaks the connection.
func loseReply(_ http.ResponseWriter, r *http.Request, pass http.Handler) {
	pass.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func (r *rig) finish() { r.percentDone.Store(100) }

func prompts(prefix string, count int) (all []string) {
	for i := range count {
		all = append(all, fmt.Sprint(prefix, "-", i))
	}
	return all
}

// submitTogether returns each prompt's job. The jobs are all there when the first batch is made.
func (r *rig) submitTogether(prompts ...string) map[string]string {
	r.Pause(api.Pause{})
	defer r.Resume(api.Pause{})
	return submit(r.Client, prompts...)
}

func submit(client *testbed.Client, prompts ...string) map[string]string {
	ids := make([]string, len(prompts))
	var group errgroup.Group
	group.SetLimit(8)
	for i, prompt := range prompts {
		group.Go(func() error { ids[i] = client.Submit(prompt).ID; return nil })
	}
	_ = group.Wait() // none fails
	jobs := map[string]string{}
	for i, prompt := range prompts {
		jobs[prompt] = ids[i]
	}
	return jobs
}

// ended waits for a job.
func (r *rig) ended(id string) api.Job {
	r.Wait(id)
	return r.Job(id)
}

// wantAnswers wants each job to end with its own answer, and counts them by tier.
func (r *rig) wantAnswers(jobs map[string]string) (byTier map[string]int) {
	r.t.Helper()
	byTier = map[string]int{}
	for prompt, id := range jobs {
		job := r.ended(id)
		if job.Status != api.Succeeded || !strings.Contains(string(job.Response.Body), `\"`+prompt+`\"`) {
			r.t.Fatalf("%s ended as %s with %+v and %+v", prompt, job.Status, job.Error, job.Response)
		}
		byTier[job.Tier]++
	}
	return byTier
}

// awaitRemote waits until status shows a remote batch in that state.
func (r *rig) awaitRemote(state string) (found api.RemoteBatch) {
	r.t.Helper()
	testbed.Eventually(r.t, "a remote batch that is "+state, func() bool {
		for _, found = range r.Status().RemoteBatches {
			if found.State == state {
				return true
			}
		}
		return false
	})
	return found
}

// wantBill waits until nothing is left at the provider or in the queue. It wants so many billed lines and live calls,
// and a ledger that has what the provider would charge for them.
func (r *rig) wantBill(lines, liveCalls int) simulator.Stats {
	r.t.Helper()
	testbed.Eventually(r.t, "the remote batches to be cleared up", func() bool { return len(r.Status().RemoteBatches) == 0 })
	testbed.AwaitEmpty(r.t, testbed.JetStream(r.t, r.sluice.NATSURL), "SLUICE_QUEUE")
	stats := r.provider.Stats()
	if stats.Batch.Lines != lines || stats.Accepted != liveCalls || stats.Batch.Stored != 0 {
		r.t.Fatalf("the provider has %+v, want %d lines, %d live calls and nothing stored", stats, lines, liveCalls)
	}
	bill := price(stats.InputTokens, stats.OutputTokens) + price(stats.Batch.InputTokens, stats.Batch.OutputTokens)/2
	testbed.Eventually(r.t, fmt.Sprintf("the ledger to have $%g", bill), func() bool {
		return math.Abs(r.Get("/v1/usage").Get("data.0.cost_usd").Float()-bill) < 1e-7
	})
	return stats
}

func price(input, output int) float64 { return (2*float64(input) + 10*float64(output)) / 1e6 }
