package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

// fleet is the members of one pool. Each is a simulated provider that enforces its own limits.
type fleet struct {
	members []*member

	mu sync.Mutex
	// accepted has all members' calls, in the order of their arrival.
	accepted []memberCall
	refused  int
}

type member struct {
	url     string
	options simulator.Options
	// While broken is set, every call gets a 500 at once and counts as failed.
	broken atomic.Bool
	failed atomic.Int64
}

// memberCall is a call that a member accepted. The member is given by its place in the fleet.
type memberCall struct {
	arrival
	member int
	at     time.Time
}

func (s *stage) fleet(members ...simulator.Options) *fleet {
	f := &fleet{}
	for i, options := range members {
		options.Observer = func(call simulator.Call) { f.note(i, call) }
		m, provider := &member{options: options}, simulator.New(options)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if m.broken.Load() {
				m.failed.Add(1)
				http.Error(w, `{"error": {"message": "failed on purpose"}}`, http.StatusInternalServerError)
				return
			}
			provider.ServeHTTP(w, r)
		}))
		s.Cleanup(server.Close)
		m.url, f.members = server.URL, append(f.members, m)
	}
	return f
}

func (s *stage) likeMembers(n int, options simulator.Options) *fleet {
	return s.fleet(slices.Repeat([]simulator.Options{options}, n)...)
}

func (f *fleet) note(member int, call simulator.Call) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if call.Refused {
		f.refused++
		return
	}
	owner, _, _ := strings.Cut(call.Prompt, " ")
	// The name is copied, or it would keep the whole body in memory.
	f.accepted = append(f.accepted, memberCall{arrival{owner: strings.Clone(owner)}, member, call.At})
}

// directModel goes past the pool to its first member, and spends the same quota there.
const directModel = "direct"

// config gives each member the limits that it enforces.
func (f *fleet) config() string {
	var providers, members strings.Builder
	for i, m := range f.members {
		var limits []string
		if m.options.RPM > 0 {
			limits = append(limits, fmt.Sprintf("rpm: %.0f", m.options.RPM))
		}
		if m.options.Concurrency > 0 {
			limits = append(limits, fmt.Sprint("concurrency: ", m.options.Concurrency))
		}
		fmt.Fprintf(&providers, "  member-%d: {base_url: %q, limits: {%s}}\n", i, m.url+"/v1", strings.Join(limits, ", "))
		fmt.Fprintf(&members, "      - {provider: member-%d}\n", i)
	}
	return fmt.Sprintf("providers:\n%spools:\n  fleet:\n    members:\n%smodels:\n  bench: [{pool: fleet}]\n  %s: [{provider: member-0, model: bench}]\n",
		&providers, &members, directModel)
}

// calls returns the accepted calls so far. They must not be changed.
func (f *fleet) calls() []memberCall {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clip(f.accepted)
}

func (f *fleet) firstMembersCalls() []memberCall {
	return slices.DeleteFunc(slices.Clone(f.calls()), func(call memberCall) bool { return call.member != 0 })
}

func (f *fleet) callsByMember(calls []memberCall) []int {
	counts := make([]int, len(f.members))
	for _, call := range calls {
		counts[call.member]++
	}
	return counts
}

func arrivalsOf(calls []memberCall) []arrival {
	arrivals := make([]arrival, len(calls))
	for i, call := range calls {
		arrivals[i] = call.arrival
	}
	return arrivals
}

// sumUsed is the row of how much of all members' rates these calls took.
func (f *fleet) sumUsed(calls []memberCall, must *target) row {
	var perMinute float64
	for _, m := range f.members {
		perMinute += m.options.RPM
	}
	var span time.Duration
	if len(calls) > 0 {
		span = calls[len(calls)-1].at.Sub(calls[0].at)
	}
	return row{
		measure: "The sum of the members' limits used", value: quotaUsed(float64(len(calls)), perMinute, span), unit: percent,
		detail: "over " + seconds.text(span.Seconds()), must: must,
	}
}

// refusals is the row of the 429s that the members gave.
func (f *fleet) refusals(calls int, must *target) row {
	f.mu.Lock()
	defer f.mu.Unlock()
	return row{measure: "429s, as a share of the calls", value: 100 * float64(f.refused) / float64(calls), unit: percent, must: must}
}

// membersUsed is the row of how many members accepted a call.
func (f *fleet) membersUsed(must *target) row {
	counts := f.callsByMember(f.calls())
	r := row{measure: "Members used", unit: count, detail: fmt.Sprint("calls to each: ", counts), must: must}
	for _, calls := range counts {
		r.value += float64(min(calls, 1))
	}
	return r
}

// withPools skips a scene if the binary does not know the key "pools", as the first release does not.
func withPools(play func(*stage)) func(*stage) {
	return func(s *stage) {
		path := filepath.Join(s.TempDir(), "sluice.yaml")
		testbed.Check(s, "write a configuration", os.WriteFile(path, []byte(testbed.OneProvider("http://127.0.0.1:1", "")+"pools: {}\n"), 0o600))
		check := exec.CommandContext(s.ctx, s.measured(), "check", "--config", path)
		check.Env = testbed.Environ()
		output, err := check.CombinedOutput()
		if err != nil && strings.Contains(string(output), "pools: unknown key") {
			s.report(skipped("The whole scene", "this binary has no pools"))
			return
		}
		play(s)
	}
}
