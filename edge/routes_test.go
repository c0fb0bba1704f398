package edge

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// class is what a route shows to a key of another tenant than the owner.
type class int

const (
	// public needs no key, and holds nothing of a tenant's.
	public class = iota
	// operator refuses every tenant's key.
	operator
	// shared is the same for every key.
	shared
	// creates makes something for the caller's own tenant.
	creates
	// lists answers, and leaves out the owner's things.
	lists
	// named is about one thing of the owner's, which another tenant cannot tell from a missing one.
	named
	// tokened is named, and opens to its job's token too.
	tokened
	// tenanted has the owner in its path.
	tenanted
)

const (
	refusedPrompt = "secret-mistake"

	chat     = `{"model": "m", "max_tokens": 5, "messages": [{"role": "user", "content": "hi"}]}`
	response = `{"model": "m", "input": "hi"}`
	form     = "--b\r\nContent-Disposition: form-data; name=purpose\r\n\r\nbatch\r\n" +
		"--b\r\nContent-Disposition: form-data; name=file; filename=a.jsonl\r\n\r\n{\"custom_id\": \"a\", \"body\": " + chat + "}\r\n--b--\r\n"
)

// probes classes every route, and has a request that would succeed for whoever may send it. They are
// sent in this order, so what changes a thing comes after what reads it.
var probes = []struct {
	route        string
	class        class
	target, body string
}{
	{"GET /", public, "/", ""},
	{"GET /console/:file", public, "/console/main.js", ""},
	{"GET /openapi.json", public, "/openapi.json", ""},
	{"GET /healthz", public, "/healthz", ""},
	{"GET /readyz", public, "/readyz", ""},
	{"GET /metrics", public, "/metrics", ""},

	{"GET /v1/models", shared, "/v1/models", ""},
	{"GET /v1/models/+", shared, "/v1/models/m", ""},
	{"POST /v1/messages/count_tokens", shared, "/v1/messages/count_tokens", chat},
	{"POST /v1/responses/input_tokens", shared, "/v1/responses/input_tokens", response},

	{"GET /v1/jobs", lists, "/v1/jobs", ""},
	{"GET /v1/events", lists, "/v1/events?timeout=0", ""},
	{"GET /v1/files", lists, "/v1/files", ""},
	{"GET /v1/batches", lists, "/v1/batches", ""},
	{"GET /v1/usage", lists, "/v1/usage?group_by=tenant,feature", ""},
	{"GET /v1/calls", lists, "/v1/calls", ""},
	{"GET /v1/calls/:id", named, "/v1/calls/DONE", ""},
	{"GET /v1/tenants/:tenant", tenanted, "/v1/tenants/secret-owner", ""},

	{"GET /v1/jobs/:id", tokened, "/v1/jobs/DONE", ""},
	{"GET /v1/jobs/:id/result", tokened, "/v1/jobs/DONE/result", ""},
	{"GET /v1/jobs/:id/wait", tokened, "/v1/jobs/DONE/wait", ""},
	{"GET /v1/jobs/:id/stream", tokened, "/v1/jobs/DONE/stream", ""},
	{"PUT /v1/jobs/:id/inputs/:name", tokened, "/v1/jobs/WAITING/inputs/first", "secret-input"},
	{"GET /v1/jobs/:id/inputs/:name", tokened, "/v1/jobs/WAITING/inputs/first", ""},
	{"POST /v1/jobs/:id/cancel", named, "/v1/jobs/WAITING/cancel", ""},
	{"POST /v1/jobs/:id/retry", named, "/v1/jobs/FAILED/retry", ""},
	{"POST /v1/jobs/retry", lists, "/v1/jobs/retry", ""},
	{"POST /v1/jobs/cancel", lists, "/v1/jobs/cancel", ""},
	{"DELETE /v1/jobs/:id", named, "/v1/jobs/DONE", ""},

	{"GET /v1/responses/:id", named, "/v1/responses/RESPONSE", ""},
	{"GET /v1/responses/:id/input_items", named, "/v1/responses/RESPONSE/input_items", ""},
	{"DELETE /v1/responses/:id", named, "/v1/responses/RESPONSE", ""},

	{"GET /v1/files/:id", named, "/v1/files/FILE", ""},
	{"GET /v1/files/:id/content", named, "/v1/files/FILE/content", ""},
	{"GET /v1/batches/:id", named, "/v1/batches/BATCH", ""},
	{"POST /v1/batches/:id/cancel", named, "/v1/batches/BATCH/cancel", ""},
	{"POST /v1/batches", named, "/v1/batches", `{"input_file_id": "FILE", "endpoint": "/v1/chat/completions"}`},
	{"DELETE /v1/files/:id", named, "/v1/files/FILE", ""},

	{"POST /v1/chat/completions", creates, "/v1/chat/completions", chat},
	{"POST /v1/completions", creates, "/v1/completions", `{"model": "m", "prompt": "hi"}`},
	{"POST /v1/embeddings", creates, "/v1/embeddings", `{"model": "m", "input": "hi"}`},
	{"POST /v1/responses", creates, "/v1/responses", response},
	{"POST /v1/responses/compact", creates, "/v1/responses/compact", response},
	{"POST /v1/messages", creates, "/v1/messages", chat},
	{"POST /v1/jobs", creates, "/v1/jobs", `{"url": "/v1/chat/completions", "body": ` + chat + `}`},
	{"POST /v1/files", creates, "/v1/files", form},

	{"GET /v1/tenants", operator, "/v1/tenants", ""},
	{"PUT /v1/tenants/:tenant", operator, "/v1/tenants/stranger", `{"plan": ""}`},
	{"GET /v1/status", operator, "/v1/status", ""},
	{"GET /v1/prices", operator, "/v1/prices", ""},
	{"PUT /v1/limits", operator, "/v1/limits", `{"quota": "main", "rpm": 6000}`},
	{"POST /v1/pause", operator, "/v1/pause", "{}"},
	{"POST /v1/resume", operator, "/v1/resume", "{}"},
	{"POST /v1/probe", operator, "/v1/probe", `{"provider": "main"}`},
	{"GET /v1/keys", operator, "/v1/keys", ""},
	{"POST /v1/keys", operator, "/v1/keys", `{"tenant": "stranger"}`},
	{"DELETE /v1/keys/:id", operator, "/v1/keys/KEY", ""},
	{"POST /console/chart", operator, "/console/chart",
		`{"kind": "bars", "unit": "usd", "width": 300, "height": 100, "labels": ["a", "b"], "series": [{"values": [1, 2]}]}`},
}

