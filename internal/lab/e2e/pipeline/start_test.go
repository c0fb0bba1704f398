package pipeline

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

// serveWithoutFile starts Sluice with flags alone, and waits for its greeting.
func serveWithoutFile(t *testing.T, env []string, flags ...string) (*testbed.Process, *testbed.Client) {
	t.Helper()
	address := testbed.FreeAddress(t)
	process := testbed.Start(t, env, testbed.Binary(t), append([]string{"serve", "--listen", address}, flags...)...)
	process.WaitReady("http://" + address + "/readyz")
	process.WaitLog("curl ")
	return process, testbed.NewClient(t, "http://"+address)
}

// run returns the output of a command that must end with that code.
func run(t *testing.T, code int, args ...string) string {
	t.Helper()
	process := testbed.Start(t, nil, testbed.Binary(t), args...)
	want(t, process.String()+": exit code", process.ExitCode(), code)
	return process.Logs()
}

func configFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "sluice.yaml")
	testbed.Check(t, "write a configuration", os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestWithNothingConfiguredThePrintedCallWorks(t *testing.T) {
	t.Parallel()
	process, client := serveWithoutFile(t, nil)
	wantText(t, process.Logs(), `only the model "simulated"`)
	curl := regexp.MustCompile(`(?m)^curl ` + regexp.QuoteMeta(client.URL) + `(\S+) .* -d '(.*)'$`).FindStringSubmatch(process.Logs())
	if curl == nil {
		t.Fatal("no curl line is printed")
	}
	wantText(t, client.Post(curl[1], curl[2]).Want(http.StatusOK).Text(), simulator.Marker)
	want(t, "models", client.Get("/v1/models").Get("data.#.id").Raw, `["simulated"]`)
	wantRefusal(t, testbed.ChatPath, client.Model("gpt-5").Chat("hi"), 404, "model_not_found")
	want(t, "exit code", process.Stop(), 0)
}

func TestUpstreamFlagServesEveryModelWithinItsLimits(t *testing.T) {
	t.Parallel()
	provider := testbed.Simulate(t, simulator.Options{Key: "upstream-key"})
	_, client := serveWithoutFile(t, []string{"SLUICE_UPSTREAM_KEY=upstream-key"},
		"--upstream", provider.URL+"/v1", "--rpm", "6000", "--tpm", "900000", "--concurrency", "3")
	want(t, "model", client.Model("org/any:7b").Chat("hi").Want(http.StatusOK).Get("model").Str, "org/any:7b")
	want(t, "models", client.Get("/v1/models").Get("data.#.id").Raw, `["simulated"]`)
	limits := client.Status().Quotas[0].Limits
	want(t, "limits", [3]float64{limits.RPM, limits.TPM, float64(limits.Concurrency)}, [3]float64{6000, 900000, 3})
}

func TestEnvironmentKeysChooseTheProviders(t *testing.T) {
	t.Parallel()
	// With no worker, jobs are routed and no provider is ever called.
	process, client := serveWithoutFile(t, []string{"OPENAI_API_KEY=made-up-1", "ANTHROPIC_API_KEY=made-up-2"}, "--roles", "edge")
	for model, provider := range map[string]string{"gpt-5": "openai", "claude-haiku-4-5": "anthropic"} {
		want(t, model, client.Job(client.Model(model).Submit("hi").ID).Provider, provider)
	}
	want(t, "a key is logged", strings.Contains(process.Logs(), "made-up"), false)
}

func TestConfigurationMistakesAreNamedWithTheirLines(t *testing.T) {
	t.Parallel()
	const good = "providers:\n  main:\n    base_url: http://127.0.0.1:1/v1\n"
	wantText(t, run(t, 0, "check", "--config", configFile(t, "\uFEFF"+strings.ReplaceAll(good, "\n", "\r\n"))), "is valid")
	for mistake, said := range map[string][]string{
		"    limits: {rmp: 5}\n":                  {"sluice.yaml:4:", "rmp"},
		"    limits: {rpm: many}\n":               {"sluice.yaml:4:", "rpm"},
		"models:\n  m:\n    - {provider: mian}\n": {"sluice.yaml:6:", "mian"},
		"listen: 0.0.0.0:8080\n":                  {"sluice.yaml:4:", "loopback"},
		"retry: [\n":                              {"sluice.yaml:4:", "YAML"},
	} {
		wantText(t, run(t, 1, "check", "--config", configFile(t, good+mistake)), said...)
	}
	wantText(t, run(t, 1, "serve", "--config", configFile(t, good+"    api_key: ${SLUICE_UNSET}\n")), "sluice.yaml:4:", "SLUICE_UNSET")
	wantText(t, run(t, 1, "serve", "--config", "missing.yaml"), "missing.yaml")
	wantText(t, run(t, 1, "serve", "--roles", "egde"), "egde")
}

func TestPortOrFolderInUseIsSaidPlainly(t *testing.T) {
	t.Parallel()
	provider := testbed.Simulate(t, simulator.Options{})
	config := testbed.OneProvider(provider.URL, "")
	first := testbed.Serve(t, config)
	taken, err := net.Listen("tcp", testbed.FreeAddress(t))
	testbed.Check(t, "listen", err)
	defer taken.Close()
	busy, free := taken.Addr().String(), testbed.FreeAddress(t)

	wantText(t, run(t, 1, "serve", "--config", configFile(t, config), "--listen", busy), busy, "in use")
	wantText(t, run(t, 1, "serve", "--config", configFile(t, config+"nats: {listen: '"+busy+"'}"), "--listen", free), busy, "in use")
	wantText(t, run(t, 1, "serve", "--config", first.ConfigPath, "--listen", free), first.DataDir, "in use by another Sluice")
	first.Client().Chat("unharmed").Want(http.StatusOK)
}
