package pools

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// withAffinity is a pool of those providers. The models "a" and "b" go to these two directly.
func withAffinity(wait string, providers ...string) string {
	return fmt.Sprintf("pools: {fleet: {affinity_wait: %s, members: [{provider: %s}]}}\n", wait, strings.Join(providers, "}, {provider: ")) +
		"models: {'*': [{pool: fleet}], a: [{provider: a}], b: [{provider: b}]}\n"
}

// sessionAt returns a client whose conversation has that member as its home. The pool must be idle, and answer.
func (r *rig) sessionAt(member string) *testbed.Client {
	for i := range 100 {
		client := r.With(api.HeaderSession, fmt.Sprint(i))
		if held(client, "finds its home")().provider == member {
			return client
		}
	}
	r.t.Fatalf("no conversation has its home at %s", member)
	return nil
}

// occupy takes a member's only slot with a direct call. The member answers its later calls.
func (r *rig) occupy(member string) *testbed.Call {
	arrived := make(chan *testbed.Call, 1)
	r.providers()[member].Handle(func(call *testbed.Call) {
		if call.Prompt == "holds the slot" {
			arrived <- call
		} else {
			answer(call)
		}
	})
	r.Model(member).Submit("holds the slot")
	return testbed.Receive(r.t, "a call to "+member, arrived)
}

func TestTurnsStayHomeThroughEitherEdgeHeldOrKept(t *testing.T) {
	r := start(t, "concurrency: 4", withAffinity("1h", "a", "b", "c"))
	handle(answer, r.a, r.b, r.c)
	edges := []*testbed.Client{r.Client, r.sluice.Join("edge,worker").Client()}
	long := strings.Repeat("A rule. ", 600)
	// In a body, ID stands for the conversation and LATER for its turns after the first.
	const chat = `"messages":[{"role":"user","content":"hi"}LATER]`
	for name, way := range map[string]struct{ path, header, body string }{
		"Sluice's header":      {testbed.ChatPath, api.HeaderSession, chat},
		"Claude Code's header": {"/v1/messages", "x-claude-code-session-id", chat},
		"Codex's header":       {testbed.ChatPath, "session-id", chat},
		"an older Codex's":     {testbed.ChatPath, "session_id", chat},
		"prompt_cache_key":     {testbed.ChatPath, "", `"prompt_cache_key":"ID",` + chat},
		"metadata.user_id":     {"/v1/messages", "", `"metadata":{"user_id":"{\"session_id\":\"ID\"}"},` + chat},
		"a chat's opening":     {testbed.ChatPath, "", `"messages":[{"role":"system","content":"` + long + `"},{"role":"user","content":"ID"}LATER]`},
		"a message's opening":  {"/v1/messages", "", `"system":"` + long + `","messages":[{"role":"user","content":"ID"}LATER]`},
		"a response's opening": {"/v1/responses", "", `"instructions":"` + long + `","input":[{"role":"user","content":"ID"}LATER]`},
	} {
		homes := map[string]bool{}
		for conversation := range 8 {
			id, members := fmt.Sprint("conversation ", conversation), map[string]bool{}
			for turn := range 4 {
				client := edges[turn%2]
				if way.header != "" {
					client = client.With(way.header, id)
				}
				later := strings.Repeat(`,{"role":"assistant","content":"ok"},{"role":"user","content":"and?"}`, turn)
				body := json.RawMessage(`{"model":"m","max_tokens":16,` + strings.NewReplacer("ID", id, "LATER", later).Replace(way.body) + "}")
				var member string
				if turn < 2 {
					member = client.Post(way.path, body).Want(http.StatusOK).Header.Get(api.HeaderProvider)
				} else {
					member = endedOn(client, client.SubmitJob(api.Submission{URL: way.path, Body: body}).ID)
				}
				members[member], homes[member] = true, true
			}
			if len(members) != 1 {
				t.Errorf("by %s, %s went to %v", name, id, members)
			}
		}
		if len(homes) == 1 {
			t.Errorf("by %s, all conversations went to %v", name, homes)
		}
	}
}

func endedOn(client *testbed.Client, job string) string {
	client.Wait(job)
	return client.Job(job).Provider
}

func TestARetryAndAJobFromNATSGoHome(t *testing.T) {
	r := start(t, "concurrency: 4", withAffinity("1h", "a", "b", "c"))
	handle(rejectAsAsked, r.a, r.b, r.c)
	bus, err := nats.Connect(r.sluice.NATSURL)
	testbed.Check(t, "connect to NATS", err)
	defer bus.Close()
	for i := range 8 {
		session := fmt.Sprint("session", i)
		first := r.With(api.HeaderSession, session).Submit(session).ID
		home := endedOn(r.Client, first)
		r.Wait(r.Post("/v1/jobs/"+first+"/retry", nil).Want(http.StatusAccepted).Get("id").Str)
		_, err := bus.Request("sluice.intake.v1.default", fmt.Appendf(nil, `{"url":%q,"session":%q,"body":%s}`, testbed.ChatPath, session, r.ChatBody(session)), testbed.Patience)
		testbed.Check(t, "publish a job", err)
		testbed.Eventually(t, "three calls", func() bool { return callsWith(session, r.a, r.b, r.c) == 3 })
		if calls := callsWith(session, r.providers()[home]); calls != 3 {
			t.Errorf("the home of %s had %d of its 3 calls", session, calls)
		}
	}
}

func callsWith(prompt string, providers ...*testbed.Provider) (calls int) {
	for _, provider := range providers {
		for _, call := range provider.Seen() {
			if call.Prompt == prompt {
				calls++
			}
		}
	}
	return calls
}

