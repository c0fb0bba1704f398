package providers

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestAzureRoutes(t *testing.T) {
	t.Parallel()
	azure := testbed.NewProvider(t)
	client := testbed.Serve(t, fmt.Sprintf(`
providers:
  v1: {api: azure, base_url: %[1]q, api_key: azure-key}
  classic: {api: azure, base_url: %[1]q, api_key: azure-key, api_version: "2024-10-21"}
models:
  new: [{provider: v1, model: my-deployment}]
  old: [{provider: classic, model: my-deployment}]`, azure.URL)).Client()
	for _, c := range []struct{ path, body, wanted string }{
		{testbed.ChatPath, messagesBody("new", "hi", false), "/openai/v1/chat/completions?"},
		{messagesPath, messagesBody("new", "hi", true), "/openai/v1/chat/completions?"},
		{"/v1/responses", `{"model":"new","input":"hi"}`, "/openai/v1/responses?"},
		{testbed.ChatPath, messagesBody("old", "hi", true), "/openai/deployments/my-deployment/chat/completions?api-version=2024-10-21"},
		{"/v1/embeddings", `{"model":"old","input":"hi"}`, "/openai/deployments/my-deployment/embeddings?api-version=2024-10-21"},
	} {
		pending := client.Begin(http.MethodPost, c.path, c.body)
		call := azure.Next()
		want(t, "address", call.Path+"?"+call.Query.Encode(), c.wanted)
		want(t, "key and model", call.Header.Get("Api-Key")+" "+call.Model, "azure-key my-deployment")
		call.Simulate()
		pending.Reply().Want(http.StatusOK)
	}
}

func TestKeyFileIsReadAgainAndEndsAnOutage(t *testing.T) {
	t.Parallel()
	file, provider := filepath.Join(t.TempDir(), "key"), testbed.NewProvider(t)
	testbed.Check(t, "write the key", os.WriteFile(file, []byte("old-key\n"), 0o600))
	client := testbed.Serve(t, fmt.Sprintf("providers: {main: {base_url: %q, api_key_file: %q}}", provider.URL, file)).Client()
	job := client.Submit("hello")
	call := provider.Next()
	want(t, "first key", call.Header.Get("Authorization"), "Bearer old-key")
	testbed.Check(t, "write the key", os.WriteFile(file, []byte("\uFEFFnew-key\r\n"), 0o600))
	badKey(call)
	call = provider.Next()
	want(t, "second key", call.Header.Get("Authorization"), "Bearer new-key")
	call.Reply("hi")
	want(t, "status", client.Wait(job.ID).Status, api.Succeeded)
}

func TestQueryAndFeatureHeadersArePassedOnButNotTheCallersKey(t *testing.T) {
	t.Parallel()
	const key = "callers-own-sluice-key"
	r := start(t, "admin_key: "+key)
	client := r.Key(key).With("X-Api-Key", key).With("Api-Key", key).With("Cookie", key).
		With("Anthropic-Beta", "b1").With("Anthropic-Version", "2026-10-21").With("OpenAI-Beta", "b2")
	r.main.Handle((*testbed.Call).Simulate)
	r.backup.Handle((*testbed.Call).Simulate)
	for path, model := range map[string]string{testbed.ChatPath: "gpt", messagesPath: "claude"} {
		path, body := path+"?beta=true&api_key="+key, messagesBody(model, "hi", false)
		client.Post(path, body).Want(http.StatusOK)
		client.Wait(client.SubmitJob(api.Submission{URL: path, Body: []byte(body)}).ID)
	}
	calls := append(r.main.Seen(), r.backup.Seen()...)
	want(t, "calls", len(calls), 4)
	for _, call := range calls {
		want(t, "query", call.Query.Encode(), "beta=true")
		want(t, "features", call.Header.Get("Anthropic-Beta")+call.Header.Get("OpenAI-Beta")+call.Header.Get("Anthropic-Version"), "b1b22026-10-21")
		want(t, fmt.Sprint("the caller's key in ", call.Header), strings.Contains(fmt.Sprint(call.Header), key), false)
	}
}

func TestModelListMergesNamesWithWhatProvidersList(t *testing.T) {
	t.Parallel()
	listing, broken := testbed.NewProvider(t), testbed.NewProvider(t)
	listing.Handle(func(c *testbed.Call) {
		c.Status(http.StatusOK, nil, `{"data":[{"id":"gpt-5"},{"id":"gpt-4o"},{"id":"whisper-1"}]}`)
	})
	broken.Handle(unavailable)
	client := testbed.Serve(t, fmt.Sprintf(`
providers: {main: {base_url: %q, api_key: %s}, broken: {base_url: %q}}
models:
  smart: [{provider: main, model: gpt-5}]
  "gpt-*": [{provider: main}]
  "llama-*": [{provider: broken}]`, listing.URL, mainKey, broken.URL)).Client()
	client.Pause(api.Pause{})
	want(t, "models", client.Get("/v1/models").Want(http.StatusOK).Get("data.#.id").Raw, `["gpt-4o","gpt-5","smart"]`)
	want(t, "key", listing.Seen()[0].Header.Get("Authorization"), "Bearer "+mainKey)
	want(t, "one model", client.Get("/v1/models/gpt-5").Get("id").Str, "gpt-5")
	client.Get("/v1/models/whisper-1").Want(http.StatusNotFound)
}

func TestTokensAreCountedWithoutQueuing(t *testing.T) {
	t.Parallel()
	const path = messagesPath + "/count_tokens"
	r := start(t)
	r.Model("claude").Submit("takes the slot")
	r.backup.Next()
	for _, prompt := range []string{"short", prose(2 * mebibyte)} {
		pending := r.Begin(http.MethodPost, path, r.Model("claude").ChatBody(prompt))
		call := r.backup.Next()
		want(t, "call", call.Path+" "+call.Header.Get("X-Api-Key"), path+" "+backupKey)
		want(t, "the prompt is whole", call.Prompt == prompt, true)
		call.Status(http.StatusOK, nil, `{"input_tokens":4321}`)
		want(t, "count", string(pending.Reply().Body), `{"input_tokens":4321}`)
	}
	r.backup.Handle(func(c *testbed.Call) { c.Status(http.StatusBadRequest, nil, badRequest) })
	want(t, "refusal", string(r.Post(path, r.Model("claude").ChatBody("hi")).Want(http.StatusBadRequest).Body), badRequest)

	estimate := r.Post(path, r.Model("gpt").ChatBody(strings.Repeat("four", 1000))).Want(http.StatusOK).Get("input_tokens").Int()
	if estimate < 1000 || estimate > 1020 || len(r.main.Seen()) > 0 {
		t.Errorf("4,000 bytes are estimated as %d tokens, with %d calls", estimate, len(r.main.Seen()))
	}
}

func TestEmbeddingsTakeTextListsAndTokens(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.main.Handle((*testbed.Call).Simulate)
	for input, vectors := range map[string]int64{`"a"`: 1, `["a","b"]`: 2, `[1,2,3]`: 1, `[[1,2],[3],[4]]`: 3} {
		want(t, input, r.Post("/v1/embeddings", `{"model":"smart","input":`+input+`}`).Want(http.StatusOK).Get("data.#").Int(), vectors)
	}
}
