package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
	"github.com/sluice-llm/sluice/internal/lab/testbed/postgres"
)

// lease is short, so that a short freeze outlasts it.
const lease = 3 * time.Second

var processes = map[history.Role]int{history.NATS: 3, history.Postgres: 1, history.Edge: 2, history.Worker: 3, history.Recorder: 1}

// The providers, which are also the models' names, but for the fallback of steady.
const (
	steady    = "steady"
	fallback  = "fallback"
	contested = "contested"
	choked    = "choked"
)

// The hostile and the quiet tenant meet at two providers. The two models of shared have one quota of slots.
const (
	shared       = "shared"
	healthyModel = "healthy"
	brokenModel  = "broken"
	// metered is apart, since large bodies would rightly use up a token limit low enough for max_tokens to matter.
	metered    = "metered"
	meteredTPM = 2_000_000
)

const floodTenant = "flood"

// The steady load has no limit, so that it catches up quickly after a stall.
var rules = history.Rules{
	Lease: lease, Contested: contested, Weights: map[string]float64{"high": 3, "low": 1}, FloodCap: 40, Quiet: quietTeam.tenant,
	Limits: map[string]history.Limit{
		steady: {}, fallback: {}, contested: {PerSecond: 20, Concurrency: 4}, choked: {PerSecond: 0.1}, shared: {Concurrency: 4}, metered: {},
		rated: {PerSecond: 20}, slotted: {Concurrency: 4}, flaky: {PerSecond: 10, Concurrency: 3}, spare: {PerSecond: 10},
	},
}

func configFor(providerURL, databaseURL string, rules history.Rules) string {
	var poolModels, pools string
	if rules.Pool != nil {
		poolModels, pools = poolConfig()
	}
	plan, tenant, model, provider := budgetConfig(rules.Budget, providerURL)
	if rules.Tier != nil {
		models, providers := tierConfig(providerURL)
		model, provider = model+models, provider+providers
	}
	config := fmt.Sprintf(`
nats: {replicas: 3}
database: {url: %q}
jobs: {lease: %v}
retry: {base: 50ms, cap: 500ms}
priorities: [{name: urgent, weight: 12}, {name: high, weight: %g}, {name: low, weight: %g}]
default_priority: low
plans: {open: {}, capped: {max_queued: %d}%[17]s}
default_plan: open
tenants: {%[6]s: {plan: capped}%[18]s}
models:
  %[7]s: [{provider: %[7]s}, {provider: %[8]s}]
  %[9]s: [{provider: %[9]s}]
  %[10]s: [{provider: %[10]s}]
  %[12]s: [{provider: %[11]s}]
  %[13]s: [{provider: %[11]s}]
  %[14]s: [{provider: %[14]s}]%[15]s%[16]s
providers:
`, databaseURL, rules.Lease, rules.Weights["high"], rules.Weights["low"], rules.FloodCap, floodTenant,
		steady, fallback, contested, choked, shared, healthyModel, brokenModel, metered, poolModels+model, pools, plan, tenant) + provider
	for name, limit := range rules.Limits {
		var limits []string
		if limit.PerSecond > 0 {
			limits = append(limits, fmt.Sprintf("rpm: %.0f", 60*limit.PerSecond))
		}
		if limit.Concurrency > 0 {
			limits = append(limits, fmt.Sprintf("concurrency: %d", limit.Concurrency))
		}
		if name == metered {
			limits = append(limits, fmt.Sprintf("tpm: %d", meteredTPM))
		}
		config += fmt.Sprintf("  %s: {base_url: %q, limits: {%s}}\n", name, providerURL+"/"+name, strings.Join(limits, ", "))
	}
	return config
}

// clock tells the time of a history.
type clock time.Time

func (c clock) now() history.Time { return c.at(time.Now()) }

func (c clock) at(t time.Time) history.Time { return t.Sub(time.Time(c)) }

// rig is the running cluster.
type rig struct {
	t        testbed.TB
	clock    clock
	nats     *natscluster.Cluster
	postgres *postgres.Server
	receiver *receiver
	sluices  map[history.Role][]sluice
}

type sluice struct {
	*testbed.Sluice
	links links
}

func startRig(t testbed.TB, clock clock, providerURL string, rules history.Rules, receiver *receiver) *rig {
	r := &rig{t: t, clock: clock, postgres: postgres.Start(t), receiver: receiver, sluices: map[history.Role][]sluice{}}
	// A client that learnt the servers' own addresses would get round its proxies.
	r.nats = natscluster.Start(t, natscluster.Options{Cluster: "no_advertise: true"})
	config := configFor(providerURL, r.postgres.URL(), rules) + receiver.config()
	for _, role := range []history.Role{history.Edge, history.Worker, history.Recorder} {
		for range processes[role] {
			links := newLinks(t, r.nats)
			started := testbed.Serve(t, config, testbed.Roles(string(role)), testbed.NATS(links.url()), testbed.Unready())
			r.sluices[role] = append(r.sluices[role], sluice{started, links})
			if role == history.Edge {
				r.waitReady() // processes that race to make the streams lose seconds to it
			}
		}
	}
	return r
}

// waitReady waits for the processes of Sluice. Unlike WaitReady, it does not make restarts wait too.
func (r *rig) waitReady() {
	probe := http.Client{Timeout: 5 * time.Second}
	defer probe.CloseIdleConnections()
	for role, all := range r.sluices {
		for i, s := range all {
			testbed.Eventually(r.t, processName(role, i)+" to be ready", func() bool {
				r.wantRunning(role, i)
				reply, err := probe.Get(s.URL + "/readyz")
				return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
			})
		}
	}
}

func (r *rig) saveLogs(dir string) {
	for role, count := range processes {
		for i := 0; i < count && role != history.Postgres; i++ {
			path := filepath.Join(dir, processName(role, i)+".log")
			testbed.Check(r.t, "save a log", os.WriteFile(path, []byte(r.process(role, i).Logs()), 0o600))
		}
	}
}