func TestAJobThatIsRoutedToAPoolByAReloadGoesHome(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "concurrency: 4", "models: {smart: [{provider: backup}]}")
		handle(answer, r.a, r.b, r.c)
		for range 4 {
			r.Model("smart").Submit("holds a slot")
			r.backup.Next()
		}
		var turns []func() ending
		for range 10 {
			turns = append(turns, ask(r.Model("smart"), strings.Repeat("A rule. ", 600)))
		}
		testbed.Eventually(t, "the jobs to be queued", func() bool { return r.Depth() == len(turns) })
		backup := fmt.Sprintf("  backup: {base_url: %s/v1, limits: {%s}}\n", r.backup.URL, r.limits)
		r.sluice.Reconfigure(strings.Replace(r.config(withAffinity("1h", "a", "b", "c")), backup, "", 1))
		r.sluice.Signal(syscall.SIGHUP)
		first := turns[0]()
		for _, turn := range turns[1:] {
			if end := turn(); end != first || end.code != "" {
				t.Errorf("got %+v and %+v", first, end)
			}
		}
	})
}

func TestAConversationWaitsForItsBusyHome(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "concurrency: 1", withAffinity("1h", "a", "b"))
		handle(answer, r.a, r.b)
		session := r.sessionAt("a")
		busy := r.occupy("a")
		turn := ask(session, "waits")
		testbed.Eventually(t, "the turn to be queued", func() bool { return r.Depth() == 1 })
		if end := ask(r.Client, "has no home")(); end.provider != "b" {
			t.Errorf("a later job got %+v", end)
		}
		busy.Reply("ok")
		if end := turn(); end.provider != "a" {
			t.Errorf("the turn got %+v", end)
		}
	})
}

func TestAConversationLeavesABusyHomeAfterAffinityWait(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "concurrency: 1", withAffinity("2s", "a", "b"))
		handle(answer, r.a, r.b)
		session := r.sessionAt("a")
		r.occupy("a")
		asked := time.Now()
		if end := ask(session, "leaves")(); end.provider != "b" || time.Since(asked) < 2*time.Second {
			t.Errorf("got %+v after %v", end, time.Since(asked))
		}
	})
}

func TestAConversationDoesNotWaitForAHomeThatIsAway(t *testing.T) {
	for name, sendAway := range map[string]func(*rig, *testbed.Call){
		"down":   func(_ *rig, busy *testbed.Call) { busy.Status(http.StatusUnauthorized, nil, `{}`) },
		"paused": func(r *rig, _ *testbed.Call) { r.Pause(api.Pause{Provider: "a"}) },
		"removed": func(r *rig, _ *testbed.Call) {
			r.sluice.Reconfigure(r.config(withAffinity("10m", "b")))
			r.sluice.Signal(syscall.SIGHUP)
		},
		"cooling": func(_ *rig, busy *testbed.Call) {
			busy.Status(http.StatusTooManyRequests, map[string]string{"Retry-After": "3600"}, `{}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			heldAndKept(t, func(t *testing.T, ask asker) {
				r := start(t, "concurrency: 1", withAffinity("10m", "a", "b"))
				handle(answer, r.a, r.b)
				session := r.sessionAt("a")
				busy := r.occupy("a")
				queued := ask(session, "queued before")
				testbed.Eventually(t, "the turn to be queued", func() bool { return r.Depth() == 1 })
				handle(func(call *testbed.Call) { call.Status(http.StatusUnauthorized, nil, `{}`) }, r.a) // no probe brings it back
				sendAway(r, busy)
				if before, after := queued(), ask(session, "sent after")(); before.provider != "b" || after.provider != "b" {
					t.Errorf("got %+v and %+v", before, after)
				}
			})
		})
	}
}

func TestWithoutAffinityAConversationGoesToAnyMember(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "concurrency: 4", withAffinity("0s", "a", "b"))
		handle(answer, r.a, r.b)
		testbed.Eventually(t, "turns on both members", func() bool {
			ask(r.With(api.HeaderSession, "one"), "hi")()
			return len(r.a.Seen()) > 0 && len(r.b.Seen()) > 0
		})
	})
}

func TestAMemberDoesItsOwnWorkBeforeItTakesFromAnothersHome(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "concurrency: 1", withAffinity("1s", "a", "b"))
		handle(answer, r.a, r.b)
		atA, atB := r.sessionAt("a"), r.sessionAt("b")
		r.occupy("a")
		busy := r.occupy("b")
		others := ask(atA, "another's")
		time.Sleep(1500 * time.Millisecond) // it is the oldest job, and past affinity_wait
		const own = 5
		for range own {
			ask(atB, "its own")
		}
		testbed.Eventually(t, "the turns to be queued", func() bool { return r.Depth() == own+1 })
		before := len(r.b.Seen())
		busy.Reply("ok")
		end := others()
		if calls := r.b.Seen()[before:]; end.provider != "b" || len(calls) != own+1 || calls[own].Prompt != "another's" {
			t.Errorf("got %+v within %d calls", end, len(calls))
		}
	})
}

func TestHomesTakeAtMostHalfOfTheLanes(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		const tenants, homes = 40, 8
		r := start(t, "concurrency: 1", withAffinity("1h", "a", "b")+fmt.Sprintf("jobs: {max_lanes: %d}", 2*homes))
		handle(answer, r.b)
		busy := r.occupy("a")
		var turns []func() ending
		for i := range tenants {
			turns = append(turns, ask(r.Tenant(fmt.Sprint("t", i)).With(api.HeaderSession, "s"), "hi"))
		}
		// About half of the conversations have their home at a, but only so many may wait for it.
		testbed.Eventually(t, "b to take all the others", func() bool { return len(r.b.Seen()) >= tenants-homes })
		busy.Reply("ok")
		for _, turn := range turns {
			if end := turn(); end.code != "" {
				t.Errorf("got %+v", end)
			}
		}
	})
}
