package provider

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/wiretest"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

func TestWholeAnswerPassesUnchanged(t *testing.T) {
	client := setup{}.serve(t, reply(200, wiretest.ChatAnswer,
		"X-Request-Id", "r1", "Set-Cookie", "a=b", "X-Should-Retry", "true", "Retry-After", "1", "X-Ratelimit-Limit-Requests", "60"))
	var limits wire.RateLimits
	call := chatCall(false)
	call.OnHeaders = func(l wire.RateLimits) { limits = l }
	got := client.Do(t.Context(), call, nil)
	wantVerdict(t, got, Answered, "")
	if string(got.Body) != wiretest.ChatAnswer || got.ResponseChars != int64(len(wiretest.ChatAnswer)-1) || limits.RPM != 60 ||
		got.Usage != (wire.Usage{Input: 1103, Output: 9, CacheRead: 1000, CacheWrite: 100, Reported: true}) ||
		!maps.Equal(got.Header, map[string]string{"content-type": "application/json", "x-request-id": "r1"}) {
		t.Errorf("got %+v with limits %+v", got, limits)
	}
}

func TestMissingUsageIsEstimated(t *testing.T) {
	answer := `{"choices":[{"index":0,"message":{"content":"` + strings.Repeat("word", 10) + `"},"finish_reason":"stop"}],"usage":{"prompt_tokens":0}}`
	if got := (setup{}).serve(t, reply(200, answer)).Do(t.Context(), chatCall(false), nil); got.Usage != (wire.Usage{Input: 42, Output: 10}) {
		t.Errorf("got %+v", got.Usage)
	}
}

func TestWhereACallGoesAndWhatItCarries(t *testing.T) {
	const bearer = "Bearer " + testKey
	type provider = config.Provider
	for _, c := range []struct {
		provider provider
		e        wire.Endpoint
		uri      string
		headers  map[string]string
	}{
		{provider{BaseURL: "/v1/"}, wire.Chat, "/v1/chat/completions?beta=true&x=a+b", map[string]string{"Authorization": bearer, "Openai-Beta": "b", "Traceparent": "t", "Cookie": ""}},
		{provider{BaseURL: "/a%2Fb?x=fixed", Headers: map[string]string{"x-org": "o"}}, wire.Embeddings, "/a%2Fb/embeddings?x=fixed&beta=true", map[string]string{"X-Org": "o"}},
		{provider{API: "anthropic"}, wire.Messages, "/v1/messages?beta=true&x=a+b", map[string]string{"X-Api-Key": testKey, "Authorization": "", "Anthropic-Version": "2026-10-21"}},
		{provider{API: "anthropic", BaseURL: "/v1"}, wire.Chat, "/v1/messages", map[string]string{"Anthropic-Version": "2023-06-01", "Openai-Beta": "", "Traceparent": "t"}},
		{provider{API: "anthropic"}, wire.CountTokens, "/v1/messages/count_tokens?beta=true&x=a+b", nil},
		{provider{API: "azure"}, wire.Messages, "/openai/v1/chat/completions", map[string]string{"Api-Key": testKey, "Authorization": bearer}},
		{provider{API: "azure", BaseURL: "/openai/v1/", APIKey: "eyJ0"}, wire.Responses, "/openai/v1/responses?beta=true&x=a+b", map[string]string{"Api-Key": "", "Authorization": "Bearer eyJ0"}},
		{provider{API: "azure", APIVersion: "2024-10-21"}, wire.Chat, "/openai/deployments/my%20model%3F/chat/completions?api-version=2024-10-21&beta=true&x=a+b", map[string]string{"Api-Key": testKey, "Authorization": ""}},
		{provider{API: "azure", APIVersion: "v", BaseURL: "/openai"}, wire.Responses, "/openai/responses?api-version=v&beta=true&x=a+b", nil},
	} {
		requests := make(chan request, 1)
		client := setup{provider: c.provider}.serve(t, recording(requests, reply(500, "")))
		client.Do(t.Context(), Call{
			Endpoint: c.e, Model: "my model?", Body: []byte(hello), Query: "beta=true&api_key=callers&x=a b",
			Header: map[string]string{"openai-beta": "b", "anthropic-version": "2026-10-21", "traceparent": "t", "cookie": "c", "x-title": "a\nb"},
		}, nil)
		if len(requests) == 0 {
			t.Fatalf("%s got no call", c.uri)
		}
		got := <-requests
		if got.uri != c.uri || !strings.Contains(got.body, `"model":"my model?"`) {
			t.Errorf("got %s with %s, want %s", got.uri, got.body, c.uri)
		}
		for name, want := range c.headers {
			if got.header.Get(name) != want {
				t.Errorf("%s: %s is %q, want %q", c.uri, name, got.header.Get(name), want)
			}
		}
	}
}