func TestEveryRouteIsClassed(t *testing.T) {
	t.Parallel()
	var served, classed []string
	for _, r := range new(Edge).routes() {
		served = append(served, r.method+" "+r.path)
	}
	for _, probe := range probes {
		classed = append(classed, probe.route)
	}
	for _, route := range served {
		if !slices.Contains(classed, route) {
			t.Errorf("%s is not in probes: say there what another tenant may see of it", route)
		}
	}
	for _, route := range classed {
		if !slices.Contains(served, route) {
			t.Errorf("%s is in probes, but is no route", route)
		}
	}
}

// estate is all that the tenant "secret-owner" has. Each of its names and texts starts with "secret-".
type estate struct {
	ids           *strings.Replacer
	traces        []string
	tokens        map[string]string
	otherJobToken string
}

func furnish(t *testing.T, admin, owner *testbed.Client) estate {
	t.Helper()
	owner = owner.With(api.HeaderFeature, "secret-feature")
	done, failed := owner.Submit("secret-prompt", `"stream":true`), owner.Submit(refusedPrompt)
	// A bulk retry skips a job that already has a retry, so it needs a failed job of its own.
	failedForBulk := owner.Submit(refusedPrompt)
	needsInputs := api.Submission{URL: testbed.ChatPath, Body: owner.ChatBody("secret-prompt"), Inputs: []string{"first", "second"}}
	waiting, other := owner.SubmitJob(needsInputs), owner.SubmitJob(needsInputs)
	file := testbed.Decode[api.File](send(owner, http.MethodPost, "/v1/files", form), http.StatusOK)
	batch := testbed.Decode[api.Batch](owner.Post("/v1/batches", api.BatchRequest{InputFileID: file.ID, Endpoint: testbed.ChatPath}), http.StatusOK)
	key := testbed.Decode[api.Key](admin.Post("/v1/keys", api.Key{Tenant: "secret-owner"}), http.StatusCreated)
	owner.Wait(done.ID)
	owner.Wait(failed.ID)
	owner.Wait(failedForBulk.ID)
	stored := owner.Post("/v1/responses", response).Get("id").Str
	owner.Usage(4)
	testbed.Eventually(t, "a call's record", func() bool { return owner.Get("/v1/calls/"+done.ID).Status == http.StatusOK })
	return estate{
		ids:    strings.NewReplacer("DONE", done.ID, "FAILED", failed.ID, "WAITING", waiting.ID, "FILE", file.ID, "BATCH", batch.ID, "KEY", key.ID, "RESPONSE", stored),
		traces: []string{"secret-", done.ID, failed.ID, failedForBulk.ID, waiting.ID, other.ID, file.ID, batch.ID, key.ID},
		tokens: map[string]string{"DONE": done.Token, "FAILED": failed.Token, "WAITING": waiting.Token}, otherJobToken: other.Token,
	}
}

func (e estate) showsIn(reply testbed.Reply) bool {
	return reply.Get("matched").Int() > 0 || slices.ContainsFunc(e.traces, func(trace string) bool { return bytes.Contains(reply.Body, []byte(trace)) })
}

