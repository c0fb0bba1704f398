package charts_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
)

// manualsFileLimit is the servers' limit in the values that the manual gives for the official NATS chart.
func manualsFileLimit(t *testing.T) string {
	page, err := os.ReadFile("../docs/kubernetes.md")
	testbed.Check(t, "read the manual", err)
	var values struct {
		Config struct {
			JetStream struct {
				FileStore struct {
					MaxSize string `yaml:"maxSize"`
				} `yaml:"fileStore"`
			} `yaml:"jetstream"`
		}
	}
	block := regexp.MustCompile("(?s)## NATS\n.*?```yaml\n(.*?)```").FindSubmatch(page)
	testbed.Check(t, "read the values", yaml.Unmarshal(block[1], &values))
	return values.Config.JetStream.FileStore.MaxSize
}

func TestTheStorageGuardKnowsTheLimitOfNATSAsTheManualSetsItUp(t *testing.T) {
	servers := natscluster.Start(t, natscluster.Options{
		JetStream: "max_file_store: " + manualsFileLimit(t), Config: "authorization {token: nats-token}",
	})
	config := strings.Replace(render(t, "--set=nats.auth=token").config(t), "http://nats-headless:8222", servers.Nodes[0].MonitorURL(), 1)
	edge := testbed.Serve(t, config, testbed.Roles("edge"), testbed.NATS(servers.URL()), testbed.Env(
		"NATS_TOKEN=nats-token", "SLUICE_ADMIN_KEY=admin-key", fmt.Sprintf("DATABASE_URL=postgres://%s/unused", testbed.FreeAddress(t))))
	storage := testbed.Decode[api.Status](edge.Client().Key("admin-key").Get("/v1/status"), http.StatusOK).Storage
	if storage.State != api.StorageOK || storage.Limit != "server" || storage.SizeBytes != 45<<30 {
		t.Errorf("status has %+v", storage)
	}
}

func TestOnlyTheOfficialChartsAddressImpliesAMonitoringPort(t *testing.T) {
	for _, values := range []string{"nats.url=nats://other:4222", "nats.monitorUrl=none"} {
		if config := render(t, "--set="+values).config(t); strings.Contains(config, "monitor_url") {
			t.Errorf("%s gives\n%s", values, config)
		}
	}
}
