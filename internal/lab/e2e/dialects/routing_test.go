package dialects

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/wiretest"
)

const responsesPath = "/v1/responses"

type rig struct {
	*testbed.Client
	openai, local, claude *testbed.Provider
}

func start(t *testing.T) rig {
	t.Parallel()
	r := rig{openai: testbed.NewProvider(t), local: testbed.NewProvider(t), claude: testbed.NewProvider(t)}
	for _, provider := range []*testbed.Provider{r.openai, r.local, r.claude} {
		provider.Handle(func(c *testbed.Call) { c.Reply("Hello") })
	}
	r.Client = testbed.Serve(t, fmt.Sprintf(`
providers:
  openai: {base_url: %s/v1}
  local: {base_url: %s/v1, dialects: [chat]}
  claude: {api: anthropic, base_url: %s}
pools:
  fleet: {members: [{provider: local}, {provider: openai}]}
models:
  gpt: [{provider: openai}]
  claude: [{provider: claude}]
  smart: [{provider: openai}, {provider: claude}]
  cheap: [{provider: local}, {provider: openai}]
  translated: [{provider: local}, {provider: claude}]
  pooled: [{pool: fleet, set: {user: pooled}}]
  edited: [{provider: claude, drop: [n, safeguards], set: {thinking: {type: adaptive}}}]
retry: {max_attempts: 1}
`, r.openai.URL, r.local.URL, r.claude.URL)).Client()
	return r
}

func unavailable(c *testbed.Call) {
	c.Status(http.StatusServiceUnavailable, nil, `{"error":{"message":"Busy"}}`)
}

func wantServed(t *testing.T, reply testbed.Reply, provider, dropped string) {
	t.Helper()
	if by, without := reply.Want(http.StatusOK).Header.Get(api.HeaderProvider), reply.Header.Get(api.HeaderDropped); by != provider || without != dropped {
		t.Errorf("served by %s without %q, want %s without %q", by, without, provider, dropped)
	}
}

func TestAFallbackAnswersWithoutTheHintsAndNamesThem(t *testing.T) {
	r := start(t)
	const hints = `"seed":7,"metadata":{"a":"b"},"response_format":{"type":"json_object"}`
	smart := r.Model("smart")
	wantServed(t, smart.Chat("Hi", hints), "openai", "")
	r.openai.Handle(unavailable)
	wantServed(t, smart.Chat("Hi", hints), "claude", "seed,metadata")
	if system := r.claude.Seen()[0].Get("system").Str; !strings.Contains(system, "JSON") {
		t.Errorf("JSON was not asked for in %q", system)
	}
	wantServed(t, smart.StreamChat("Hi", hints).Head(), "claude", "seed,metadata")
	for _, stream := range []string{`"stream":false`, `"stream":true`} {
		id := smart.Submit("Hi", hints, stream).ID
		r.Wait(id)
		wantServed(t, r.Result(id), "claude", "seed,metadata")
	}
	wantServed(t, r.Post(responsesPath, `{"model":"smart","input":"Hi"}`), "claude", "")
}

func TestARefusalNamesTheFieldAndEachTargetsCure(t *testing.T) {
	r := start(t)
	refusal := r.Post(responsesPath, `{"model":"translated","input":"Hi","previous_response_id":"resp_1"}`).Want(http.StatusBadRequest)
	message := refusal.Get("error.message").Str
	for _, want := range []string{"Provider local: ", "Provider claude: ", "dialects have responses", "drop: [previous_response_id]"} {
		if !strings.Contains(message, want) || refusal.Get("error.param").Str != "previous_response_id" {
			t.Errorf("%s lacks %q or the field", refusal.Body, want)
		}
	}
}

func TestATargetsDropAndSet(t *testing.T) {
	r := start(t)
	wantServed(t, r.Model("edited").Chat("Hi", `"n":3`), "claude", "n")
	wiretest.Equal(t, []byte(r.claude.Seen()[0].Get("thinking").Raw), `{"type":"adaptive"}`)

	r.claude.Handle(func(c *testbed.Call) { c.Status(http.StatusOK, nil, `{"input_tokens":1}`) })
	r.Post("/v1/messages/count_tokens", `{"model":"edited","messages":[],"safeguards":{}}`).Want(http.StatusOK)
	wiretest.Equal(t, r.claude.Seen()[1].Body, `{"model":"edited","messages":[]}`)
}

