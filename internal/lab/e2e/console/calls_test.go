package console

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const fallback = `
providers:
  east: {base_url: %s/v1}
  west: {base_url: %s/v1, models: {large: {price: {input: 0, output: 600}}}}
models: {"*": [{provider: east, model: large}, {provider: west, model: large}]}
retry: {max_attempts: 2, base: 1ms}
`

func TestAHeldCallsRecordAndAFailedJobsCausesAreShownStepByStep(t *testing.T) {
	t.Parallel()
	browser(t) // skips before anything is started
	east, west := testbed.NewProvider(t), testbed.NewProvider(t)
	east.Handle(func(call *testbed.Call) {
		call.Status(http.StatusServiceUnavailable, map[string]string{"X-Request-Id": "req_east"}, "{}")
	})
	west.Handle(func(call *testbed.Call) {
		if call.Prompt == "fail" {
			call.Reset()
		} else {
			call.WithHeader("X-Request-Id", "req_west").Reply("one", "two")
		}
	})
	sluice := testbed.Serve(t, fmt.Sprintf(fallback, east.URL, west.URL))
	client := sluice.Client()
	held := client.Tenant("acme").Chat("hello").Want(http.StatusOK).Header.Get(api.HeaderJobID)
	failed := client.Submit("fail")
	client.Usage(2)

	p := open(t, sluice.URL+"/#jobs")
	p.fill("#job-filters", "job", " "+held+" ")
	for step, texts := range [][]string{{"east", "503", "server error", "req_east"}, {"west", "200", "req_west", "Waited"}} {
		for _, text := range texts {
			p.sees(fmt.Sprintf("#job li:nth-child(%d)", step+1), text)
		}
	}
	p.until("document.querySelector('#job .span .teal, #job .span .rose, #job .span .grey')?.getBoundingClientRect().width > 0")
	p.until("document.querySelector('#job .span .rose').getBoundingClientRect().width > 2") // however soon the call failed
	p.sees("#job .facts", "Cost\n$0.0012")
	p.sees("#job .facts", "it was a held call")
	p.press("#job", "Close")

	p.visit("#jobs?job=" + failed.ID)
	p.sees("#job li:first-child", "503")
	p.sees("#job li:last-child", "It could not be reached, or broke the connection. provider_unreachable")
	p.visit("#jobs?job=job_unknown")
	p.sees("#job", "No job or record has this id")
	p.press("#job", "Close")

	p.press("#tabs", "Calls")
	p.until("document.querySelectorAll('#call-list tbody tr').length === 2")
	p.fill("#call-filters", "tenant", "acme")
	p.until("document.querySelectorAll('#call-list tbody tr').length === 1")
	p.sees("#call-list tr", "$0.0012")
	p.eval("document.activeElement.blur()")
	p.keys("j\n")
	p.sees("#job h1", held)
}
