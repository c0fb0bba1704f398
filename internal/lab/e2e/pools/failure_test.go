package pools

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestAJobTriesEachMemberOnceBeforeItsNextTarget(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "concurrency: 4", threeMembers+thenBackup)
		handle(fail, r.a, r.b, r.c)
		handle(answer, r.backup)
		if end := ask(r.Client, "hi")(); end != (ending{provider: "backup", attempts: 4}) {
			t.Errorf("got %+v", end)
		}
		for name, provider := range r.providers() {
			if calls := len(provider.Seen()); calls != 1 {
				t.Errorf("%s had %d calls", name, calls)
			}
		}
	})
}

func TestInAPoolAJobGetsItsAttemptsAndNoMore(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "concurrency: 4", threeMembers+onlyThePool+"retry: {max_attempts: 5, base: 1ms}")
		handle(fail, r.a, r.b, r.c)
		end := ask(r.Client, "hi")()
		a, b, c := len(r.a.Seen()), len(r.b.Seen()), len(r.c.Seen())
		if end.code == "" || end.attempts != 5 || a+b+c != 5 || max(a, b, c) != 2 {
			t.Errorf("got %+v after %d, %d and %d calls", end, a, b, c)
		}
	})
}

func TestABrokenMemberIsLeftOutAndRejoinsByItself(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "concurrency: 4", threeMembers+onlyThePool)
		handle(answer, r.a, r.b)
		handle(fail, r.c)
		const calls = 150
		for range calls {
			if end := ask(r.Client, "hi")(); end.code != "" {
				t.Fatalf("got %+v", end)
			}
		}
		if wasted := len(r.c.Seen()); wasted > 20 {
			t.Errorf("%d of %d calls went to the broken member", wasted, calls)
		}
		handle(answer, r.c)
		testbed.Eventually(t, "the member to be used again", func() bool { return ask(r.Client, "hi")().provider == "c" })
	})
}

func TestAMemberThatCoolsDownTakesNothingAndMovesNoJobToTheNextTarget(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "concurrency: 4", threeMembers+thenBackup)
		throttle := func(call *testbed.Call) {
			call.Status(http.StatusTooManyRequests, map[string]string{"Retry-After": "3600"}, `{}`)
		}
		handle(throttle, r.a, r.b)
		handle(answer, r.c, r.backup)
		for range 40 {
			if end := ask(r.Client, "hi")(); end != (ending{provider: "c", attempts: 1}) {
				t.Fatalf("got %+v", end)
			}
		}
		handle(throttle, r.c)
		if end := ask(r.Client, "all cool down")(); end.provider != "backup" || len(r.a.Seen()) != 1 || len(r.b.Seen()) != 1 {
			t.Errorf("got %+v after %d and %d calls to a and b", end, len(r.a.Seen()), len(r.b.Seen()))
		}
	})
}

func TestWhenAllMembersAreDownHeldCallsFailAndKeptJobsWait(t *testing.T) {
	r := start(t, "concurrency: 4", threeMembers+onlyThePool+"retry: {max_attempts: 1}")
	handle(func(call *testbed.Call) { call.Status(http.StatusUnauthorized, nil, `{}`) }, r.a, r.b, r.c)
	var waiting []func() ending
	for range 10 {
		waiting = append(waiting, kept(r.Client, "waits"))
	}
	testbed.Eventually(t, "the outage", func() bool { return r.Chat("held").ErrorCode() == api.ProviderDown.Name })
	handle(answer, r.b)
	for _, ended := range waiting {
		if end := ended(); end.provider != "b" || end.code != "" {
			t.Errorf("got %+v", end)
		}
	}
}

func TestMembersComeAndGoUnderLoadWithNoFailedCall(t *testing.T) {
	members := func(list string) string { return "pools: {fleet: {members: [" + list + "]}}\n" + onlyThePool }
	r := start(t, "concurrency: 2", members("{provider: a}, {provider: b}"))
	handle(answer, r.a, r.b, r.c)
	var callers sync.WaitGroup
	var stop atomic.Bool
	var answered atomic.Int64
	for i := range 12 {
		ask := []asker{held, kept}[i%2]
		callers.Go(func() {
			for !stop.Load() {
				if end := ask(r.Client, "hi")(); end.code != "" {
					t.Errorf("got %+v", end)
					return
				}
				answered.Add(1)
			}
		})
	}
	// getsNoMore waits for 100 answers in a row of which none came from the provider.
	getsNoMore := func(provider *testbed.Provider) {
		testbed.Eventually(t, "a member to be drained", func() bool {
			calls, from := len(provider.Seen()), answered.Load()
			testbed.Eventually(t, "more answers", func() bool { return answered.Load() > from+100 })
			return len(provider.Seen()) == calls
		})
	}
	testbed.Eventually(t, "calls to a", func() bool { return len(r.a.Seen()) > 0 })
	r.sluice.Reconfigure(r.config(members("{provider: b}, {provider: c}")))
	r.sluice.Signal(syscall.SIGHUP)
	getsNoMore(r.a)
	r.Pause(api.Pause{Provider: "b"})
	getsNoMore(r.b)
	stop.Store(true)
	callers.Wait()
	if calls := len(r.a.Seen()) + len(r.b.Seen()) + len(r.c.Seen()); int64(calls) != answered.Load() {
		t.Errorf("%d answers took %d calls", answered.Load(), calls)
	}
}

