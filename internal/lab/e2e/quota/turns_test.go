package quota

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// nextPrompts answers that many calls, and returns their prompts in order.
func nextPrompts(provider *testbed.Provider, count int) (prompts []string) {
	for range count {
		call := provider.Next()
		call.Reply("ok")
		prompts = append(prompts, call.Prompt)
	}
	return prompts
}

func count(prompts []string, prefix string) int {
	return len(slices.DeleteFunc(slices.Clone(prompts), func(prompt string) bool { return !strings.HasPrefix(prompt, prefix) }))
}

func TestAnUrgentJobRunsNext(t *testing.T) {
	t.Parallel()
	for _, scheduling := range []string{"strict", "weighted"} {
		t.Run(scheduling, func(t *testing.T) {
			t.Parallel()
			_, client, provider := serve(t, "concurrency: 1", "scheduling: "+scheduling)
			for i := range 50 {
				client.Priority("low").Submit(fmt.Sprint("low ", i))
			}
			running := provider.Next()
			urgent := client.Priority("urgent").Submit("urgent")
			if job := client.Job(urgent.ID); job.QueuePosition != 1 || job.EstimatedStart == nil {
				t.Errorf("the urgent job is %+v", job)
			}
			client.AwaitWorkers()
			running.Reply("ok")
			if got := nextPrompts(provider, 3); !slices.Equal(got, []string{"urgent", "low 1", "low 2"}) {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestPrioritiesShareByWeight(t *testing.T) {
	t.Parallel()
	_, client, provider := serve(t, "concurrency: 1", "")
	weights := map[string]int{"urgent": 64, "high": 16, "normal": 4, "low": 1}
	client.Pause(api.Pause{})
	for priority, weight := range weights {
		for range 2*weight + 5 {
			client.Priority(priority).Submit(priority)
		}
	}
	for _, queue := range quotaOf(client).Queues {
		if queue.Depth != 2*weights[queue.Priority]+5 || queue.OldestSeconds <= 0 {
			t.Errorf("the status shows %+v", queue)
		}
	}
	client.Resume(api.Pause{})
	prompts := nextPrompts(provider, 2*85)
	for priority, weight := range weights {
		if got := count(prompts, priority); got < 2*weight-2 || got > 2*weight+2 {
			t.Errorf("%s had %d calls, want about %d", priority, got, 2*weight)
		}
	}
}

func TestTenantsShareByCostAndKeepTheirOwnOrder(t *testing.T) {
	t.Parallel()
	// A short prompt costs a second of this rate, so its tokens outweigh its time in the slot even on a slow machine.
	_, client, provider := serve(t, "concurrency: 1, tpm: 12000, burst: 20m", "")
	client.Pause(api.Pause{})
	for i := range 150 {
		client.Tenant("short").Submit(fmt.Sprintf("short %03d%s", i, strings.Repeat(" abc", 200)), `"max_tokens":1`)
	}
	for i := range 20 {
		client.Tenant("long").Submit(fmt.Sprintf("long %03d%s", i, strings.Repeat(" abc", 2000)), `"max_tokens":1`)
	}
	client.Resume(api.Pause{})
	prompts := nextPrompts(provider, 110)
	if long := count(prompts, "long"); math.Abs(float64(long)-10) > 2 {
		t.Errorf("the tenant with long prompts had %d of 110 calls, want about 10", long)
	}
	if short := slices.DeleteFunc(prompts, func(prompt string) bool { return prompt[0] == 'l' }); !slices.IsSorted(short) {
		t.Error("a tenant's jobs started out of order")
	}
}

func TestTenantsShareATokenLimitFromItsFirstCall(t *testing.T) {
	t.Parallel()
	_, client, provider := serve(t, "tpm: 120000", "")
	client.Pause(api.Pause{})
	for _, tenant := range []string{"one", "two"} {
		for range 70 {
			client.Tenant(tenant).Submit(tenant+strings.Repeat(" abc", 100), `"max_tokens":1`)
		}
	}
	client.Resume(api.Pause{})
	if one := count(nextPrompts(provider, 40), "one"); one < 10 || one > 30 {
		t.Errorf("one of two tenants had %d of the first 40 calls", one)
	}
}

func TestPastTheCapOnLanesEveryTenantIsServedInTurn(t *testing.T) {
	t.Parallel()
	const tenants = 30
	_, client, provider := serve(t, "concurrency: 1", "jobs: {max_lanes: 4}")
	client.Pause(api.Pause{})
	for tenant := range tenants {
		for range 3 {
			client.Tenant(fmt.Sprint("tenant ", tenant)).Submit(fmt.Sprint("tenant ", tenant))
		}
	}
	client.Resume(api.Pause{})
	// One whose lane was closed under a running job can miss a turn, but not two.
	if served := len(slices.Compact(slices.Sorted(slices.Values(nextPrompts(provider, 2*tenants))))); served != tenants {
		t.Errorf("two rounds served %d of %d tenants", served, tenants)
	}
	nextPrompts(provider, tenants)
	if rows := client.Usage(3*tenants, "status"); len(rows) != 1 || len(provider.Seen()) != 3*tenants {
		t.Errorf("%d calls ended as %+v", len(provider.Seen()), rows)
	}
}

func TestMaxShareKeepsSlotsFree(t *testing.T) {
	t.Parallel()
	_, client, provider := serve(t, "concurrency: 4", "priorities: [{name: normal, weight: 4}, {name: low, weight: 1, max_share: 0.5}]")
	for range 6 {
		client.Priority("low").Submit("low")
	}
	first := provider.Next()
	provider.Next()
	client.Submit("normal")
	client.BeginChat("normal")
	if a, b := provider.Next(), provider.Next(); a.Prompt != "normal" || b.Prompt != "normal" {
		t.Fatalf("the free slots went to %s and %s", a.Prompt, b.Prompt)
	}
	first.Reply("ok")
	nextPrompts(provider, 4)
}

func TestPausedJobsStayWhileOthersRun(t *testing.T) {
	t.Parallel()
	sluice, client, provider := serve(t, "concurrency: 1", "")
	byTenant, byPriority := api.Pause{Tenant: "acme"}, api.Pause{Priority: "high"}
	client.Pause(byTenant)
	client.Pause(byPriority)
	client.Tenant("acme").Submit("acme")
	client.Priority("high").Submit("high")
	sluice.Restart()
	client.Priority("low").Submit("free")
	got := nextPrompts(provider, 1)
	client.Resume(byTenant)
	got = append(got, nextPrompts(provider, 1)...)
	client.Resume(byPriority)
	if got = append(got, nextPrompts(provider, 1)...); !slices.Equal(got, []string{"free", "acme", "high"}) {
		t.Errorf("got %q", got)
	}
}

func TestJobsExpire(t *testing.T) {
	t.Parallel()
	_, client, provider := serve(t, "concurrency: 1", "jobs: {expires_in: 4s}")
	client.Pause(api.Pause{Provider: "main"})
	expiresIn, maxWait := client.With(api.HeaderExpiresIn, "0.5"), client.With(api.HeaderMaxWait, "0.5")
	kept := map[string]string{expiresIn.Submit("a").ID: "expired", maxWait.Submit("b").ID: "max_wait_exceeded", client.Submit("c").ID: "expired"}
	expiresIn.Chat("d").Want(http.StatusGatewayTimeout)
	maxWait.Chat("e").Want(http.StatusTooManyRequests)
	for id, code := range kept {
		if job := wantEnd(t, client, id, api.Expired); job.Error.Code != code {
			t.Errorf("got %+v, want %s", job.Error, code)
		}
	}
	client.Resume(api.Pause{})
	late := client.With(api.HeaderExpiresIn, "3").Submit("running")
	if call := provider.Next(); call.Prompt != "running" {
		t.Fatalf("the expired job %q was sent", call.Prompt)
	}
	testbed.Receive(t, "the end of the expired call", provider.Seen()[0].Done)
	wantEnd(t, client, late.ID, api.Expired)
}

func TestOneTenantCannotFillTheQueue(t *testing.T) {
	t.Parallel()
	_, client, _ := serve(t, "", "jobs: {max_queued: 10}")
	client.Pause(api.Pause{})
	for range 9 {
		client.Tenant("greedy").Submit("hi")
	}
	submission := api.Submission{URL: testbed.ChatPath, Body: client.ChatBody("hi")}
	if reply := client.Tenant("greedy").Post("/v1/jobs", submission).Want(http.StatusTooManyRequests); reply.ErrorCode() != "tenant_queue_full" {
		t.Errorf("got %s", reply.Body)
	}
	client.Tenant("quiet").Submit("hi")
}

func TestJobsThatLackInputsCountAgainstTheQueueUntilTheyEnd(t *testing.T) {
	t.Parallel()
	_, client, provider := serve(t, "", "jobs: {max_queued: 2}")
	provider.Handle((*testbed.Call).Simulate)
	submission := api.Submission{URL: testbed.ChatPath, Body: client.ChatBody("{{a}}"), Inputs: []string{"a"}}
	filled, cancelled := client.SubmitJob(submission), client.SubmitJob(submission)
	client.Post("/v1/jobs", submission).Want(http.StatusTooManyRequests)
	client.Do(http.MethodPut, "/v1/jobs/"+filled.ID+"/inputs/a", "text").Want(http.StatusOK)
	client.Post("/v1/jobs/"+cancelled.ID+"/cancel", nil).Want(http.StatusOK)
	for range 2 {
		testbed.Eventually(t, "room", func() bool { return client.Post("/v1/jobs", submission).Status == http.StatusAccepted })
	}
}
