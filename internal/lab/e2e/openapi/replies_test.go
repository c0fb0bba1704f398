package openapi

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const config = `
providers:
  main: {base_url: "%[1]s/v1", limits: {concurrency: 4, rpm: 60000}, models: {m: {price: {input: 1, output: 2}}}}
  broken: {base_url: "%[1]s/broken/v1", limits: {concurrency: 1}}
models:
  m: [{provider: main}]
  broken: [{provider: broken}]
admin_key: key-of-the-admin
plans: {pro: {budget: {monthly_usd: 500}}}
`

func chat(prompt, more string) string {
	return fmt.Sprintf(`{"model": "m", "max_tokens": 5, "messages": [{"role": "user", "content": %q}]%s}`, prompt, more)
}

func TestEveryDescribedReplyIsSeenAndMatches(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) {
		switch {
		case strings.HasPrefix(call.Path, "/broken"):
			call.Status(http.StatusUnauthorized, nil, "{}")
		case call.Prompt == "refuse":
			call.Status(http.StatusBadRequest, nil, `{"error": {"message": "no"}}`)
		default:
			call.SimulateAll()
		}
	})
	c := newChecker(t, testbed.Serve(t, fmt.Sprintf(config, provider.URL)).Client().Key("key-of-the-admin"))
	c.calls()
	c.jobs()
	c.batches()
	c.admin()

	for path, item := range c.document.Paths.Map() {
		for method, operation := range item.Operations() {
			c.do(http.StatusUnauthorized, method+" "+strings.NewReplacer("{", "", "}", "").Replace(path), "", "Authorization: Bearer wrong")
			for status := range operation.Responses.Map() {
				if !c.seen[operation.OperationID+" "+status] {
					t.Errorf("no request of this test gets the reply %s of %s %s", status, method, path)
				}
			}
		}
	}
}

func (c *checker) calls() {
	c.do(200, "POST /v1/chat/completions", chat("hi", ""), "X-Sluice-Tenant: acme", "X-Sluice-Priority: high", "X-Sluice-Feature: docs",
		"X-Sluice-Max-Wait: 100.5", "X-Sluice-Expires-In: 600", "X-Sluice-Fallback: none", "Idempotency-Key: once")
	c.do(200, "POST /v1/chat/completions", chat("hi", `, "stream": true`))
	c.do(400, "POST /v1/chat/completions", chat("refuse", ""))
	c.do(400, "POST /v1/chat/completions", "{}")
	c.do(200, "POST /v1/completions", `{"model": "m", "prompt": "hi"}`)
	c.do(200, "POST /v1/embeddings", `{"model": "m", "input": "hi"}`)
	response := "/v1/responses/" + c.do(200, "POST /v1/responses", `{"model": "m", "input": "hi"}`).Get("id").Str
	c.do(200, "GET "+response, "")
	c.do(200, "GET "+response+"/input_items", "")
	c.do(200, "DELETE "+response, "")
	c.do(200, "POST /v1/responses/compact", `{"model": "m", "input": "hi"}`)
	c.do(200, "POST /v1/responses/input_tokens", `{"model": "m", "input": "hi"}`)
	c.do(200, "POST /v1/messages", chat("hi", ""))
	c.do(200, "POST /v1/messages/count_tokens", chat("hi", ""))
	c.do(200, "GET /v1/models", "")
	c.do(200, "GET /v1/models/m", "")
}

func (c *checker) submit(body, more string) (id, path string) {
	id = c.do(202, "POST /v1/jobs", `{"url": "/v1/chat/completions", "body": `+body+more+"}", "X-Sluice-Feature: docs").Get("id").Str
	return id, "/v1/jobs/" + id
}

func (c *checker) jobs() {
	c.do(200, "POST /v1/pause", `{"provider": "main", "priority": "normal", "tenant": "default"}`)
	id, job := c.submit(chat("{{a}}", `, "stream": true`), `, "metadata": {"n": 1}, "inputs": ["a"]`)
	c.do(200, "GET "+job, "")
	c.do(202, "GET "+job+"/result", "")
	c.do(204, "GET "+job+"/wait?topic=CORE_READY&timeout=0", "")
	c.do(200, "PUT "+job+"/inputs/a", "text", "Content-Type: text/plain")
	c.do(409, "PUT "+job+"/inputs/a", "other", "Content-Type: text/plain")
	c.do(200, "GET "+job+"/inputs/a", "")
	c.do(200, "GET "+job, "")
	c.do(200, "GET /v1/status", "")
	c.do(200, "GET /v1/prices", "")

	_, cancelled := c.submit(chat("hi", ""), "")
	c.do(200, "POST "+cancelled+"/cancel", "")
	c.do(410, "GET "+cancelled+"/result", "")
	c.do(202, "POST "+cancelled+"/retry", "")
	failing, failed := c.submit(chat("refuse", ""), "")
	c.do(200, "POST /v1/jobs/cancel?dry_run=true&status=queued&created_after=2020-01-02", "")
	c.do(200, "POST /v1/resume", "{}")

	c.client.Wait(id)
	c.client.Wait(failing)
	c.do(200, "GET "+job+"/wait", "")
	c.do(200, "GET "+job, "")
	c.do(200, "GET "+failed, "")
	c.do(200, "GET "+job+"/result", "")
	c.do(200, "GET "+job+"/stream", "")
	c.do(204, "GET "+job+"/stream", "", "Last-Event-ID: end")
	last := c.do(200, "GET /v1/jobs?limit=1&tenant=default&feature=docs&priority=normal&provider=main&created_before=2999-01-01", "").Get("last_id").Str
	c.do(200, "GET /v1/jobs?after="+last, "")
	next := c.do(200, "GET /v1/events?limit=3&tenant=default", "").Get("next").Str
	c.do(200, "GET /v1/events?timeout=0&after="+next, "")
	c.do(200, "POST /v1/jobs/retry", "")
	c.do(200, "DELETE "+job, "")
}

