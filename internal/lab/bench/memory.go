package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

var memoryScenes = []scene{
	{"memory-queued", underPressure(releaseLargeJobs)},
	{"memory-unfinished", underPressure(finishBodiesLate)},
	{"memory-abandoned", underPressure(abandonBodies)},
	{"memory-burst-calls", underPressure(burst(100, largeCall(slowLabel, 20*megabyte)))},
	{"memory-burst-jobs", underPressure(burstOfJobs)},
	{"memory-held", underPressure(holdCalls(4 * mib))},
	{"memory-held-prompts", underPressure(holdCalls(400 * kib))},
	{"memory-answers", underPressure(readAnswersSlowly)},
	{"memory-results", underPressure(readResultSlowly)},
	{"memory-downloads", underPressure(downloadSlowly)},
	{"memory-uploads", underPressure(burst(60, largeFile(30*megabyte)))},
}

// lowPaused holds back the large work, and not the small calls beside it.
var lowPaused = api.Pause{Priority: "low"}

// many is the number of large requests, of which a quick run makes a tenth.
func (p *pressure) many(n int) int { return sized(p.stage, n, n/10) }

// stall is how long clients hold back the end of a body, or read slowly.
func (p *pressure) stall() time.Duration { return sized(p.stage, 10*time.Second, 2*time.Second) }

// awaitSent waits until n bodies are sent, and then a little. Sluice may leave some unread, so it stops waiting
// for them after twice the stall.
func (p *pressure) awaitSent(sent *atomic.Int64, n int) {
	deadline := time.Now().Add(2 * p.stall())
	p.stage.until("the bodies to be sent", func() bool { return sent.Load() == int64(n) || time.Now().After(deadline) })
	p.stage.sleep(p.stall() / 3)
}

func burst(n int, t transfer) func(*pressure) {
	return func(p *pressure) { p.begin(p.many(n), t)() }
}

// awaitJob says why a job did not succeed.
func (p *pressure) awaitJob(id string) error {
	reply, err := transfer{method: http.MethodGet, path: waitPath(id)}.run(p.stage.ctx, p.URL)
	if status := gjson.GetBytes(reply, "status").Str; err != nil || status != string(api.Succeeded) {
		// An accepted job has no excuse, so a refusal is not passed on as one.
		return fmt.Errorf("an accepted job did not succeed: %s", cmp.Or(status, fmt.Sprint(err)))
	}
	return nil
}

func releaseLargeJobs(p *pressure) {
	job := largeJob(slowLabel, 20*megabyte)
	job.priority = lowPaused.Priority
	p.Client().Pause(lowPaused)
	ids := make([]string, p.many(100))
	for i := range ids {
		ids[i] = p.insist("submit a large job", job)
	}
	p.resume()
	for _, id := range ids {
		p.large.add(p.awaitJob(id))
	}
}

func burstOfJobs(p *pressure) {
	var open sync.WaitGroup
	for range p.many(100) {
		open.Go(func() {
			reply, err := largeJob(slowLabel, 20*megabyte).run(p.stage.ctx, p.URL)
			if err == nil {
				err = p.awaitJob(gjson.GetBytes(reply, "id").Str)
			}
			p.large.add(err)
		})
	}
	open.Wait()
	p.wantSuccess()
}

// finishBodiesLate has each connection send all but the end of its body, and the end much later.
func finishBodiesLate(p *pressure) {
	var sent atomic.Int64
	n, call, finish := p.many(60), largeCall("", 30*megabyte), make(chan struct{})
	call.finish, call.sent = finish, func() { sent.Add(1) }
	wait := p.begin(n, call)
	p.awaitSent(&sent, n)
	close(finish)
	wait()
}

// abandonBodies has ten times the connections, which hang up without ever sending the end.
func abandonBodies(p *pressure) {
	var open sync.WaitGroup
	defer open.Wait()
	ctx, hangUp := context.WithCancel(p.stage.ctx)
	defer hangUp()
	var sent atomic.Int64
	n, call := p.many(600), largeCall("", 30*megabyte)
	call.finish, call.sent = make(chan struct{}), func() { sent.Add(1) }
	for range n {
		open.Go(func() {
			if _, err := call.run(ctx, p.URL); ctx.Err() == nil {
				p.large.add(err)
			}
		})
	}
	p.awaitSent(&sent, n)
}

// holdCalls keeps calls waiting whose bodies total 2 GiB, which is four times Sluice's default bound on bodies.
func holdCalls(size int) func(*pressure) {
	return func(p *pressure) {
		var sent atomic.Int64
		n, call := p.many((2048*mib+size-1)/size), largeCall(slowLabel, size)
		call.priority, call.sent = lowPaused.Priority, func() { sent.Add(1) }
		p.Client().Pause(lowPaused)
		wait := p.begin(n, call)
		p.awaitSent(&sent, n)
		p.resume()
		wait()
	}
}

func (p *pressure) readSlowly(t transfer, size int64) {
	t.slowFor, t.replySize = p.stall(), size
	p.begin(p.many(100), t)()
}

func readAnswersSlowly(p *pressure) { p.readSlowly(largeCall(verboseLabel, 0), verboseSize) }

func readResultSlowly(p *pressure) {
	id := p.insist("submit a job", largeJob(verboseLabel, 0))
	testbed.Check(p.stage, "run a job", p.awaitJob(id))
	p.readSlowly(transfer{method: http.MethodGet, path: "/v1/jobs/" + id + "/result"}, verboseSize)
}

func downloadSlowly(p *pressure) {
	const size = 30 * megabyte
	id := p.insist("upload a file", largeFile(size))
	p.readSlowly(transfer{method: http.MethodGet, path: "/v1/files/" + id + "/content"}, size)
}
