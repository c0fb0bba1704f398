package providers

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const flexIsFull = `{"error":{"message":"Resource Unavailable","type":"resource_unavailable","code":"flex_unavailable"}}`

// serveFlex serves "thrifty" on the flex tier and then on the standard one, and "plain" on the standard one alone.
// The flex target is the provider or the pool, with further keys.
func serveFlex(t *testing.T, target, limits, more string) (*testbed.Client, *testbed.Provider) {
	provider := testbed.NewProvider(t)
	return testbed.Serve(t, fmt.Sprintf(`
providers:
  main: {base_url: %q, models: {real: {limits: {rpm: 600000, %s}, price: {input: 2, output: 8}}}}
pools:
  fleet: {members: [{provider: main}]}
models:
  thrifty: [{%s, model: real, tier: flex}, {provider: main, model: real}]
  plain: [{provider: main, model: real}]
%s`, provider.URL+"/v1", limits, target, more)).Client().Model("thrifty"), provider
}

func nextOnTier(t *testing.T, provider *testbed.Provider, prompt, tier string) *testbed.Call {
	t.Helper()
	call := provider.Next()
	if got := call.Get("service_tier").Str; got != tier || call.Prompt != prompt {
		t.Fatalf("the provider got %q on the tier %q, want %q on %q", call.Prompt, got, prompt, tier)
	}
	return call
}

func TestAFlexTargetAsksForItsTierWhereTheRouteHasOne(t *testing.T) {
	t.Parallel()
	client, provider := serveFlex(t, "provider: main, set: {seed: 1}", "", "")
	for path, c := range map[string]struct{ body, tier string }{
		testbed.ChatPath: {`"messages":[{"role":"user","content":"hi"}],"service_tier":"priority"`, "flex"},
		"/v1/responses":  {`"input":"hi"`, "flex"},
		"/v1/messages":   {`"messages":[{"role":"user","content":"hi"}],"max_tokens":9`, "flex"},
		"/v1/embeddings": {`"input":"hi"`, ""},
	} {
		reply := client.Begin(http.MethodPost, path, `{"model":"thrifty",`+c.body+`}`)
		call := provider.Next()
		if call.Get("service_tier").Str != c.tier || call.Get("seed").Int() != 1 {
			t.Errorf("%s: the provider got %s", path, call.Body)
		}
		call.Simulate()
		reply.Reply().Want(http.StatusOK)
	}
}

func TestFlexJobsSpendTheModelsLimitsAtHalfThePrice(t *testing.T) {
	t.Parallel()
	client, provider := serveFlex(t, "provider: main", "concurrency: 1", "")
	cheap := client.Submit("cheap")
	call := nextOnTier(t, provider, "cheap", "flex")
	client.Model("plain").Submit("standard")
	if depth, calls := client.Depth(), len(provider.Seen()); depth != 1 || calls != 1 {
		t.Errorf("beside a flex call in the only slot, %d jobs wait and %d calls were made", depth, calls)
	}
	call.Status(http.StatusOK, nil, `{"service_tier":"flex","choices":[{"message":{"role":"assistant","content":"hi"},"finish_reason":"stop"}],`+
		`"usage":{"prompt_tokens":1000000,"completion_tokens":0}}`)
	nextOnTier(t, provider, "standard", "").Reply("hi")
	client.Wait(cheap.ID)
	if job := client.Get("/v1/jobs/" + cheap.ID); job.Get("usage.cost_usd").Num != 1 || job.Get("tier").Str != "flex" {
		t.Errorf("the job is %s", job.Body)
	}
}

func TestARefusedFlexJobWaitsAloneUntilItsMaxWait(t *testing.T) {
	t.Parallel()
	const maxWait = 3 * time.Second
	for _, target := range []string{"provider: main", "pool: fleet"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			client, provider := serveFlex(t, fmt.Sprint(target, ", max_wait: ", maxWait), "", "")
			began := time.Now()
			refused := client.Submit("refused")
			// That is longer than retry.fallback_after, at which a job leaves any other target.
			nextOnTier(t, provider, "refused", "flex").Status(http.StatusTooManyRequests, map[string]string{"Retry-After": "500"}, flexIsFull)
			testbed.Eventually(t, "the flex tier's cool-down", func() bool {
				return client.Get("/v1/status").Get(`providers.0.endpoints.#(tier=="flex").cooldown_until`).Exists()
			})
			provider.Handle(func(call *testbed.Call) { call.Reply(time.Since(began).String()) })
			queued, held := client.Submit("queued"), client.BeginChat("held")
			client.Model("plain").Chat("standard").Want(http.StatusOK)

			client.Wait(refused.ID)
			client.Wait(queued.ID)
			for name, reply := range map[string]testbed.Reply{"refused": client.Result(refused.ID), "queued": client.Result(queued.ID), "held": held.Reply()} {
				if waited, err := time.ParseDuration(reply.Text()); err != nil || waited < maxWait {
					t.Errorf("the %s job moved on after %q", name, reply.Text())
				}
			}
			for i, call := range provider.Seen()[1:] {
				if call.Get("service_tier").Exists() || (i == 0) != (call.Prompt == "standard") {
					t.Errorf("call %d after the refusal was %s", i+1, call.Body)
				}
			}
		})
	}
}

