package release

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
	"github.com/sluice-llm/sluice/internal/lab/testbed/need"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// released returns the path of a file that `make release` builds from history.
func released(t *testing.T, name string) string {
	t.Helper()
	dir := os.Getenv("SLUICE_RELEASE")
	if dir == "" {
		need.Missing(t, "the release", "it with `make release` and name its folder in SLUICE_RELEASE, as `make test` does")
	}
	path, err := filepath.Abs(filepath.Join(dir, name))
	testbed.Check(t, "find the release", err)
	return path
}

// wantCalledOnce checks that the provider got each of the prompts once, and no other.
func wantCalledOnce(t *testing.T, provider *testbed.Provider, prompts []string) {
	t.Helper()
	calls := map[string]int{}
	for _, call := range provider.Seen() {
		calls[call.Prompt]++
	}
	for _, prompt := range prompts {
		if calls[prompt] != 1 {
			t.Errorf("the provider got %.40q %d times, want once", prompt, calls[prompt])
		}
		delete(calls, prompt)
	}
	for prompt := range calls {
		t.Errorf("the provider got %.40q, which it should not have", prompt)
	}
}

// wantAnswer waits for a job, which must end with that text.
func wantAnswer(t *testing.T, client *testbed.Client, id, text string) {
	t.Helper()
	status := client.Wait(id).Status
	if got := client.Result(id).Text(); got != text {
		t.Errorf("%s is %s with the answer %.40q, want %.40q", id, status, got, text)
	}
}

// withReleasedPermissions starts a NATS server with a user for each role, whose password is "secret".
func withReleasedPermissions(t *testing.T) *natscluster.Cluster {
	permissions, err := os.ReadFile(released(t, "src/docs/nats-permissions.conf"))
	testbed.Check(t, "read the permissions", err)
	return natscluster.Start(t, natscluster.Options{Nodes: 1, Config: string(permissions) + `
authorization {users: [
  {user: edge, password: secret, permissions: $SLUICE_EDGE}
  {user: worker, password: secret, permissions: $SLUICE_WORKER}
  {user: recorder, password: secret, permissions: $SLUICE_RECORDER}
  {user: backup, password: secret, permissions: $SLUICE_BACKUP}
]}`})
}
