package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const (
	memoryBound = 1024 * mib
	// runaway is where a scene is given up. A process with no bound would take all of the machine's memory.
	runaway        = 3 * memoryBound
	smallCallEvery = 100 * time.Millisecond
	// recovery is how long a request that must succeed is repeated while it is refused for lack of memory.
	recovery = 10 * time.Second
)

// pressure is one process with all roles and default settings, under a load of large bodies.
type pressure struct {
	*gateway
	large tally
}

// underPressure makes a scene of a load. Whatever the load is, the process must stay within the bound, answer
// small calls meanwhile, and have room for a large call afterwards.
func underPressure(load func(*pressure)) func(*stage) {
	return func(s *stage) {
		if runtime.GOOS != "linux" {
			s.report(skipped("Peak memory", "it is read from Linux's /proc"))
			return
		}
		p := &pressure{gateway: s.serve(testbed.OneProvider(s.sink(), ""))}
		// A quota with no limits is cautious until its first reply.
		testbed.Check(s, "first call", s.caller(p.URL).hold(kilobyteOrder(0)))

		var giveUp context.CancelFunc
		s.ctx, giveUp = context.WithCancel(s.ctx)
		defer giveUp()
		// These are deferred so that a scene that breaks off still has its figures.
		defer s.beside(func(ctx context.Context) []row { return p.watchMemory(ctx, giveUp) })()
		defer s.beside(p.callSmall)()
		defer func() { s.report(p.large.failed("Large requests that failed, or were refused with an untrue cause")) }()
		load(p)
		p.insist("a large call after the load", largeCall("", 20*megabyte))
	}
}

// beside measures in the background until the function that it returns is called, which reports the rows.
func (s *stage) beside(measure func(context.Context) []row) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	var rows []row
	var measuring sync.WaitGroup
	measuring.Go(func() { rows = measure(ctx) })
	return func() {
		cancel()
		measuring.Wait()
		s.report(rows...)
	}
}

// watchMemory reads the peak again and again, since it is gone once the process is.
func (p *pressure) watchMemory(ctx context.Context, giveUp func()) []row {
	var peak int64
	for more := true; more; {
		more = async.Sleep(ctx, 50*time.Millisecond)
		latest, err := peakRSS(p.PID())
		peak = max(peak, latest)
		if peak > runaway {
			err = fmt.Errorf("given up at %d MiB", peak/mib)
		}
		if err != nil {
			p.stage.Errorf("%v", err)
			p.Kill()
			giveUp()
			break
		}
	}
	return []row{{measure: "Peak memory, NATS included", value: float64(peak) / mib, unit: mebibytes, must: atMost(memoryBound / mib)}}
}

func peakRSS(pid int) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, line, found := strings.Cut(string(status), "VmHWM:")
	if err != nil || !found {
		return 0, errors.New("the process died")
	}
	var kibs int64
	_, err = fmt.Sscan(line, &kibs)
	return kibs * kib, err
}

// callSmall starts calls at a steady rate, so that a stall shows in as many of them as it would hit.
// Every other one is the bulk tenant's own.
func (p *pressure) callSmall(ctx context.Context) []row {
	c := p.stage.caller(p.URL)
	var small tally
	var mu sync.Mutex
	var times []float64
	var calls sync.WaitGroup
	for i, more := 0, true; more; i, more = i+1, async.Sleep(ctx, smallCallEvery) {
		calls.Go(func() {
			sent := time.Now()
			small.add(c.hold(order{tenant: []string{"quiet", bulkTenant}[i%2], body: kilobytePrompt}))
			mu.Lock()
			defer mu.Unlock()
			times = append(times, inMilliseconds(time.Since(sent)))
		})
	}
	calls.Wait()
	return []row{small.failed("Small calls meanwhile that were not answered"), {
		measure: "Their time: p95", value: quantile(times, 0.95), unit: milliseconds, must: atMost(1000), aim: atMost(150),
		detail: fmt.Sprintf("median %s, slowest %s", milliseconds.text(median(times)), milliseconds.text(quantile(times, 1))),
	}}
}

// insist makes a request that must succeed, and returns the id in its reply.
func (p *pressure) insist(what string, t transfer) string {
	for deadline := time.Now().Add(recovery); ; p.stage.sleep(250 * time.Millisecond) {
		reply, err := t.run(p.stage.ctx, p.URL)
		if !lacksMemory(err) || time.Now().After(deadline) {
			testbed.Check(p.stage, what, err)
			return gjson.GetBytes(reply, "id").Str
		}
	}
}

// begin starts n transfers at once. The function that it returns waits for them, and wants some to have succeeded.
func (p *pressure) begin(n int, t transfer) (wait func()) {
	var open sync.WaitGroup
	for range n {
		open.Go(func() {
			_, err := t.run(p.stage.ctx, p.URL)
			p.large.add(err)
		})
	}
	return func() {
		open.Wait()
		p.wantSuccess()
	}
}

// wantSuccess keeps a process that refuses everything from passing.
func (p *pressure) wantSuccess() {
	if p.large.succeeded == 0 {
		p.stage.Errorf("no large request succeeded")
	}
}
