package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
	"github.com/sluice-llm/sluice/internal/simulator"
)

// The providers on the batch tier, which are also their models' names. The first has OpenAI's API, and the second Anthropic's.
const (
	tagged   = "tagged"
	untagged = "untagged"
)

const (
	tierJobEvery = 100 * time.Millisecond
	// One batch in loseOneIn is made, and the reply to that is lost. One line in lineFailsOneIn gets a 500.
	loseOneIn, lineFailsOneIn = 4, 25
)

var tierRules = history.Tier{Providers: []string{tagged, untagged}, USDPerToken: 1e-3}

// tierConfig returns the lines for the configuration's models and providers. No deadline comes within a run.
func tierConfig(providerURL string) (models, providers string) {
	for name, kind := range map[string]string{tagged: "openai", untagged: "anthropic"} {
		models += fmt.Sprintf("\n  %[1]s: [{provider: %[1]s, tier: batch, max_wait: 1h}, {provider: %s}]", name, fallback)
		providers += fmt.Sprintf("  %[1]s: {api: %s, base_url: %q, batch: {gather: 1s, poll: 250ms}, models: {%[1]s: {price: {input: %[4]g, output: %[4]g}}}}\n",
			name, kind, providerURL+"/"+name, 2e6*tierRules.USDPerToken)
	}
	return models, providers
}

// batchAPI is a provider's batch API, whose lines go into the history.
func (p *provider) batchAPI(name string) http.Handler {
	server := simulator.New(simulator.Options{Batch: simulator.BatchOptions{
		Time: time.Second,
		Line: func(w http.ResponseWriter, request simulator.Request) { p.runLine(w, name, request) },
	}})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/batches") || !p.oneIn(loseOneIn) {
			server.ServeHTTP(w, r)
			return
		}
		server.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	})
}

func (p *provider) oneIn(n int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.rng.IntN(n) == 0
}

func (p *provider) runLine(w http.ResponseWriter, name string, request simulator.Request) {
	call, tokens := p.begin(name, request)
	defer p.end(call)
	if call.Failed {
		http.Error(w, `{"type": "error", "error": {"type": "api_error", "message": "failed on purpose"}}`, http.StatusInternalServerError)
		return
	}
	answer := simulator.NewAnswer(w, request)
	for _, token := range tokens {
		answer.Add(token)
	}
	answer.End()
}

// useTier sends kept jobs to the batch tier for that long, cancels some while they are there, and waits for them all.
func (l *load) useTier(seed uint64, length time.Duration) {
	rng, start := rand.New(rand.NewPCG(seed, 5)), l.clock.now()
	var open sync.WaitGroup
	for at := time.Duration(0); at < length && async.Sleep(l.ctx, start+at-l.clock.now()); at += tierJobEvery {
		kind := []history.Kind{history.Kept, history.Kept, history.Kept, history.KeptStream}[rng.IntN(4)]
		c, model := l.newClient(kind, steadyTeams[rng.IntN(len(steadyTeams))]), tierRules.Providers[rng.IntN(2)]
		c.Batched = true
		if rng.IntN(10) > 0 {
			habits := habits{withInput: rng.IntN(10) == 0}
			open.Go(func() { c.keep(model, habits) })
			continue
		}
		patience := time.Duration(rng.Int64N(int64(2 * time.Second)))
		open.Go(func() {
			if c.submit(model, false) && async.Sleep(l.ctx, patience) {
				c.cancel()
				c.collect()
			}
		})
	}
	open.Wait()
}

// tierBooks reads what the report has for the providers on the batch tier, and how many remote batches are left.
func tierBooks(reader *client) history.TierBooks {
	var report api.UsageReport
	var status api.Status
	reader.insistOn(get("/v1/status"), &status)
	reader.insistOn(get("/v1/usage?group_by=provider"), &report)
	books := history.TierBooks{Open: len(status.RemoteBatches)}
	for _, row := range report.Data {
		if slices.Contains(tierRules.Providers, *row.Provider) {
			books.CostUSD += row.CostUSD
		}
	}
	return books
}
