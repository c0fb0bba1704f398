package release

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/postgres"
)

func TestAReleasedRecorderWritesToALedgerThatThisVersionHasExtended(t *testing.T) {
	t.Parallel()
	for name, database := range map[string]func(*testing.T) string{
		"sqlite":   func(*testing.T) string { return "" },
		"postgres": func(t *testing.T) string { return fmt.Sprintf("database: {url: %q}\n", postgres.Start(t).URL()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			provider, dir, old := testbed.NewProvider(t), testbed.DataDir(t.TempDir()), testbed.Executable(released(t, "sluice"))
			provider.Handle((*testbed.Call).Simulate)
			config := testbed.OneProvider(provider.URL, "concurrency: 4") + database(t)
			var ids []string
			runOnce := func(config string, options ...testbed.Option) *testbed.Sluice {
				sluice := testbed.Serve(t, config, append(options, dir)...)
				ids = append(ids, sluice.Client().Chat("hi").Want(http.StatusOK).Header.Get(api.HeaderJobID))
				sluice.Client().Usage(len(ids))
				return sluice
			}
			runOnce(config, old).Stop()
			runOnce(config).Stop()
			runOnce(config, old).Stop()
			sluice := runOnce(config + "usage: {retention: 24h}\n")
			client := sluice.Client()
			for i, id := range ids {
				if steps := client.Get("/v1/calls/" + id).Want(http.StatusOK).Get("steps.#").Int(); steps != int64(i%2) {
					t.Errorf("call %d has %d steps", i, steps)
				}
			}

			twoDaysOld := fmt.Sprintf(`{"v":1,"job_id":"job_old","tenant":"default","at":%q}`, time.Now().Add(-48*time.Hour).Format(time.RFC3339))
			_, err := testbed.JetStream(t, sluice.NATSURL).Publish(t.Context(), "sluice.usage", []byte(twoDaysOld))
			testbed.Check(t, "book an old job", err)
			client.Usage(len(ids) + 1)
			sluice.Stop()
			sluice.Restart()
			client.Chat("hi").Want(http.StatusOK)
			testbed.Eventually(t, "retention to delete it", func() bool { return client.Get("/v1/calls/job_old").Status == http.StatusNotFound })
			if rows := client.Usage(len(ids)+2, "tier"); len(rows) != 1 || rows[0].Group("tier") != "standard" {
				t.Errorf("the report is %+v", rows)
			}
		})
	}
}
