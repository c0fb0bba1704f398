package dispatch

import (
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/limiter"
)

func anyPriority(config.Priority) bool { return true }

func laneOf(queue, priority, tenant string) subjects.Lane {
	return subjects.Lane{Quota: queue, Priority: priority, Tenant: tenant}
}

// backlogOf returns a backlog whose queues are all served by these quotas.
func backlogOf(cfg *config.Config, quotas ...string) *backlog {
	return newBacklog(cfg, func(*config.Config, subjects.Lane) (terms []access) {
		for _, quota := range quotas {
			terms = append(terms, access{quota: quota, open: true})
		}
		return terms
	})
}

// serve has a quota take that many jobs, and counts them by lane.
func serve(b *backlog, quota string, jobs int) map[subjects.Lane]int {
	turns := map[subjects.Lane]int{}
	for range jobs {
		next, found := b.next(quota, anyPriority, anyUser)
		if !found {
			break
		}
		b.pulled(next, 1, []*subjects.Delivery{{}})
		b.finished(next.lane, 0, false)
		b.charge(quota, next.lane, 1)
		turns[next.lane]++
	}
	return turns
}

func TestPrioritiesAndTenantsShareAQuotaWhicheverQueuesTheyUse(t *testing.T) {
	cfg := config.Default()
	cfg.Priorities = []config.Priority{{Name: "high", Weight: 3}, {Name: "normal", Weight: 1}}
	b, counts := backlogOf(cfg, "main"), map[subjects.Lane]int{laneOf("a", "high", "narrow"): 1000, laneOf("a", "normal", "low"): 1000}
	for _, queue := range []string{"a", "b", "c"} {
		counts[laneOf(queue, "high", "wide")] = 1000
	}
	b.correct(counts, time.Now())
	byTenant := map[string]int{}
	for lane, turns := range serve(b, "main", 800) {
		byTenant[lane.Tenant] += turns
	}
	for tenant, want := range map[string]int{"narrow": 300, "wide": 300, "low": 200} {
		if got := byTenant[tenant]; got < want-1 || got > want+1 {
			t.Errorf("%s had %d of 800 turns, want %d", tenant, got, want)
		}
	}
}

func TestATenantsOldestLaneGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, order := backlogOf(config.Default(), "main"), []string{"b", "a", "a", "c", "b", "a"}
		for _, queue := range order {
			b.add(laneOf(queue, "normal", "acme"))
			time.Sleep(time.Second)
		}
		for i, queue := range order {
			if got := serve(b, "main", 1); got[laneOf(queue, "normal", "acme")] != 1 {
				t.Fatalf("turn %d went to %v, want the queue %s", i, got, queue)
			}
		}
	})
}

func TestQuotasThatServeOneQueueShareOneViewOfIt(t *testing.T) {
	b, lane := backlogOf(config.Default(), "east", "west"), laneOf("shared", "normal", "acme")
	b.correct(map[subjects.Lane]int{lane: 10}, time.Now())
	if east, west := serve(b, "east", 4)[lane], serve(b, "west", 100)[lane]; east != 4 || west != 6 {
		t.Errorf("the quotas took %d and %d of 10 jobs", east, west)
	}
}

func TestAReloadKeepsTheJobsAndChangesTheirTurns(t *testing.T) {
	before, after := config.Default(), config.Default()
	after.Scheduling, after.Priorities = config.Strict, []config.Priority{{Name: "low", Weight: 1}, {Name: "normal", Weight: 1}}
	b, low, lost := backlogOf(before, "main"), laneOf("main", "low", "acme"), laneOf("main", "urgent", "acme")
	b.correct(map[subjects.Lane]int{low: 5, lost: 5}, time.Now())
	b.reconfigure(after)
	for _, want := range []subjects.Lane{low, lost} {
		if got := serve(b, "main", 5); !maps.Equal(got, map[subjects.Lane]int{want: 5}) {
			t.Errorf("five turns went to %v, want %v", got, want)
		}
	}
}

func TestALaneWhosePullFailedGetsBackTheTurnsThatItHadWorkFor(t *testing.T) {
	unlucky, other := laneOf("main", "normal", "a"), laneOf("main", "normal", "b")
	later := time.Now().Add(time.Hour)
	for name, test := range map[string]struct {
		meanwhile func(*backlog)
		want      int
	}{
		"nothing else happens":   {func(*backlog) {}, 100},
		"the pauses change":      {(*backlog).applyClosures, 100},
		"others took all it had": {func(b *backlog) { b.correct(map[subjects.Lane]int{unlucky: 0, other: 1000}, later) }, 85},
	} {
		b := backlogOf(config.Default(), "main")
		b.correct(map[subjects.Lane]int{unlucky: 1, other: 1000}, later)
		b.setAside(unlucky)
		test.meanwhile(b)
		if turns := serve(b, "main", 30)[other]; turns != 30 {
			t.Fatalf("%s: the lane that could be reached had %d of 30 turns", name, turns)
		}
		b.correct(map[subjects.Lane]int{unlucky: 1000, other: 1000}, later)
		if turns := serve(b, "main", 170)[unlucky]; turns < test.want-2 || turns > test.want+2 {
			t.Errorf("%s: the lane that was away had %d of 200 turns, want %d", name, turns, test.want)
		}
	}
}

func anyUser(limiter.User) bool { return true }