func (c *checker) batchOf(lines string) (file, batch string) {
	form := "--b\r\nContent-Disposition: form-data; name=purpose\r\n\r\nbatch\r\n" +
		"--b\r\nContent-Disposition: form-data; name=file; filename=a.jsonl\r\nContent-Type: application/octet-stream\r\n\r\n" + lines + "\r\n--b--\r\n"
	file = c.do(200, "POST /v1/files", form, "Content-Type: multipart/form-data; boundary=b").Get("id").Str
	batch = c.do(200, "POST /v1/batches", `{"input_file_id": "`+file+`", "endpoint": "/v1/chat/completions", "completion_window": "24h",
		"metadata": {"a": "b"}, "output_expires_after": {"anchor": "created_at", "seconds": 3600}}`).Get("id").Str
	return "/v1/files/" + file, "/v1/batches/" + batch
}

func (c *checker) batches() {
	c.do(200, "GET /v1/batches", "")
	c.batchOf(`{"custom_id": 1}`)
	file, batch := c.batchOf(`{"custom_id": "a", "body": ` + chat("hi", "") + "}")
	testbed.Eventually(c.t, "the batch to end", func() bool { return c.do(200, "GET "+batch, "").Get("status").Str == string(api.BatchCompleted) })
	c.do(200, "POST "+batch+"/cancel", "")
	c.do(200, "GET /v1/batches?limit=5", "")
	c.do(200, "GET /v1/jobs", "")
	c.do(200, "GET /v1/files?order=asc&limit=5&purpose=batch_output", "")
	c.do(200, "GET "+file, "")
	c.do(200, "GET "+file+"/content", "")
	c.do(200, "DELETE "+file, "")
}

func (c *checker) admin() {
	c.client.Usage(5)
	c.do(200, "GET /v1/usage?from=2020-01-02&to=2999-01-02T03:00:00Z&group_by="+strings.Join(api.UsageGroups, ","), "")
	c.do(200, "GET /v1/calls/"+c.do(200, "GET /v1/calls?limit=50&created_after=2020-01-02", "").Get("last_id").Str, "")
	c.do(200, "GET /v1/usage?format=csv&tenant=acme", "")
	c.do(200, "PUT /v1/tenants/acme", `{"plan": "pro"}`)
	c.do(200, "GET /v1/tenants/acme", "")
	c.do(200, "GET /v1/tenants?prefix=ac&after=a&limit=1", "")
	c.do(200, "PUT /v1/limits", `{"quota": "main", "reset": true, "tpm": 1e6, "input_tpm": 1e6, "output_tpm": 1e6, "rpd": 1000, "burst_seconds": 2}`)
	c.client.Model("broken").Submit("hi")
	testbed.Eventually(c.t, "an outage", func() bool { return c.do(200, "GET /v1/status", "").Get("quotas.0.outage").Exists() })
	c.do(200, "POST /v1/probe", `{"provider": "broken"}`)
	key := c.do(201, "POST /v1/keys", `{"name": "web", "tenant": "*", "tenant_header": "X-User", "priority": "low", "max_priority": "high"}`)
	c.do(200, "DELETE /v1/keys/"+key.Get("id").Str, "")
	c.do(200, "GET /v1/keys", "")
}

func TestAPoolsStatusMatches(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	provider.Handle((*testbed.Call).Simulate)
	c := newChecker(t, testbed.Serve(t, `
providers: {main: {base_url: "`+provider.URL+`/v1", limits: {rpm: 600}}}
pools: {fleet: {members: [{provider: main}, {provider: main, model: large, overflow_after: 1h}]}}
models: {m: [{pool: fleet}]}
admin_key: key-of-the-admin
`).Client().Key("key-of-the-admin"))
	c.do(200, "POST /v1/chat/completions", chat("hi", ""))
	c.do(200, "POST /v1/pause", `{"provider": "@fleet"}`)
	c.submit(chat("hi", ""), "")
	testbed.Eventually(t, "a pooled job and a share of cache", func() bool {
		status := c.do(200, "GET /v1/status", "")
		return status.Get("quotas.0.queues.#(pooled==1)").Exists() && status.Get("pools.0.members.0.cache_share").Exists()
	})
}
