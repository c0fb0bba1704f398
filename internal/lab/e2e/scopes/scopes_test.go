package scopes

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// Every name reaches the provider as it is, but for "smart". The tenant "planned" has its scope from its plan.
const scoped = `
providers:
  main: {base_url: "%s/v1", dialects: [chat, responses, messages], limits: {concurrency: 8}, models: {gpt-5: {}, gpt-5-mini: {}}}
models:
  smart: [{provider: main, model: gpt-4-mini}]
  dear: [{provider: main, model: gpt-5}]
  "*": [{provider: main}]
admin_key: admin
keys:
  - {key: filed, tenant: acme, models: [smart, "gpt-*-mini"]}
  - {key: planned, tenant: planned}
  - {key: both, tenant: planned, models: [smart, dear]}
  - {key: lapsed, tenant: acme, expires_at: "2020-01-01T00:00:00Z"}
plans:
  free: {models: [smart, "gpt-*-mini"]}
tenants:
  planned: {plan: free}
`

func serve(t *testing.T) (*testbed.Sluice, *testbed.Provider) {
	provider := testbed.NewProvider(t)
	provider.Handle((*testbed.Call).Simulate)
	return testbed.Serve(t, fmt.Sprintf(scoped, provider.URL)), provider
}

// createKey makes a key of the tenant acme with the command line.
func createKey(t *testing.T, sluice *testbed.Sluice, flags ...string) string {
	command := exec.Command(testbed.Binary(t), append([]string{"keys", "create", "--url", sluice.URL, "--tenant", "acme"}, flags...)...)
	command.Env = append(testbed.Environ(), "SLUICE_KEY=admin")
	secret, err := command.Output()
	testbed.Check(t, "create a key", err)
	return strings.TrimSpace(string(secret))
}

func body(fields string) string {
	return `{` + fields + `,"max_tokens":9,"input":"hi","prompt":"hi","messages":[{"role":"user","content":"hi"}]}`
}

func job(path, fields, more string) string {
	return fmt.Sprintf(`{"url":%q,"body":%s%s}`, path, body(fields), more)
}

func want(t *testing.T, what string, reply testbed.Reply, status int) {
	t.Helper()
	if reply.Status != status || status == http.StatusForbidden && !strings.Contains(string(reply.Body), "model") {
		t.Errorf("%s: got %d %.200s, want %d", what, reply.Status, reply.Body, status)
	}
}

// wantOnlyAllowedModels checks that the provider was called, and that no call names another model anywhere.
func wantOnlyAllowedModels(t *testing.T, provider *testbed.Provider) {
	t.Helper()
	calls := slices.DeleteFunc(provider.Seen(), func(call *testbed.Call) bool { return call.Method != http.MethodPost })
	for _, call := range calls {
		sent := strings.NewReplacer("gpt-5-mini", "", "gpt-4-mini", "").Replace(string(call.Body) + call.Query.Encode())
		if !strings.HasSuffix(call.Get("model").Str, "-mini") || strings.Contains(sent, "gpt") || strings.Contains(sent, "smart") {
			t.Errorf("the provider got %s?%s %s", call.Path, call.Query.Encode(), call.Body)
		}
	}
	if len(calls) == 0 {
		t.Error("no allowed call reached the provider")
	}
}

var (
	queued = []string{"/v1/chat/completions", "/v1/completions", "/v1/embeddings", "/v1/responses", "/v1/responses/compact", "/v1/messages"}
	direct = []string{"/v1/messages/count_tokens", "/v1/responses/input_tokens"}

	// attempts are ways to name a model that is out of scope, with the status that each gets.
	attempts = map[string]int{
		`"model":"gpt-5"`: 403, `"model":"dear"`: 403, `"model":"SMART"`: 403, `"model":"smart "`: 403,
		`"model":"main/gpt-5"`: 403, `"model":"main/smart"`: 403,
		`"model":"gpt-\u0035"`: 403, `"mod\u0065l":"gpt-5"`: 403, `"model":"gpt-5\u0000-mini"`: 403,
		`"model":"smart","models":["gpt-5"]`:                           403,
		`"model":"smart","fallbacks":[{"model":"gpt-5"}]`:              403,
		`"model":"smart","tools":[{"type":"advisor","model":"gpt-5"}]`: 403,

		`"model":"smart","model":"gpt-5"`: 400, `"model":"gpt-5","model":"smart"`: 400,
		`"model":"smart","Model":"gpt-5"`: 400, `"MODEL":"gpt-5","model":"smart"`: 400,
		`"model":"smart","mod\u0065l":"gpt-5"`: 400, `"model":["smart","gpt-5"]`: 400,
	}
)