func TestACallThatMayBeContinuedPrefersResponses(t *testing.T) {
	r := start(t)
	wantServed(t, r.Post(responsesPath, `{"model":"cheap","input":"Hi"}`), "openai", "")
	wantServed(t, r.Post(responsesPath, `{"model":"cheap","input":"Hi","store":false}`), "local", "")
	var last testbed.Reply
	for range 20 {
		last = r.Post(responsesPath, `{"model":"pooled","input":"Hi"}`)
		wantServed(t, last, "openai", "")
	}
	wantServed(t, r.Post(responsesPath, `{"model":"pooled","input":"Hi","previous_response_id":`+last.Get("id").Raw+`}`), "openai", "")
	if calls := r.openai.Seen(); calls[len(calls)-1].Get("user").Str != "pooled" {
		t.Errorf("a job that is tied to its account lost its target's set: %s", calls[len(calls)-1].Body)
	}
	r.openai.Handle(unavailable)
	for _, model := range []string{"cheap", "pooled"} {
		wantServed(t, r.Post(responsesPath, `{"model":"`+model+`","input":"Hi"}`), "local", "")
	}
}

func TestAServerWithoutResponsesNamesTheCure(t *testing.T) {
	r := start(t)
	for answer, hasCure := range map[string]bool{
		"404 page not found": true, `{"detail":"Not Found"}`: true, "<html>": true,
		`{"error":{"message":"Previous response with id 'resp_1' not found."}}`: false,
	} {
		r.openai.Handle(func(c *testbed.Call) { c.Status(http.StatusNotFound, nil, answer) })
		reply := r.Post(responsesPath, `{"model":"gpt","input":"Hi"}`).Want(http.StatusNotFound)
		if strings.Contains(reply.Get("error.message").Str, "dialects: [chat]") != hasCure {
			t.Errorf("%s became %s", answer, reply.Body)
		}
	}
}

func TestTheDialectsFlagHasResponsesTranslated(t *testing.T) {
	t.Parallel()
	provider, address := testbed.NewProvider(t), testbed.FreeAddress(t)
	testbed.Start(t, nil, testbed.Binary(t), "serve", "--upstream", provider.URL+"/v1", "--dialects", "chat", "--listen", address, "--data-dir", t.TempDir()).
		WaitReady("http://" + address + "/readyz")
	pending := testbed.NewClient(t, "http://"+address).Begin(http.MethodPost, responsesPath, `{"model":"m","input":"Hi"}`)
	call := provider.Next()
	call.Reply("Hello")
	if got := pending.Reply().Get("output.0.content.0.text").Str; got != "Hello" || call.Path != testbed.ChatPath {
		t.Errorf("got %q from %s", got, call.Path)
	}
}

func TestForeignReasoningIsLeftOutOnASecondCall(t *testing.T) {
	r := start(t)
	const user = `{"role":"user","content":"Hi"}`
	for _, c := range []struct {
		provider                       *testbed.Provider
		path, body, refusal, name, say string
	}{
		{r.claude, "/v1/messages", `{"model":"claude","max_tokens":9,"messages":[` + user + `,{"role":"assistant","content":[
			{"type":"thinking","thinking":"Hm","signature":"theirs"},{"type":"text","text":"Yes?"}]},` + user + `]}`,
			"{\"error\":{\"message\":\"messages.1.content.0: Invalid `signature` in `thinking` block\"}}", "claude", "thinking"},
		{r.openai, responsesPath, `{"model":"gpt","input":[` + user + `,{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"theirs"},
			{"type":"message","id":"msg_theirs","role":"assistant","content":"Yes?"},` + user + `]}`,
			`{"error":{"message":"No","code":"invalid_encrypted_content"}}`, "openai", "reasoning"},
		{r.openai, testbed.ChatPath, `{"model":"gpt","messages":[` + user + `,{"role":"assistant","content":"Yes?","tool_calls":[
			{"id":"a","function":{"name":"f","arguments":"{}"},"extra_content":{"google":{"thought_signature":"theirs"}}}]},` + user + `]}`,
			`[{"error":{"message":"Corrupted thought signature."}}]`, "openai", "reasoning"},
	} {
		c.provider.Handle(func(call *testbed.Call) {
			if body := string(call.Body); strings.Contains(body, "theirs") || !strings.Contains(body, "Yes?") {
				call.Status(http.StatusBadRequest, nil, c.refusal)
			} else {
				call.Reply("Hello")
			}
		})
		reply := r.Post(c.path, c.body)
		wantServed(t, reply, c.name, c.say)
		if attempts := reply.Header.Get(api.HeaderAttempts); attempts != "1" {
			t.Errorf("%s spent %s attempts", c.path, attempts)
		}
	}
}
