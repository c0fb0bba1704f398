package containment

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// twoModels is a Sluice whose provider "main" has the models "faulty" and "healthy". The name "guarded" is
// "faulty" with a fallback to the provider "backup", which always answers.
type twoModels struct {
	*testbed.Client
	main    *testbed.Provider
	natsURL string
	ask     asker
}

const (
	sharedQuota = "limits: {concurrency: 4}"
	ownQuotas   = "models: {faulty: {limits: {concurrency: 4}}, healthy: {limits: {concurrency: 4}}}"
)

var fromMain, fromBackup = answer{Provider: "main", Text: "fine"}, answer{Provider: "backup", Text: "fine"}

func serveTwoModels(t *testing.T, quotas string) twoModels {
	main, backup := testbed.NewProvider(t), testbed.NewProvider(t)
	backup.Handle(replyWith("fine"))
	sluice := testbed.Serve(t, fmt.Sprintf(`
providers:
  main: {base_url: %s/v1, %s}
  backup: {base_url: %s/v1, limits: {concurrency: 4}}
models:
  faulty: [{provider: main}]
  healthy: [{provider: main}]
  guarded: [{provider: main, model: faulty}, {provider: backup}]
  "*": [{provider: main}]
retry: {max_attempts: 5, base: 10ms, cap: 200ms}
`, main.URL, quotas, backup.URL))
	return twoModels{Client: sluice.Client(), main: main, natsURL: sluice.NATSURL}
}

// inEverySetUp runs a test for held calls and kept jobs, with a shared quota and with one for each model.
func inEverySetUp(t *testing.T, test func(*testing.T, twoModels)) {
	t.Parallel()
	for name, quotas := range map[string]string{"shared quota": sharedQuota, "own quotas": ownQuotas} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			forHeldAndKept(t, func(t *testing.T, ask asker) {
				s := serveTwoModels(t, quotas)
				s.ask = ask
				test(t, s)
			})
		})
	}
}

// refuse has main answer the calls that match with an error, and all others well.
func (s twoModels) refuse(matches func(*testbed.Call) bool, status int, body string) {
	s.main.Handle(func(call *testbed.Call) {
		if matches(call) {
			call.Status(status, nil, body)
		} else {
			call.Reply("fine")
		}
	})
}

func notHealthy(call *testbed.Call) bool { return call.Model != "healthy" }

func (s twoModels) answerOf(model, prompt string, fields ...string) answer {
	return s.ask(s.Model(model), prompt, fields...)()
}

// health gives the states of main's account, and of its models "faulty" and "healthy".
func (s twoModels) health() string {
	main := s.Get("/v1/status").Get(`providers.#(name=="main")`)
	return fmt.Sprint(main.Get("state"), " ", main.Get(`endpoints.#(model=="faulty").state`), " ", main.Get(`endpoints.#(model=="healthy").state`))
}

func (s twoModels) providerUp() float64 {
	return s.Metrics().Sum("sluice_provider_up", `provider="main"`)
}

func TestABrokenModelLeavesItsProvidersOtherModelAlone(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, s twoModels) {
		s.refuse(notHealthy, http.StatusInternalServerError, "{}")
		for range 5 {
			s.ask(s.Model("faulty"), "fails")
		}
		testbed.Eventually(t, "an outage", func() bool { return s.providerUp() == 0 })
		for range 20 {
			same(t, "the healthy model", s.answerOf("healthy", "hello"), fromMain)
		}
		same(t, "health", s.health(), "up down up")
		same(t, "sluice_provider_up, with a healthy model in use", s.providerUp(), 1)
		same(t, "the metric", s.Metrics().Sum("sluice_endpoint_health", `model="faulty"`, `state="down"`), 1)
	})
}

func TestA402ForOneRequestFailsThatRequestAlone(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, s twoModels) {
		s.refuse(func(call *testbed.Call) bool { return call.Prompt == "dear" }, http.StatusPaymentRequired,
			`{"error":{"code":402,"message":"This request requires more credits, or fewer max_tokens. You requested up to 64000 tokens, but can only afford 900."}}`)
		if got := s.answerOf("guarded", "dear", `"max_tokens":64000`); got.Provider != "main" || got.Code == "" {
			t.Errorf("the dear request ended with %+v", got)
		}
		same(t, "the next request", s.answerOf("guarded", "cheap"), fromMain)
		same(t, "health", s.health(), "up up up")
	})
}

