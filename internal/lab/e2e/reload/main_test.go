package reload

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// unlimited spares a quota the slow start that it has while its limits are unknown.
const unlimited = "rpm: 600000"

// echoing starts a provider whose answer is the prompt.
func echoing(t *testing.T) *testbed.Provider {
	provider := testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) { call.Reply(call.Prompt) })
	return provider
}

// reload gives each process a new file, and waits until it is in force.
func reload(t *testing.T, config string, processes ...*testbed.Sluice) {
	t.Helper()
	for _, process := range processes {
		process.Reconfigure(config)
		hangUp(t, process, "succeeded")
	}
}

// hangUp sends SIGHUP, and waits for a reload with that result.
func hangUp(t *testing.T, process *testbed.Sluice, result string) {
	t.Helper()
	before := reloads(process.Client(), result)
	process.Signal(syscall.SIGHUP)
	testbed.Eventually(t, "a reload that "+result, func() bool { return reloads(process.Client(), result) > before })
}

func reloads(client *testbed.Client, result string) float64 {
	return client.Metrics().Sum("sluice_config_reloads_total", fmt.Sprintf("result=%q", result))
}

// breakFile adds a line with a mistake to a process's file, and returns how the mistake must be named.
func breakFile(t *testing.T, process *testbed.Sluice) (mistake string) {
	t.Helper()
	text, err := os.ReadFile(process.ConfigPath)
	testbed.Check(t, "read the file", err)
	broken := string(text) + "scheduling: sideways\n"
	testbed.Check(t, "write the file", os.WriteFile(process.ConfigPath, []byte(broken), 0o600))
	return fmt.Sprintf("%s:%d: scheduling:", process.ConfigPath, strings.Count(broken, "\n"))
}

// wantCallAt makes a held call, which that provider must get.
func wantCallAt(t *testing.T, client *testbed.Client, provider *testbed.Provider) {
	t.Helper()
	before := len(provider.Seen())
	client.Chat("hello").Want(http.StatusOK)
	if got := len(provider.Seen()) - before; got != 1 {
		t.Fatalf("the provider got %d calls, want 1", got)
	}
}

func wantMetric(t *testing.T, client *testbed.Client, name string, want float64) {
	t.Helper()
	if got, exists := client.Metrics()[name]; !exists || got != want {
		t.Errorf("%s is %v (present: %v), want %v", name, got, exists, want)
	}
}
