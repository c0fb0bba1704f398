package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// stage is what one scene plays on.
type stage struct {
	testbed.TB
	settings
	ctx  context.Context
	name string
	rows []row
}

func (s *stage) report(rows ...row) { s.rows = append(s.rows, rows...) }

// sized picks a scene's full size, or that of a quick run.
func sized[T any](s *stage, full, quick T) T {
	if s.quick {
		return quick
	}
	return full
}

func (s *stage) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.ctx.Done():
		s.Fatalf("stopped: %v", s.ctx.Err())
	}
}

// until waits for a state, within the scene's limit.
func (s *stage) until(what string, holds func() bool) {
	testbed.Eventually(s, what, func() bool {
		testbed.Check(s, "wait for "+what, s.ctx.Err())
		return holds()
	})
}

// provider starts `sluice simulate` as a process of its own, and returns its URL.
func (s *stage) provider(flags ...string) string {
	address := testbed.FreeAddress(s)
	process := testbed.Start(s, nil, testbed.Binary(s), append([]string{"simulate", "--listen", address}, flags...)...)
	process.WaitReady("http://" + address + "/stats")
	return "http://" + address
}

// gateway is a Sluice process under measurement.
type gateway struct {
	*testbed.Sluice
	stage    *stage
	profiler string
	joined   []*testbed.Sluice
}

func (s *stage) serve(config string, options ...testbed.Option) *gateway {
	g := &gateway{stage: s}
	if s.profileDir != "" {
		g.profiler = testbed.FreeAddress(s)
		options = append(options, testbed.Env("SLUICE_PPROF="+g.profiler))
	}
	g.Sluice = testbed.Serve(s, config, append(options, s.executable())...)
	return g
}

// measured is the path of the binary under measurement.
func (s *stage) measured() string { return cmp.Or(s.binary, testbed.Binary(s)) }

func (s *stage) executable() testbed.Option {
	if s.memoryCap > 0 {
		return testbed.Executable(capped(s, s.measured(), s.memoryCap*mib))
	}
	return testbed.Executable(s.measured())
}

// join starts another process of the binary under measurement.
func (g *gateway) join(roles string) *testbed.Sluice {
	process := g.Join(roles, g.stage.executable())
	g.joined = append(g.joined, process)
	return process
}

// cpuTimes returns the CPU time of the first process, and that of all which joined it.
func (g *gateway) cpuTimes() (first, joined time.Duration) {
	for _, process := range g.joined {
		joined += process.CPUTime()
	}
	return g.CPUTime(), joined
}

// serveApart starts an edge, and that many workers as processes of their own.
func (s *stage) serveApart(config string, workers int) *gateway {
	g := s.serve(config, testbed.Roles("edge,recorder"))
	for range workers {
		g.join("worker")
	}
	return g
}

// serveWarmed starts a gateway and makes one call, since a quota with no limits is cautious until its first reply.
func (s *stage) serveWarmed(config string) *gateway {
	g := s.serve(config)
	testbed.Check(s, "first call", s.caller(g.URL).hold(kilobyteOrder(0)))
	return g
}

// servePaused starts a gateway in which a backlog can be built before anything runs.
func (s *stage) servePaused(config string) *gateway {
	g := s.serve(config)
	g.Client().Pause(api.Pause{})
	return g
}

func (g *gateway) resume() { g.Client().Resume(api.Pause{}) }

// settle waits, for at most 20 s, until the process has done what it put off, such as the ledger.
// Otherwise that work would slow whatever is measured next.
func (g *gateway) settle() {
	const window = 200 * time.Millisecond
	for range 100 {
		before := g.CPUTime()
		g.stage.sleep(window)
		if g.CPUTime()-before <= window/10 {
			return
		}
	}
}

const profileTime = 5 * time.Second

// profile plays the load once more under the CPU profiler, so that no measured round pays for it.
func (g *gateway) profile(name string, load func(time.Duration)) {
	if g.profiler == "" {
		return
	}
	cpu := g.beginProfile(fmt.Sprintf("profile?seconds=%.0f", profileTime.Seconds()))
	load(profileTime)
	g.save(name+".cpu.pprof", cpu)
	g.profileHeap(name)
}

func (g *gateway) profileHeap(name string) {
	if g.profiler != "" {
		g.save(name+".heap.pprof", g.beginProfile("heap?gc=1"))
	}
}

func (g *gateway) beginProfile(kind string) *testbed.Pending {
	return testbed.NewClient(g.stage, "http://"+g.profiler).Begin(http.MethodGet, "/debug/pprof/"+kind, nil)
}

func (g *gateway) save(file string, profile *testbed.Pending) {
	dir := g.stage.profileDir
	testbed.Check(g.stage, "-profile", os.MkdirAll(dir, 0o755))
	testbed.Check(g.stage, "-profile", os.WriteFile(filepath.Join(dir, file), profile.Reply().Want(http.StatusOK).Body, 0o644))
}