type refusal struct {
	status int
	body   string
}

func TestAModelThatCannotBeUsedIsDownAloneAndItsJobsMoveOn(t *testing.T) {
	t.Parallel()
	for name, refusal := range map[string]refusal{
		"no quota":      {429, `[{"error":{"code":429,"message":"You exceeded your current quota.\n* Quota exceeded for metric: requests, limit: 0, model: faulty"}}]`},
		"no deployment": {404, `{"error":{"code":"DeploymentNotFound","message":"The API deployment for this resource does not exist."}}`},
		"no access":     {403, `{"error":{"message":"Project p does not have access to model faulty","code":"model_not_found"}}`},
	} {
		t.Run(name, func(t *testing.T) {
			inEverySetUp(t, func(t *testing.T, s twoModels) {
				s.refuse(notHealthy, refusal.status, refusal.body)
				same(t, "the job with a fallback", s.answerOf("guarded", "hello"), fromBackup)
				same(t, "the other model", s.answerOf("healthy", "hello"), fromMain)
				same(t, "health", s.health(), "up down up")
			})
		})
	}
}

func TestAnAccountOnHoldIsDownAndItsJobsMoveOn(t *testing.T) {
	t.Parallel()
	for name, refusal := range map[string]refusal{
		"on hold":    {400, `{"type":"error","error":{"type":"invalid_request_error","message":"On hold","details":{"error_code":"organization_on_hold"}}}`},
		"no billing": {429, `{"error":{"message":"Your account is not active.","type":"billing_not_active","code":"billing_not_active"}}`},
	} {
		t.Run(name, func(t *testing.T) {
			inEverySetUp(t, func(t *testing.T, s twoModels) {
				s.refuse(func(*testbed.Call) bool { return true }, refusal.status, refusal.body)
				for range 3 {
					same(t, "a job with a fallback", s.answerOf("guarded", "hello"), fromBackup)
				}
				same(t, "health", s.health(), "down up up")
				same(t, "sluice_provider_up", s.providerUp(), 0)
			})
		})
	}
}

func TestOnlyFlexJobsWaitForTheFlexTier(t *testing.T) {
	const flex = `"service_tier":"flex"`
	isFlex := func(call *testbed.Call) bool { return call.Get("service_tier").Str == "flex" }
	inEverySetUp(t, func(t *testing.T, s twoModels) {
		s.refuse(isFlex, 498, `{"error":{"message":"Flex tier capacity exceeded","code":"capacity_exceeded"}}`)
		var waiting []func() answer
		for range 5 {
			waiting = append(waiting, s.ask(s.Model("faulty"), "cheap", flex))
		}
		testbed.Eventually(t, "some refusals", func() bool { return len(s.main.Seen()) >= 6 })
		same(t, "the standard tier", s.answerOf("faulty", "hello"), fromMain)
		s.main.Handle(replyWith("fine"))
		for _, ended := range waiting {
			same(t, "a flex job, once there is room", ended(), fromMain)
		}

		// This wait is longer than the test's patience.
		s.main.Handle(nil)
		s.ask(s.Model("faulty"), "cheap", flex)
		s.main.Next().Status(http.StatusTooManyRequests, map[string]string{"Retry-After": "590"}, `{"error":{"code":"resource_unavailable"}}`)
		s.main.Handle(replyWith("fine"))
		for range 4 {
			s.ask(s.Model("faulty"), "cheap", flex)
		}
		same(t, "the standard tier", s.answerOf("faulty", "hello"), fromMain)
		testbed.Eventually(t, "status to show the flex tier's wait", func() bool {
			return s.Get("/v1/status").Get(`providers.#(name=="main").endpoints.#(tier=="flex").cooldown_until`).Exists()
		})
		same(t, "the standard tier, meanwhile", s.answerOf("faulty", "hello"), fromMain)
	})
}

func TestAShortRefusalThatReadsLikeNoCreditIsAThrottle(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, s twoModels) {
		began := sync.OnceValue(time.Now)
		s.refuse(func(*testbed.Call) bool { return time.Since(began()) < 2*time.Second }, http.StatusTooManyRequests,
			`{"error":{"message":"You exceeded your current quota. See https://example.com/error-code#token-limit","code":"insufficient_quota"}}`)
		same(t, "the job", s.answerOf("guarded", "hello"), fromMain)
		same(t, "health", s.health(), "up up up")
	})
}
