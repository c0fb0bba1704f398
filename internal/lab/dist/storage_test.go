package main

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// composeNATS runs a server on Compose's settings, on loopback and with a small limit. It returns Sluice's
// configuration from Compose, with that server's addresses.
func composeNATS(t *testing.T) (config string) {
	compose, dir := readCompose(t), t.TempDir()
	address, monitor := testbed.FreeAddress(t), testbed.FreeAddress(t)
	_, monitorPort, _ := net.SplitHostPort(monitor)
	local := strings.NewReplacer(
		"nats:4222", address, "nats:8222", monitor, "http_port: 8222", "http_port: "+monitorPort,
		"store_dir: /data", "store_dir: "+dir+", max_file_store: 32MB")
	path := filepath.Join(dir, "nats.conf")
	testbed.Check(t, "write", os.WriteFile(path, []byte(local.Replace(compose.Configs["nats"].Content)+"\nlisten: "+address), 0o600))
	testbed.Start(t, nil, natscluster.Binary(t), "--config", path).WaitLog("Server is ready")
	return local.Replace(compose.Configs["sluice"].Content) + "\nusage: {max_buffer: 1MiB}\n"
}

func serveComposeEdge(t *testing.T, config string) *testbed.Client {
	env := testbed.Env("SLUICE_ADMIN_KEY=admin-key", "DATABASE_URL=postgres://"+testbed.FreeAddress(t)+"/unused")
	return testbed.Serve(t, config, testbed.Roles("edge"), env).Client().Key("admin-key")
}

func TestTheStorageGuardWorksOnComposesNATS(t *testing.T) {
	config := composeNATS(t)
	client := serveComposeEdge(t, config)
	if storage := client.Status().Storage; storage.State != api.StorageOK || storage.SizeBytes != 32<<20 {
		t.Fatalf("status has %+v", storage)
	}

	// Another user of the server takes seven eighths of it.
	js := testbed.JetStream(t, regexp.MustCompile(`nats://\S+`).FindString(config))
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "other"})
	testbed.Check(t, "make a stream", err)
	for range 56 {
		_, err := js.Publish(t.Context(), "other", make([]byte, 512<<10))
		testbed.Check(t, "publish", err)
	}
	testbed.Eventually(t, "storage to be low", func() bool { return client.Status().Storage.State == api.StorageLow })
	job := api.Submission{URL: testbed.ChatPath, Body: client.ChatBody("hello")}
	if code := client.Post("/v1/jobs", job).ErrorCode(); code != api.StorageFull.Name {
		t.Errorf("a job got %q", code)
	}

	testbed.Check(t, "delete the stream", js.DeleteStream(t.Context(), "other"))
	testbed.Eventually(t, "a job to be accepted", func() bool { return client.Post("/v1/jobs", job).Status == http.StatusAccepted })
}

func TestStatusSaysWhyTheStorageGuardIsOff(t *testing.T) {
	config := composeNATS(t)
	for monitor, want := range map[string]string{"": "Set nats.monitor_url", "monitor_url: http://" + testbed.FreeAddress(t): "does not answer"} {
		client := serveComposeEdge(t, regexp.MustCompile(`monitor_url: \S+`).ReplaceAllString(config, monitor))
		storage := client.Status().Storage
		if storage.State != api.StorageUnguarded || !strings.Contains(storage.Note, want) || client.Metrics().Sum("sluice_storage_unguarded") != 1 {
			t.Errorf("status has %+v, or the metric disagrees", storage)
		}
	}
}
