package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// saysToo fails unless `sluice status` prints these texts, however its columns are padded.
func saysToo(t *testing.T, sluice *testbed.Sluice, texts ...string) {
	t.Helper()
	command := testbed.Start(t, nil, testbed.Binary(t), "status", "--url", sluice.URL)
	command.ExitCode()
	printed := strings.Join(strings.Fields(command.Logs()), " ")
	for _, text := range texts {
		if !strings.Contains(printed, text) {
			t.Errorf("sluice status does not say %q:\n%s", text, command.Logs())
		}
	}
}

const constrained = `
providers:
  tokens: {base_url: %[1]s/v1, limits: {tpm: 30000}, token_counting: reserved}
  paced: {base_url: %[1]s/v1, limits: {rpm: 1}}
  halved: {base_url: %[1]s/v1, limits: {rpm: 2}}
  slots: {base_url: %[2]s/v1, limits: {concurrency: 4}}
  steady: {base_url: %[1]s/v1, limits: {rpm: 120, concurrency: 5}}
models: {tokens: [{provider: tokens}], paced: [{provider: paced}], halved: [{provider: halved}], slots: [{provider: slots}], steady: [{provider: steady}]}
priorities: [{name: live, weight: 4}, {name: bulk, weight: 1, max_share: 0.5}]
default_priority: live
`

func TestEachWaitHasItsTrueReasonAndTheFiguresOfSluiceStatus(t *testing.T) {
	t.Parallel()
	browser(t) // skips before anything is started
	quick, silent := testbed.NewProvider(t), testbed.NewProvider(t)
	quick.Handle(func(call *testbed.Call) {
		call.Status(http.StatusOK, nil, `{"choices": [{"message": {"role": "assistant", "content": "ok"}}], "usage": {"prompt_tokens": 900, "completion_tokens": 86}}`)
	})
	sluice := testbed.Serve(t, fmt.Sprintf(constrained, quick.URL, silent.URL))
	client := sluice.Client()
	submit := func(jobs int, as *testbed.Client, fields ...string) {
		for range jobs {
			as.Submit("hello", fields...)
		}
	}
	client.Pause(api.Pause{Tenant: "acme"})
	p := open(t, sluice.URL)
	submit(2, client.Model("tokens"), `"max_tokens":28000`)
	submit(3, client.Model("paced"))
	submit(4, client.Model("halved").Priority("bulk"))
	submit(6, client.Model("slots").Priority("bulk"))
	submit(5, client.Model("slots").Tenant("acme"))

	p.refresh()
	p.sees("#headline", "15 jobs waiting")
	var lines []string
	for jobs, reason := range map[string]string{
		"1 job":  "tokens, which is at its limit of 30,000 tokens a minute, most of it charged for max_tokens.",
		"2 jobs": "paced, which is at its limit of 1 request a minute.",
		"3 jobs": "halved, which gives priority bulk at most 50% (max_share), which is 1 request a minute.",
		"4 jobs": "slots, which gives priority bulk at most 50% (max_share), which is 2 at a time.",
		"5 jobs": "slots, which is paused for tenant “acme”.",
	} {
		p.sees("#headline", strings.Fields(jobs)[0]+" for "+reason)
		lines = append(lines, jobs+" for "+reason)
	}
	p.sees("#quotas .meter", "28,900 / 30,000")
	p.sees("#quotas .meter", "28,900 charged, 986 used")
	p.sees("#figures", "Running\n2\n")
	saysToo(t, sluice, append(lines, "tokens: 28,900 of its 30,000 tpm are charged, and 986 used.", "slots concurrency 2 4")...)

	// While a rate binds, a worker holds the next permit for most of the time. That is no running call.
	submit(100, client.Model("steady"))
	p.refresh()
	p.sees("#headline", "for steady, which is at its limit of 120 requests a minute.")
	const looks = 40
	running := 0
	for range looks {
		running += int(client.Get("/v1/status").Get(`quotas.#(name=="steady").use.concurrency`).Int())
	}
	if running > looks/2 {
		t.Errorf("%d looks found %d running calls at a provider that answers at once", looks, running)
	}
}

func TestStatusNamesAWaitForAMemberAWorkerOrAGuessedLimit(t *testing.T) {
	t.Parallel()
	const two = "providers: {a: {base_url: URL, limits: {concurrency: 1}}, b: {base_url: URL, limits: {concurrency: 1}}}\n"
	for want, config := range map[string]string{
		"keeps conversations on their own member for up to 1h0m0s": two +
			"pools: {p: {affinity_wait: 1h, members: [{provider: a}, {provider: b}]}}\nmodels: {'*': [{pool: p}]}",
		"has no worker with room under worker.max_calls": "providers: {a: {base_url: URL, limits: {concurrency: 9}}}\nmodels: {'*': [{provider: a}]}\nworker: {max_calls: 1}",
		"is held to 600 requests a minute, a guess":      "providers: {a: {base_url: URL}}\nmodels: {'*': [{provider: a}]}",
	} {
		sluice := testbed.Serve(t, strings.ReplaceAll(config, "URL", testbed.NewProvider(t).URL+"/v1"))
		client := sluice.Client().With(api.HeaderSession, "one")
		testbed.Eventually(t, "status to say: "+want, func() bool {
			client.Submit("hello")
			return strings.Contains(string(client.Get("/v1/status").Body), want)
		})
		sluice.Kill()
	}
}
