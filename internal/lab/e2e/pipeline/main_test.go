package pipeline

import (
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const messagesPath = "/v1/messages"

var heldPaths = []string{testbed.ChatPath, "/v1/completions", "/v1/embeddings", "/v1/responses", messagesPath}

// bodyFor is a request that the route takes.
func bodyFor(path, model, prompt string) string {
	input := `"input":"` + prompt + `"`
	switch path {
	case testbed.ChatPath, messagesPath:
		input = `"max_tokens":9,"messages":[{"role":"user","content":"` + prompt + `"}]`
	case "/v1/completions":
		input = `"prompt":"` + prompt + `"`
	}
	return `{"model":"` + model + `",` + input + `}`
}

func jobFor(path, body string) string { return `{"url":"` + path + `","body":` + body + `}` }

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %+v, want %+v", what, got, wanted)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// wantRefusal checks an error's status and code, and that it has the shape of the route's API.
func wantRefusal(t *testing.T, path string, reply testbed.Reply, status int, code string) {
	t.Helper()
	shaped := reply.Get("error.message").Str != "" && reply.Get("error.type").Str != "" &&
		(reply.Get("type").Str == "error") == (path == messagesPath) && reply.Header.Get("Content-Type") == "application/json"
	if reply.Status != status || reply.ErrorCode() != code || !shaped {
		t.Errorf("%s: got %d %.300s, want %d %s", path, reply.Status, reply.Body, status, code)
	}
}

func wantSuccess(t *testing.T, client *testbed.Client, ids ...string) {
	t.Helper()
	for _, id := range ids {
		want(t, id, client.Wait(id).Status, api.Succeeded)
	}
}
