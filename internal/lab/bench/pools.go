package main

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/simulator"
)

var poolScenes = []scene{
	{"pool-burst", withPools(poolBurst)},
	{"pool-urgent", withPools(func(s *stage) { poolUrgent(s); poolPriorities(s); poolTenants(s) })},
	{"pool-failure", withPools(poolFailure)},
	{"pool-chats", withPools(fewChats)},
	{"pool-busy-chats", withPools(manyChats)},
	{"pool-chains", withPools(responseChains)},
	{"pool-wide", withPools(widePool)},
}

func poolBurst(s *stage) {
	f := s.fleet(simulator.Options{RPM: 600}, simulator.Options{RPM: 1200}, simulator.Options{RPM: 1800}, simulator.Options{RPM: 2400})
	c, calls := s.caller(s.serveApart(f.config(), 2).URL), sized(s, 2000, 800)
	var ended tally
	s.drive(calls, upTo(calls), func(int) error {
		ended.add(c.hold(order{body: chatBody("", 16, 16)}))
		return nil
	})
	used := f.sumUsed(f.calls(), atLeast(95))
	used.detail += fmt.Sprint("; calls to each: ", f.callsByMember(f.calls()))
	s.report(
		ended.unanswered(fmt.Sprintf("%d calls at once, members of 10, 20, 30 and 40 a second, two worker processes", calls)),
		used, f.refusals(calls, atMost(1)),
	)
}

// poolUrgent has two members, which together give a permit every 50 ms.
func poolUrgent(s *stage) {
	f := s.likeMembers(2, simulator.Options{RPM: 600})
	g := s.servePaused(f.config())
	defer g.Stop()
	overtaking{measure: urgentBehindLow + " of a pool", limits: "rpm: 600", backlog: lowJob, call: urgentCall, maxP95: 150}.
		time(g, sized(s, 10_000, 2000), func() int { return len(f.calls()) })
}

// way sends a job into one of the queues that the first member's quota serves.
type way func(o order, i int) order

func toSharedQueue(o order, _ int) order { return o }

func toHomeQueue(o order, i int) order {
	o.session = fmt.Sprint("session-", i)
	return o
}

func toDirectQueue(o order, _ int) order {
	o.body = bytes.Replace(o.body, []byte(`"bench"`), []byte(`"`+directModel+`"`), 1)
	return o
}

// toEveryQueue must gain nothing by having three lanes.
func toEveryQueue(o order, i int) order {
	return []way{toSharedQueue, toHomeQueue, toDirectQueue}[i%3](o, i)
}

// rival is a priority or a tenant with a backlog.
type rival struct {
	tenant, priority, queues string
	way                      way
	// due is its share of the calls that are counted.
	due int
}

func poolPriorities(s *stage) {
	rounds := sized(s, 8, 4)
	shareOneQuota(s, []rival{
		{"", "low", "in all three queues", toEveryQueue, rounds},
		{"", "normal", "direct", toDirectQueue, 4 * rounds},
		{"", "high", "pooled with sessions", toHomeQueue, 16 * rounds},
		{"", "urgent", "pooled", toSharedQueue, 64 * rounds},
	})
}

func poolTenants(s *stage) {
	due := sized(s, 100, 50)
	shareOneQuota(s, []rival{
		{"amber", "", "in all three queues", toEveryQueue, due},
		{"blue", "", "direct", toDirectQueue, due},
		{"coral", "", "pooled with sessions", toHomeQueue, due},
		{"dove", "", "pooled", toSharedQueue, due},
	})
}

// shareOneQuota counts the rivals' calls at the first of two members, where pooled and direct jobs meet. The backlogs
// are submitted one after another, and are deep enough for any rival to take twice its share.
func shareOneQuota(s *stage, rivals []rival) {
	f := s.fleet(simulator.Options{RPM: 12_000}, simulator.Options{RPM: 1200})
	g := s.servePaused(f.config())
	defer g.Stop()
	calls := 0
	for _, r := range rivals {
		calls += r.due
		job := order{tenant: r.tenant, priority: r.priority, body: chatBody(r.tenant+r.priority, 16, 1)}
		g.enqueue(2*r.due+200, func(i int) order { return r.way(job, i) })
	}
	g.resume()
	s.until(fmt.Sprint(calls, " calls"), func() bool { return len(f.firstMembersCalls()) >= calls })
	served := callsByOwner(arrivalsOf(f.firstMembersCalls()[:calls]))
	for _, r := range slices.Backward(rivals) {
		name, kind := r.tenant+r.priority, "priority"
		if r.tenant != "" {
			kind = "tenant"
		}
		s.report(row{
			measure: fmt.Sprintf("Of a member's first %d calls: the %s `%s`, %s", calls, kind, name, r.queues),
			value:   served[name], unit: count, must: nearShare(float64(r.due)),
		})
	}
}

