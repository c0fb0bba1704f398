package containment

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestAnUrgentCallGoesWhileSlowJobsHoldAllOfMaxCalls(t *testing.T) {
	t.Parallel()
	slow, idle := testbed.NewProvider(t), testbed.NewProvider(t)
	idle.Handle((*testbed.Call).Simulate)
	client := testbed.Serve(t, fmt.Sprintf(`
providers: {slow: {base_url: %s/v1, limits: {rpm: 600000}}, idle: {base_url: %s/v1}}
models: {slow: [{provider: slow}], idle: [{provider: idle}]}
worker: {max_calls: 32}`, slow.URL, idle.URL)).Client()
	for range 100 {
		client.Model("slow").Priority("low").Submit("never answered")
	}
	for range 32 {
		slow.Next()
	}
	urgent := client.Model("idle").Priority("urgent")
	urgent.Chat("held").Want(http.StatusOK)
	if job := urgent.Wait(urgent.Submit("kept").ID); job.Status != api.Succeeded {
		t.Errorf("the kept job is %+v", job)
	}
	if calls := len(slow.Seen()); calls != 32 {
		t.Errorf("the low jobs have %d calls open", calls)
	}
}

func TestTenantsShareSlotTimeAndNotCalls(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	client := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 4")).Client()
	lengths := map[string]time.Duration{"long": 1500 * time.Millisecond, "short": 150 * time.Millisecond}
	type stay struct {
		tenant string
		length time.Duration
	}
	stays := make(chan stay, 1000)
	provider.Handle(func(call *testbed.Call) {
		time.Sleep(lengths[call.Prompt])
		stays <- stay{call.Prompt, time.Since(call.At)}
		call.Reply("ok")
	})
	client.Pause(api.Pause{})
	for tenant, jobs := range map[string]int{"long": 40, "short": 200} {
		for range jobs {
			client.Tenant(tenant).Submit(tenant)
		}
	}
	client.Resume(api.Pause{})
	held := map[string]time.Duration{}
	for calls := 0; calls < 150; calls++ {
		stay := testbed.Receive(t, "the end of a call", stays)
		if calls >= 10 { // the first calls show how long each tenant's are
			held[stay.tenant] += stay.length
		}
		if held["long"] > 30*time.Second {
			break
		}
	}
	if share := held["long"].Seconds() / (held["long"] + held["short"]).Seconds(); share < 0.4 || share > 0.6 {
		t.Errorf("the tenant with long calls had %.0f%% of the slot time", 100*share)
	}
}

func TestStreamsThatAreNotReadGiveUpTheirSlotsOnlyToAnotherTenant(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 4"))
	client, endless := sluice.Client(), make(chan *testbed.Call, 4)
	provider.Handle(func(call *testbed.Call) {
		if !call.Stream {
			call.Reply("ok")
			return
		}
		endless <- call
		for piece := strings.Repeat("x", 64<<10); !isClosed(call.Done); {
			call.Token(piece)
		}
	})
	var calls []*testbed.Call
	for range 4 {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, sluice.URL+testbed.ChatPath,
			strings.NewReader(`{"model":"m","stream":true,"messages":[{"role":"user","content":"hi"}]}`))
		testbed.Check(t, "make a request", err)
		request.Header.Set(api.HeaderTenant, "idle")
		reply, err := http.DefaultClient.Do(request)
		testbed.Check(t, "open a stream", err)
		defer reply.Body.Close()
		calls = append(calls, testbed.Receive(t, "the stream's call", endless))
	}
	// The tenant's own job waits out its max_wait, which is longer than a stream may stall beside another tenant.
	client.Tenant("idle").With(api.HeaderMaxWait, "5").Chat("own").Want(http.StatusTooManyRequests)
	for _, call := range calls {
		if isClosed(call.Done) {
			t.Fatal("a stream was ended although no other tenant was waiting")
		}
	}
	client.Tenant("other").Chat("hi").Want(http.StatusOK)
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func TestOneTenantsBadJobsDoNotKeepARecoveredModelDown(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	client := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 4")+"retry: {base: 1ms, cap: 10ms, max_attempts: 1000}").Client()
	var recovered atomic.Bool
	provider.Handle(func(call *testbed.Call) {
		if recovered.Load() && call.Prompt == "good" {
			call.Reply("ok")
		} else {
			call.Status(http.StatusInternalServerError, nil, `{}`)
		}
	})
	quiet := client.Tenant("quiet").With(api.HeaderExpiresIn, "20")
	for range 4 {
		quiet.BeginChat("good")
		client.Tenant("unlucky").Submit("bad")
	}
	testbed.Eventually(t, "the outage", func() bool { return quiet.Chat("good").ErrorCode() == api.ProviderDown.Name })
	recovered.Store(true)
	// The quiet tenant calls only just after each probe has failed, so it never competes for one that is due.
	testbed.Eventually(t, "an answer", func() bool {
		calls := len(provider.Seen())
		testbed.Eventually(t, "a probe", func() bool { return len(provider.Seen()) > calls })
		for range 20 {
			if quiet.Chat("good").Status == http.StatusOK {
				return true
			}
		}
		return false
	})
}