func TestAFlexJobIsAnsweredOnItsTierOnceThatHasRoom(t *testing.T) {
	t.Parallel()
	client, provider := serveFlex(t, "provider: main, max_wait: 10m", "", "retry: {base: 20ms, fallback_after: 1ms}")
	reply := client.BeginChat("cheap", `"stream":true`)
	nextOnTier(t, provider, "cheap", "flex").Status(http.StatusTooManyRequests, nil, flexIsFull)
	nextOnTier(t, provider, "cheap", "flex").Status(http.StatusServiceUnavailable, nil, `{"error":{"message":"The model is overloaded.","status":"UNAVAILABLE"}}`)
	inStream := nextOnTier(t, provider, "cheap", "flex")
	inStream.Event("", flexIsFull)
	inStream.Close()
	nextOnTier(t, provider, "cheap", "flex").Reply("hi")
	if attempts := reply.Reply().Want(http.StatusOK).Header.Get(api.HeaderAttempts); attempts != "1" {
		t.Errorf("the refusals left %s attempts", attempts)
	}
}

func TestAJobMovesOnIfTheModelHasNoFlexTierButNotForItsOwnFault(t *testing.T) {
	t.Parallel()
	client, provider := serveFlex(t, "provider: main, max_wait: 10m", "", "")
	reply := client.BeginChat("good")
	nextOnTier(t, provider, "good", "flex").Status(http.StatusBadRequest, nil, `{"error":{"message":"Invalid service_tier argument","param":"service_tier"}}`)
	nextOnTier(t, provider, "good", "").Reply("hi")
	reply.Reply().Want(http.StatusOK)

	reply = client.BeginChat("bad")
	nextOnTier(t, provider, "bad", "flex").Status(http.StatusBadRequest, nil, `{"error":{"message":"Invalid temperature"}}`)
	reply.Reply().Want(http.StatusBadRequest)
}

func TestAFlexCallHasItsOwnTimeout(t *testing.T) {
	t.Parallel()
	client, provider := serveFlex(t, "provider: main", "", "timeouts: {first_byte: 300ms, silence: 300ms, call: 300ms, flex: 3s}\nretry: {max_attempts: 1}")
	reply := client.BeginChat("slow")
	slow := nextOnTier(t, provider, "slow", "flex")
	client.Model("plain").Chat("standard").Want(http.StatusGatewayTimeout)
	provider.Next()
	slow.Reply("in time")
	reply.Reply().Want(http.StatusOK)

	message := client.With(api.HeaderFallback, "none").Chat("too slow").Want(http.StatusGatewayTimeout).Get("error.message").Str
	if want := "Provider main did not answer within timeouts.flex."; message != want {
		t.Errorf("got %q, want %q", message, want)
	}
}

func TestAJobThatContinuesAResponseStillMovesOnFromFlex(t *testing.T) {
	t.Parallel()
	client, provider := serveFlex(t, "pool: fleet, max_wait: 1s", "", "")
	provider.Handle((*testbed.Call).Simulate)
	first := client.Post("/v1/responses", `{"model":"thrifty","input":"hi"}`).Want(http.StatusOK).Get("id").Str
	provider.Handle(nil)
	reply := client.Begin(http.MethodPost, "/v1/responses", fmt.Sprintf(`{"model":"thrifty","input":"and?","previous_response_id":%q}`, first))
	nextOnTier(t, provider, "and?", "flex").Status(http.StatusTooManyRequests, map[string]string{"Retry-After": "500"}, flexIsFull)
	nextOnTier(t, provider, "and?", "").Reply("more")
	reply.Reply().Want(http.StatusOK)
}