func TestNoOtherModelReachesAProvider(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t)
	for _, key := range []string{"filed", "planned", createKey(t, sluice, "--models", "smart,gpt-*-mini")} {
		client := sluice.Client().Key(key)
		for _, path := range slices.Concat(queued, direct) {
			want(t, path+" in the query", client.Post(path+"?mod%65l=gpt-5", body(`"model":"smart"`)), 403)
			for fields, status := range attempts {
				want(t, path+" "+fields, client.Post(path, body(fields)), status)
			}
		}
		for fields, status := range attempts {
			want(t, "with an idempotency key "+fields, client.With(api.HeaderIdempotencyKey, "k").Post(queued[0], body(fields)), status)
			want(t, "a job "+fields, client.Post("/v1/jobs", job(queued[0], fields, "")), status)
			line := `{"custom_id":"fine","body":` + body(`"model":"smart"`) + "}\n" + `{"custom_id":"other","body":` + body(fields) + "}\n"
			if batch := client.StartBatchOf(line); batch.Errors == nil || batch.Errors.Data[0].Line != 2 || batch.Errors.Data[0].Param != "model" {
				t.Errorf("a batch line %s: got %+v", fields, batch)
			}
		}
		want(t, "a model from an input", client.Post("/v1/jobs", job(queued[0], `"model":"gpt-{{x}}-mini"`, `,"inputs":["x"]`)), 400)
		want(t, "a fallback from an input", client.Post("/v1/jobs", job(queued[0], `"model":"smart","models":["gpt-{{x}}-mini"]`, `,"inputs":["x"]`)), 403)

		for _, fields := range []string{`"model":"smart"`, `"mod\u0065l":"sm\u0061rt"`, `"model":"gpt-5-mini"`} {
			want(t, fields, client.Post(queued[0], body(fields)), 200)
		}
		if batch := client.WaitForBatch(client.Model("smart").StartBatch("hi").ID); batch.Counts.Completed != 1 {
			t.Errorf("an allowed batch: %+v", batch)
		}
	}
	want(t, "a model that only the key allows", sluice.Client().Key("both").Model("dear").Chat("hi"), 403)
	want(t, "a model that only the plan allows", sluice.Client().Key("both").Model("gpt-5-mini").Chat("hi"), 403)
	wantOnlyAllowedModels(t, provider)
}

func TestAnotherKeysJobCannotBeFedOrRetried(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t)
	admin, limited := sluice.Client().Key("admin").Tenant("acme"), sluice.Client().Key("filed")
	cancelled := func(fields string) string {
		admin.Pause(api.Pause{})
		defer admin.Resume(api.Pause{})
		id := admin.Post("/v1/jobs", job(queued[0], fields, "")).Want(http.StatusAccepted).Get("id").Str
		admin.Post("/v1/jobs/"+id+"/cancel", nil).Want(http.StatusOK)
		return id
	}
	waiting := admin.Post("/v1/jobs", job(queued[0], `"model":"dear","user":"{{x}}"`, `,"inputs":["x"]`)).Want(http.StatusAccepted).Get("id").Str
	want(t, "an input", limited.Do(http.MethodPut, "/v1/jobs/"+waiting+"/inputs/x", "text"), 403)

	dear := cancelled(`"model":"dear"`)
	want(t, "a retry", limited.Post("/v1/jobs/"+dear+"/retry", nil), 403)
	want(t, "a retry with a fallback", limited.Post("/v1/jobs/"+cancelled(`"model":"smart","models":["gpt-5"]`)+"/retry", nil), 403)
	want(t, "a retry of all", limited.Post("/v1/jobs/retry?status=cancelled", nil), 403)
	limited.Wait(limited.Post("/v1/jobs/"+cancelled(`"model":"smart"`)+"/retry", nil).Want(http.StatusAccepted).Get("id").Str)

	admin.Do(http.MethodPut, "/v1/tenants/acme", `{"plan":"free"}`).Want(http.StatusOK)
	want(t, "a retry under a new plan", admin.Post("/v1/jobs/"+dear+"/retry", nil), 403)
	wantOnlyAllowedModels(t, provider)
}

