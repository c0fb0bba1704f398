package reload

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// mount writes a file as the kubelet writes a ConfigMap: into a new folder, to which it then swaps the
// symlink ..data.
func mount(t *testing.T, dir, config string) {
	t.Helper()
	version, err := os.MkdirTemp(dir, "..version")
	testbed.Check(t, "make a folder", err)
	testbed.Check(t, "write", os.WriteFile(filepath.Join(version, "sluice.yaml"), []byte(config+"nats: {listen: \"off\"}\n"), 0o600))
	testbed.Check(t, "link", os.Symlink(filepath.Base(version), filepath.Join(dir, "..next")))
	testbed.Check(t, "swap", os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
}

func TestWatchFollowsASwappedSymlink(t *testing.T) {
	t.Parallel()
	dir, address := t.TempDir(), testbed.FreeAddress(t)
	file, client := filepath.Join(dir, "sluice.yaml"), testbed.NewClient(t, "http://"+address)
	provider := echoing(t)
	config := testbed.OneProvider(provider.URL, unlimited)
	mount(t, dir, config)
	testbed.Check(t, "link", os.Symlink(filepath.Join("..data", "sluice.yaml"), file))
	process := testbed.Start(t, nil, testbed.Binary(t), "serve", "--config", file, "--watch", "--listen", address, "--data-dir", t.TempDir())
	process.WaitReady("http://" + address + "/readyz")
	client.Chat("hello").Want(http.StatusOK)

	mount(t, dir, "\nscheduling: sideways\n"+config)
	process.WaitLog(file + ":2: scheduling:")
	wantCallAt(t, client, provider)

	mount(t, dir, config+"admin_key: admin\n")
	testbed.Eventually(t, "a reload", func() bool { return reloads(client, "succeeded") == 1 })
	client.Chat("hello").Want(http.StatusUnauthorized)
	wantCallAt(t, client.Key("admin"), provider)
	wantMetric(t, client, "sluice_config_reload_failed", 0)
	wantMetric(t, client, `sluice_config_reloads_total{result="failed"}`, 1)
}