func TestJobsOfAPoolThatIsRemovedFollowTheirModelsName(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "concurrency: 1", "pools: {fleet: {members: [{provider: a}]}}\nmodels: {smart: [{pool: fleet}]}")
		handle(answer, r.backup)
		ask(r.Model("smart"), "holds the slot")
		r.a.Next()
		queued := ask(r.Model("smart"), "queued")
		testbed.Eventually(t, "the job to be queued", func() bool { return r.Depth() == 1 })
		r.sluice.Reconfigure(r.config("models: {smart: [{provider: backup}]}"))
		r.sluice.Signal(syscall.SIGHUP)
		if end := queued(); end != (ending{provider: "backup", attempts: 1}) {
			t.Errorf("got %+v", end)
		}
	})
}

func TestARetryGoesToAMemberThatHasRoom(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "concurrency: 1", threeMembers+"models: {'*': [{pool: fleet}], direct: [{provider: b}]}")
		r.Model("direct").Submit("holds the slot")
		r.b.Next()
		handle(fail, r.a)
		handle(answer, r.c)
		for len(r.a.Seen()) < 8 {
			if end := ask(r.Client, "hi")(); end.provider != "c" || end.code != "" {
				t.Fatalf("got %+v", end)
			}
		}
	})
}

func TestAJobIsNotKeptForAMemberThatIsDownAndHasNoPermit(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		t.Parallel()
		a, b := testbed.NewProvider(t), testbed.NewProvider(t)
		client := testbed.Serve(t, fmt.Sprintf(`
providers: {a: {base_url: %s/v1}, b: {base_url: %s/v1, limits: {rpm: 0.1}}}
pools: {fleet: {members: [{provider: a}, {provider: b}]}}
models: {'*': [{pool: fleet}], direct: [{provider: b}]}
retry: {base: 1s, cap: 1s}`, a.URL, b.URL)).Client()
		handle(func(call *testbed.Call) { call.Status(http.StatusUnauthorized, nil, `{}`) }, b)
		client.Model("direct").Chat("takes it down").Want(http.StatusUnauthorized)
		ended := ask(client, "hi")
		a.Next().Status(http.StatusInternalServerError, map[string]string{"Retry-After": "1"}, `{}`) // by then b's probe is due
		a.Next().Reply("ok")
		if end := ended(); end != (ending{provider: "a", attempts: 2}) {
			t.Errorf("got %+v", end)
		}
	})
}

func TestAMemberThatHangsGetsFewHeldCalls(t *testing.T) {
	r := start(t, "rpm: 600000", "pools: {fleet: {members: [{provider: a}, {provider: b}]}}\n"+onlyThePool)
	handle(answer, r.b)
	for range 40 {
		select {
		case <-r.BeginChat("hi").Done:
		case <-r.a.Calls:
		}
	}
	if hung := len(r.a.Seen()); hung > 2 {
		t.Errorf("%d of 40 calls went to the member that hangs", hung)
	}
}

func TestOneTenantsBacklogDoesNotKeepAnotherAtAHomeThatHangs(t *testing.T) {
	r := start(t, "concurrency: 1", "pools: {fleet: {affinity_wait: 50ms, members: [{provider: a}, {provider: b}]}}\n"+
		"models: {'*': [{pool: fleet}], direct: [{provider: a}]}")
	r.Model("direct").Submit("hangs")
	r.a.Next()
	r.Pause(api.Pause{Provider: "b"})
	const backlog, chats = 200, 12
	for range backlog {
		r.Tenant("bulk").Submit("bulk")
	}
	for chat := range chats {
		r.Tenant("chats").With(api.HeaderSession, fmt.Sprint(chat)).Submit("chat")
	}
	r.Resume(api.Pause{Provider: "b"})
	for left := chats; left > 0; {
		call := r.b.Next()
		if call.Prompt == "chat" {
			left--
		}
		time.Sleep(10 * time.Millisecond) // so that the backlog outlasts the wait
		call.Reply("ok")
	}
	if calls := len(r.b.Seen()); calls > backlog/2 {
		t.Errorf("the last chat was call %d", calls)
	}
}
