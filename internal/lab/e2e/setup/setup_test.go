package setup

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// run runs a command whose last argument is a file with that text.
func run(t *testing.T, text string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "config.yaml")
	testbed.Check(t, "write the file", os.WriteFile(file, []byte(text), 0o600))
	var printed, remarked bytes.Buffer
	command := exec.CommandContext(t.Context(), testbed.Binary(t), append(args, file)...)
	command.Env, command.Stdout, command.Stderr = testbed.Environ(), &printed, &remarked
	err = command.Run()
	return printed.String(), remarked.String(), err
}

func answerAndList(c *testbed.Call) {
	if c.Method == http.MethodGet {
		c.Status(http.StatusOK, nil, `{"data":[{"id":"small"}]}`)
	} else {
		c.Reply(c.Model)
	}
}

func TestAnImportedPoolUsesBothDeploymentsWithTheirKeys(t *testing.T) {
	t.Parallel()
	east, west := testbed.NewProvider(t), testbed.NewProvider(t)
	east.Handle(answerAndList)
	west.Handle(answerAndList)
	imported, remarks, err := run(t, fmt.Sprintf(`
model_list:
  - {model_name: smart, litellm_params: {model: openai/one, api_base: %[1]s/v1, api_key: os.environ/EAST_KEY, rpm: 6000}}
  - {model_name: smart, litellm_params: {model: openai/two, api_base: %[2]s/v1, api_key: os.environ/WEST_KEY}}
  - {model_name: "west/*", litellm_params: {model: "openai/*", api_base: %[2]s/v1, api_key: os.environ/WEST_KEY}}
`, east.URL, west.URL), "import", "litellm")
	if err != nil || !strings.Contains(remarks, "rpm: is a limit") {
		t.Fatalf("%v: %s", err, remarks)
	}
	if _, complaints, err := run(t, imported, "check", "--config"); err != nil {
		t.Fatalf("%s\nin\n%s", complaints, imported)
	}

	client := testbed.Serve(t, imported, testbed.Env("EAST_KEY=key-of-east", "WEST_KEY=key-of-west")).Client()
	for range 20 {
		client.Model("smart").Chat("Hi").Want(http.StatusOK)
	}
	for member, want := range map[*testbed.Provider]string{east: "one Bearer key-of-east", west: "two Bearer key-of-west"} {
		if calls := member.Seen(); len(calls) == 0 || calls[0].Model+" "+calls[0].Header.Get("Authorization") != want {
			t.Errorf("%d calls, want some with %s", len(calls), want)
		}
	}
	if model := client.Model("west/org/large").Chat("Hi").Text(); model != "org/large" {
		t.Errorf("a pattern passed on %q", model)
	}
	if listed := client.Get("/v1/models").Get("data.#.id").Raw; listed != `["smart","west/small"]` {
		t.Errorf("listed %s", listed)
	}
}

func TestConnectSaysWhatWorksAndMakesNoPaidCall(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	provider.Handle(func(c *testbed.Call) {
		switch {
		case strings.HasPrefix(c.Path, "/bare"):
			c.Status(http.StatusNotFound, nil, "")
		case c.Header.Get("Authorization") != "Bearer right-key":
			c.Status(http.StatusUnauthorized, nil, `{"error":{"message":"wrong-key is wrong"}}`)
		default:
			c.Status(http.StatusOK, nil, `{"data":[{"id":"small"},{"id":"models/gemini"},{"id":"llama:latest"}]}`)
		}
	})
	printed, complaints, err := run(t, fmt.Sprintf(`
providers:
  good: {base_url: %[1]s/v1, api_key: right-key}
  locked: {base_url: %[1]s/v1, api_key: wrong-key}
  bare: {base_url: %[1]s/bare}
  away: {base_url: "http://%[2]s/v1"}
models: {small: [{provider: good}], large: [{provider: good}], gemini: [{provider: good}], llama: [{provider: good}]}
admin_key: ${ONLY_FOR_EDGES}
`, provider.URL, testbed.FreeAddress(t)), "check", "--connect", "--config")
	for _, want := range []string{
		"good: ok (models listed: 3), but its list lacks large\n", "locked: failed: ", "(status 401)", "bare: reached, but",
		"away: failed: ", "connection was refused", "2 of 4 providers failed",
	} {
		if said := printed + complaints; err == nil || !strings.Contains(said, want) || strings.Contains(said, "-key") {
			t.Errorf("want %q, a failure and no key; got %v after\n%s", want, err, said)
		}
	}
	for _, call := range provider.Seen() {
		if call.Method != http.MethodGet {
			t.Errorf("it sent %s %s", call.Method, call.Path)
		}
	}
}