func TestRequestsThatNeverLeave(t *testing.T) {
	never := func(http.ResponseWriter, *http.Request) { t.Error("the provider was called") }
	classic := setup{provider: config.Provider{API: "azure", APIVersion: "v"}}.serve(t, never)
	for _, model := range []string{"..", "a/../../files"} {
		wantVerdict(t, classic.Do(t.Context(), Call{Endpoint: wire.Chat, Model: model, Body: []byte(hello)}, nil), Rejected, wire.CodeInvalidRequest)
	}
	got := speaking(wire.Anthropic).serve(t, never).Do(t.Context(), Call{Endpoint: wire.Chat, Body: []byte(`{"model":"m","n":2}`)}, nil)
	wantVerdict(t, got, Rejected, wire.CodeUntranslatable)

	got = classic.Do(t.Context(), Call{Endpoint: wire.CountTokens, Body: []byte(hello)}, nil)
	wantVerdict(t, got, Answered, "")
	wiretest.Equal(t, got.Body, `{"input_tokens":4}`)
}

func TestKeyFileIsReadAgain(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key")
	write := func(content string) {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("start")
	requests := make(chan request, 1)
	client := setup{provider: config.Provider{APIKeyFile: file}}.serve(t, recording(requests, reply(200, wiretest.ChatAnswer)))
	for _, step := range [][2]string{{"\ufeffone\r\n", "one"}, {"two", "two"}, {"", "two"}, {"six", "six"}} {
		write(step[0])
		client.Do(t.Context(), chatCall(false), nil)
		if got := (<-requests).header.Get("Authorization"); got != "Bearer "+step[1] {
			t.Errorf("with %q in the file: got %q", step[0], got)
		}
	}
}

func TestNewNamesTheMistakeButNoSecret(t *testing.T) {
	for want, p := range map[string]config.Provider{
		"base_url":     {BaseURL: "http://user:hunter2@bad host/"},
		"api_key_file": {BaseURL: "http://127.0.0.1", APIKeyFile: filepath.Join(t.TempDir(), "none")},
		"api_key":      {BaseURL: "http://127.0.0.1", APIKey: "hunter2\nx"},
		"/deployments": {BaseURL: "http://127.0.0.1/openai/deployments/hunter2", API: "azure"},
	} {
		_, err := New("main", p, config.Timeouts{}, 1)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want a word on %s", err, want)
		}
	}
}

func TestModelsReadsAllPages(t *testing.T) {
	client := speaking(wire.Anthropic).serve(t, func(w http.ResponseWriter, r *http.Request) {
		after := r.URL.Query().Get("after_id")
		fmt.Fprintf(w, `{"data":[{"id":"%sx"}],"has_more":%t}`, after, len(after) < 2)
	})
	if ids, err := client.Models(t.Context()); err != nil || !slices.Equal(ids, []string{"x", "xx", "xxx"}) {
		t.Errorf("got %q, %v", ids, err)
	}
	for _, handler := range []http.HandlerFunc{reply(401, `{}`), reply(200, "<html>"), reply(200, `{"data":[{"id":"x"}],"has_more":true}`)} {
		if ids, err := (setup{}).serve(t, handler).Models(t.Context()); err == nil {
			t.Errorf("got %q and no error", ids)
		}
	}
}

func TestModelsReadsABareList(t *testing.T) {
	models, err := setup{}.serve(t, reply(200, ` [{"id":"a"},{"id":"b"}]`)).Models(t.Context())
	if err != nil || strings.Join(models, " ") != "a b" {
		t.Errorf("got %q, %v", models, err)
	}
}