func poolFailure(s *stage) {
	const callers, outage, longestReturn, afterwards = 32, 6 * time.Second, 30 * time.Second, 2 * time.Second
	// Two members have slots for all callers, so nothing forces a call on the third.
	f := s.likeMembers(3, simulator.Options{Concurrency: 16, Latency: 100 * time.Millisecond})
	c, sick := s.caller(s.serve(f.config()).URL), f.members[0]
	var (
		ended tally
		over  atomic.Bool
		load  sync.WaitGroup
	)
	stop := func() { over.Store(true); load.Wait() }
	defer stop()
	for range callers {
		load.Go(func() {
			for !over.Load() {
				ended.add(c.hold(order{body: hundredTokens}))
			}
		})
	}
	s.until("the member to be in use", func() bool { return len(f.firstMembersCalls()) >= 100 })
	sick.broken.Store(true)
	s.sleep(outage)
	before, mended := len(f.firstMembersCalls()), time.Now()
	sick.broken.Store(false)
	for len(f.firstMembersCalls()) == before && time.Since(mended) < longestReturn {
		s.sleep(50 * time.Millisecond)
	}
	s.sleep(afterwards)
	stop()

	// The first call may be only a probe.
	again := row{measure: "Calls that it then answers, in the 2 s after its first", unit: count, must: atLeast(1)}
	if later := f.firstMembersCalls()[before:]; len(later) > 0 {
		again.value, again.detail = float64(len(later)-1), "the first after "+seconds.text(later[0].at.Sub(mended).Seconds())
	}
	s.report(
		ended.unanswered("One of three members answers 500 for 6 s, under 32 callers"),
		row{measure: "Calls that go to it meanwhile", value: float64(sick.failed.Load()), unit: count, must: atMost(60)},
		again,
	)
	if sick.failed.Load() == 0 {
		s.Errorf("no call met the broken member")
	}
}

// widePool counts the first two thirds of the calls, during which there is a backlog.
func widePool(s *stage) {
	const members, tenants, early = 32, 200, 1000
	jobsEach := sized(s, 30, 12)
	f := s.likeMembers(members, simulator.Options{RPM: 600})
	g := s.serveApart(f.config(), 2)
	g.Client().Pause(api.Pause{})
	g.enqueue(tenants*jobsEach, func(i int) order { return toHomeQueue(tenantJob(tenantName(i/jobsEach), i, 16), i) })
	edgeBefore, workersBefore := g.cpuTimes()
	g.resume()
	counted := tenants * jobsEach * 2 / 3
	s.until(fmt.Sprint(counted, " calls"), func() bool { return len(f.calls()) >= counted })
	edge, workers := g.cpuTimes()
	each := func(cpu time.Duration) float64 { return float64(cpu.Microseconds()) / float64(counted) }

	calls := f.calls()[:counted]
	used, first := f.sumUsed(calls, atLeast(90)), arrivalsOf(calls[:early])
	used.measure = "32 members of 10 a second, 200 tenants, a session for each job, two worker processes: the sum used"
	s.report(
		used,
		row{
			measure: "Tenants served within the first 1000 calls", value: float64(len(callsByOwner(first))), unit: count,
			detail: fmt.Sprint("the last of them by call ", lastNewcomer(first)), must: exactly(tenants),
		},
		f.refusals(counted, nil),
		row{
			measure: "The workers' CPU for each call", value: each(workers - workersBefore), unit: microseconds,
			detail: "the edge, NATS and the ledger " + microseconds.text(each(edge-edgeBefore)),
		},
	)
}