func send(client *testbed.Client, method, target, body string) testbed.Reply {
	if body == form {
		client = client.With("Content-Type", "multipart/form-data; boundary=b")
	}
	return client.Do(method, target, body)
}

func TestEveryRouteKeepsOutThoseItShould(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) {
		if call.Prompt == refusedPrompt {
			call.Status(http.StatusBadRequest, nil, "{}")
		} else {
			call.SimulateAll()
		}
	})
	nobody := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 4")+`
admin_key: key-of-the-admin
keys:
  - {key: key-of-the-owner, tenant: secret-owner}
  - {key: key-of-the-stranger, tenant: stranger}
  - {key: key-of-the-backend, tenant: "*"}
`).Client()
	admin, owner, stranger := nobody.Key("key-of-the-admin"), nobody.Key("key-of-the-owner"), nobody.Key("key-of-the-stranger")
	things := furnish(t, admin, owner)
	revoked := testbed.Decode[api.Key](admin.Post("/v1/keys", api.Key{Admin: true}), http.StatusCreated)
	admin.Do(http.MethodDelete, "/v1/keys/"+revoked.ID, nil).Want(http.StatusOK)

	for _, probe := range probes {
		method, _, _ := strings.Cut(probe.route, " ")
		target, body := things.ids.Replace(probe.target), things.ids.Replace(probe.body)
		const success = 0
		expect := func(who string, client *testbed.Client, query string, status int) testbed.Reply {
			t.Helper()
			separator := "?"
			if strings.Contains(target, "?") {
				separator = "&"
			}
			reply := send(client, method, strings.TrimSuffix(target+separator+query, separator), body)
			if status == success && reply.Status/100 != 2 || status != success && reply.Status != status {
				t.Errorf("%s gave %s the status %d, want %d: %.200s", probe.route, who, reply.Status, max(status, http.StatusOK), reply.Body)
			}
			return reply
		}
		seesNothing := func(who string, client *testbed.Client, query string, status int) {
			t.Helper()
			// A refusal to name a tenant repeats the name that it was given.
			if reply := expect(who, client, query, status); things.showsIn(reply) && reply.ErrorCode() != api.ForbiddenTenant.Name {
				t.Errorf("%s showed %s the owner's things: %.400s", probe.route, who, reply.Body)
			}
		}
		if probe.class == public {
			seesNothing("a caller with no key", nobody, "", success)
			continue
		}

		seesNothing("a caller with no key", nobody, "", http.StatusUnauthorized)
		seesNothing("a wrong key", nobody.Key("key-of-nobody"), "", http.StatusUnauthorized)
		seesNothing("a wrong x-api-key", nobody.With("X-Api-Key", "key-of-nobody"), "", http.StatusUnauthorized)
		seesNothing("a revoked key", nobody.Key(revoked.Secret), "", http.StatusUnauthorized)
		seesNothing("a key in the query", nobody, "token=key-of-the-admin", http.StatusUnauthorized)
		seesNothing("another job's token", nobody.Key(things.otherJobToken), "token="+things.otherJobToken, http.StatusUnauthorized)
		for job, token := range things.tokens {
			if who := fmt.Sprintf("the token of the job %s", job); probe.class == tokened && strings.Contains(probe.target, job) {
				expect(who, nobody.Key(token), "", success)
				expect(who+" in the query", nobody, "token="+token, success)
			} else {
				seesNothing(who, nobody.Key(token), "token="+token, http.StatusUnauthorized)
			}
		}
		seesNothing("a stranger who names the owner", stranger.Tenant("secret-owner"), "", http.StatusForbidden)

		switch probe.class {
		case operator:
			seesNothing("a tenant", stranger, "", http.StatusForbidden)
			seesNothing("a key for any tenant", nobody.Key("key-of-the-backend"), "", http.StatusForbidden)
			expect("the admin", admin, "", success)
		case shared, creates:
			seesNothing("a stranger", stranger, "", success)
		case lists:
			seesNothing("a stranger", stranger, "", success)
			if reply := send(stranger, method, strings.Split(target, "?")[0]+"?tenant=secret-owner", body); reply.Status != http.StatusForbidden && things.showsIn(reply) {
				t.Errorf("%s showed the owner's things to a stranger who asked for them: %.400s", probe.route, reply.Body)
			}
			if reply := expect("the owner", owner, "", success); !things.showsIn(reply) {
				t.Errorf("%s shows nothing even to the owner, so the probe proves nothing: %.400s", probe.route, reply.Body)
			}
		case named, tokened:
			seesNothing("a stranger", stranger, "", http.StatusNotFound)
			expect("the owner", owner, "", success)
		case tenanted:
			seesNothing("a stranger", stranger, "", http.StatusForbidden)
			expect("the owner", owner, "", success)
		}
	}
}
