package pools

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestAJobGoesToTheMemberThatHasRoomFirst(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "concurrency: 1", threeMembers+onlyThePool)
		r.sluice.Join("worker")
		for range 3 {
			ask(r.Client, "fills a member")
		}
		_, open, _ := r.a.Next(), r.b.Next(), r.c.Next()
		for range 5 {
			waiting := ask(r.Client, "waits")
			open.Reply("ok")
			r.b.Next().Reply("ok")
			if end := waiting(); end != (ending{provider: "b", attempts: 1}) {
				t.Fatalf("got %+v", end)
			}
		}
		if rows := r.Usage(6, "provider"); len(rows) != 1 || len(r.a.Seen())+len(r.c.Seen()) != 2 {
			t.Errorf("the ledger has %+v", rows)
		}
	})
}

func TestAnIdlePoolUsesEveryMemberUnderItsOwnModelName(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "rpm: 600000", "pools: {fleet: {members: [{provider: a, model: own}, {provider: b}]}}\nmodels: {'*': [{pool: fleet, model: targets}]}")
		handle(answer, r.a, r.b)
		for range 40 {
			ask(r.Client, "hi")()
		}
		for provider, model := range map[*testbed.Provider]string{r.a: "own", r.b: "targets"} {
			if calls := provider.Seen(); len(calls) == 0 || calls[0].Model != model {
				t.Errorf("the member with the model %s had %d calls", model, len(calls))
			}
		}
	})
}

func TestDirectCallsAndThePoolsShareAMembersQuotaByPriorityAndTenant(t *testing.T) {
	r := start(t, "concurrency: 1", threeMembers+"models: {pooled: [{pool: fleet}], direct: [{provider: a}]}")
	r.Pause(api.Pause{Provider: "b"})
	r.Pause(api.Pause{Provider: "c"})
	r.Model("direct").Submit("first")
	first := r.a.Next()
	for range 20 {
		r.Model("pooled").Tenant("both").Submit("both")
		r.Model("direct").Tenant("both").Submit("both")
		r.Model("direct").Tenant("one").Submit("one")
	}
	r.Model("pooled").Priority("urgent").Submit("urgent")
	r.AwaitWorkers()
	first.Reply("ok")
	var prompts []string
	for range 31 {
		call := r.a.Next()
		prompts = append(prompts, call.Prompt)
		call.Reply("ok")
	}
	if one := strings.Count(strings.Join(prompts, " "), "one"); prompts[0] != "urgent" || one < 13 || one > 17 {
		t.Errorf("got %q", prompts)
	}
	if calls := len(r.b.Seen()) + len(r.c.Seen()); calls != 0 {
		t.Errorf("paused members had %d calls", calls)
	}
}

func TestAnOverflowMemberTakesOnlyJobsThatHaveWaited(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "concurrency: 1", "pools: {fleet: {members: [{provider: b, overflow_after: 2s}, {provider: a}]}}\n"+onlyThePool)
		handle(answer, r.b)
		ask(r.Client, "holds the slot")
		r.a.Next()
		asked := time.Now()
		if end := ask(r.Client, "overflows")(); end.provider != "b" || r.b.Seen()[0].At.Sub(asked) < 2*time.Second {
			t.Errorf("got %+v after %v", end, time.Since(asked))
		}
	})
}

func TestAnOverflowMemberTakesAtOnceWhenNoOtherIsUp(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "concurrency: 1", "pools: {fleet: {members: [{provider: a}, {provider: b, overflow_after: 1h}]}}\n"+onlyThePool)
		handle(answer, r.b)
		ask(r.Client, "holds the slot")
		r.a.Next()
		queued := ask(r.Client, "queued before the pause")
		r.Pause(api.Pause{Provider: "a"})
		if before, after := queued(), ask(r.Client, "after it")(); before.provider != "b" || after.provider != "b" {
			t.Errorf("got %+v and %+v", before, after)
		}
	})
}

func TestOnlyMembersThatCanCarryARequestGetIt(t *testing.T) {
	t.Parallel()
	openai, anthropic := testbed.NewProvider(t), testbed.NewProvider(t)
	handle((*testbed.Call).Simulate, openai, anthropic)
	client := testbed.Serve(t, fmt.Sprintf(`
providers: {a: {base_url: %s/v1, limits: {concurrency: 1}}, b: {api: anthropic, base_url: %s, limits: {concurrency: 1}}}
pools: {fleet: {members: [{provider: a}, {provider: b}]}}
`+onlyThePool, openai.URL, anthropic.URL)).Client()
	var pending []*testbed.Pending
	for range 20 {
		pending = append(pending, client.Begin(http.MethodPost, "/v1/embeddings", `{"model":"m","input":"hi"}`))
	}
	for _, call := range pending {
		call.Reply().Want(http.StatusOK)
	}
	for range 30 {
		client.Chat("either dialect").Want(http.StatusOK)
	}
	if calls := anthropic.Seen(); len(calls) == 0 || calls[0].Prompt != "either dialect" {
		t.Errorf("the Anthropic member had %d calls", len(calls))
	}
}

func TestATargetsMaxWaitMovesAJobOn(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "concurrency: 1", threeMembers+"models: {'*': [{pool: fleet, max_wait: 300ms}, {provider: backup}]}")
		handle(answer, r.backup)
		r.Pause(api.Pause{Provider: "a"})
		r.Pause(api.Pause{Provider: "b"})
		r.Pause(api.Pause{Provider: "c"})
		if end := ask(r.With(api.HeaderMaxWait, "3600"), "hi")(); end != (ending{provider: "backup", attempts: 1}) {
			t.Errorf("got %+v", end)
		}
	})
}
