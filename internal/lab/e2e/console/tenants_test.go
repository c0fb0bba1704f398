package console

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const planned = `
providers:
  main: {base_url: %s/v1, models: {m: {price: {input: 0, output: 450000}}}}
models: {"*": [{provider: main, model: m}]}
plans:
  free: {budget: {monthly_usd: 1}, limits: {concurrency: 1}}
  pro: {budget: {monthly_usd: 100}, limits: {rpm: 600.5}}
default_plan: free
`

func TestTenantsShowAndChangeTheirBudgetsAndLimits(t *testing.T) {
	t.Parallel()
	browser(t) // skips before anything is started
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, fmt.Sprintf(planned, provider.URL))
	client := sluice.Client()
	client.Tenant("acme").Submit("hello")
	provider.Next().Reply("one", "two")
	client.Usage(1)
	for range 3 {
		client.Tenant("globex").Submit("hello")
	}

	p := open(t, sluice.URL)
	p.sees("#headline", "which waits for tenant “globex”, which is at its own concurrency limit")
	p.sees("#notices", "“acme” has spent 90% of monthly_usd")
	p.press("#notices", "Tenants")
	p.sees("#tenant-list tr", "acme\tfree\t90% spent")
	p.sees("#tenant-list .meter", "$0.90 / $1.00")
	p.sees("#tenant-list tr", "globex\tfree\t2 waiting for concurrency")

	p.press("#tenant-list tr:first-child", "Change…")
	p.fill("#tenant-form", "plan", "pro")
	p.fill("#tenant-form", "daily_usd", "2.5")
	p.fill("#tenant-form", "tpm", "5000")
	p.eval("document.querySelector('#tenant-form [name=hard]').click()")
	p.press("#tenant-form", "Save")
	for _, text := range []string{"acme\tpro", "$0.90 / $2.50", "$0.90 / $100.00", "Hard", "600.5 requests/min", "5,000 tokens/min"} {
		p.sees("#tenant-list tbody tr:first-child", text)
	}
	if own := client.Get("/v1/tenants/acme").Get("own").Raw; own != `{"budget":{"daily_usd":2.5,"hard":true},"limits":{"tpm":5000}}` {
		t.Errorf("the tenant's own terms are %s", own)
	}
	p.press("#tenant-list tr:first-child", "Change…")
	p.until("document.querySelector('#tenant-form [name=daily_usd]').value === '2.5'")
	p.press("#tenant-form", "Follow the plan")
	p.until("!/Hard|2\\.50|tokens.min/.test(document.getElementById('tenant-list').innerText)")
	p.sees("#tenant-list tr", "acme\tpro")

	p.fill("#tenant-filters", "prefix", "new/comer")
	p.press("#tenant-list", "Set up “new/comer”")
	p.fill("#tenant-form", "rpm", "7")
	p.press("#tenant-form", "Save")
	p.sees("#tenant-list tr", "7 requests/min")

	first := client.Get("/v1/tenants?limit=2").Want(http.StatusOK)
	rest := client.Get("/v1/tenants?limit=2&after=" + first.Get("last_id").Str).Want(http.StatusOK)
	if got := first.Get("[data.#.tenant,has_more]").Raw + rest.Get("[data.#.tenant,has_more]").Raw; got != `[["acme","globex"],true][["new/comer"],false]` {
		t.Errorf("the pages of tenants are %s", got)
	}
}