func TestAPlanHoldsAtTheIntake(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t)
	js, client := testbed.JetStream(t, sluice.NATSURL), sluice.Client().Key("planned")
	for _, model := range []string{"dear", "smart"} {
		_, err := js.Publish(t.Context(), "sluice.intake.v1.planned", []byte(job(queued[0], `"model":"`+model+`"`, "")))
		testbed.Check(t, "publish", err)
	}
	client.Usage(2)
	if code := client.Get("/v1/jobs?status=failed").Get("data.0.error.code").Str; code != api.ForbiddenModel.Name {
		t.Errorf("the job failed with %q", code)
	}
	wantOnlyAllowedModels(t, provider)
}

func TestModelsListsOnlyWhatTheKeyMayUse(t *testing.T) {
	t.Parallel()
	sluice, _ := serve(t)
	for key, names := range map[string]string{"filed": `["gpt-5-mini","smart"]`, "planned": `["gpt-5-mini","smart"]`, "both": `["smart"]`} {
		client := sluice.Client().Key(key)
		if got := client.Get("/v1/models").Get("data.#.id").Raw; got != names {
			t.Errorf("%s lists %s, want %s", key, got, names)
		}
		want(t, "its own model", client.Get("/v1/models/smart"), 200)
		want(t, "another", client.Get("/v1/models/dear"), 403)
	}
}

func TestAKeyExpiresOnEveryEdge(t *testing.T) {
	t.Parallel()
	sluice, _ := serve(t)
	other, admin := sluice.Join("edge").Client(), sluice.Client().Key("admin")
	if reply := other.Key("lapsed").Get("/v1/jobs"); reply.Status != http.StatusUnauthorized || !strings.Contains(string(reply.Body), "expired at 2020-01-01") {
		t.Errorf("a lapsed key of the file: got %d %s", reply.Status, reply.Body)
	}
	lasting := other.Key(createKey(t, sluice, "--expires-at", "2999-01-01T00:00:00Z", "--models", "smart"))
	testbed.Eventually(t, "the key to reach the other edge", func() bool { return lasting.Get("/v1/jobs").Status == http.StatusOK })
	want(t, "its scope there", lasting.Model("dear").Chat("hi"), 403)

	expiry := time.Now().Add(300 * time.Millisecond)
	brief := admin.Key(testbed.Decode[api.Key](admin.Post("/v1/keys", api.Key{Tenant: "acme", ExpiresAt: &expiry}), http.StatusCreated).Secret)
	testbed.Eventually(t, "the key to expire", func() bool { return brief.Get("/v1/jobs").Status == http.StatusUnauthorized })
	if early := time.Until(expiry); early > 0 {
		t.Errorf("it was refused %v early", early)
	}
	if listed := admin.Get("/v1/keys").Get(`data.0.[models,expires_at]`).Raw; listed != `[["smart"],"2999-01-01T00:00:00Z"]` {
		t.Errorf("the list has %s", listed)
	}
	for _, bad := range []string{`{"tenant":"a","models":[]}`, `{"tenant":"a","expires_at":"soon"}`, `{"admin":true,"models":["smart"]}`} {
		want(t, bad, admin.Post("/v1/keys", bad), 400)
	}
}
