package reload

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestASettingThatNeedsARestartIsNamedAndTheRestApplies(t *testing.T) {
	t.Parallel()
	config := testbed.OneProvider(echoing(t).URL, unlimited)
	sluice := testbed.Serve(t, config)
	admin := sluice.Client().Key("admin")

	reload(t, config+"admin_key: admin\njobs: {max_queued: 1}\nlog: {format: json}\n", sluice)
	sluice.WaitLog("settings=jobs.max_queued,log.format")
	wantMetric(t, admin, "sluice_config_restart_pending", 2)
	sluice.Client().Chat("hello").Want(http.StatusUnauthorized)
	admin.Pause(api.Pause{})
	for range 3 {
		admin.Submit("past the new jobs.max_queued")
	}

	sluice.Stop()
	sluice.Restart()
	sluice.WaitLog(`"msg":"ready"`)
	wantMetric(t, admin, "sluice_config_restart_pending", 0)
}

func TestSIGHUPDoesNotEndAProcessThatWaitsForNATS(t *testing.T) {
	t.Parallel()
	config := testbed.OneProvider(echoing(t).URL, unlimited)
	server := testbed.Serve(t, config, testbed.Roles("worker"))
	server.Stop()
	edge := server.Join("edge", testbed.Unready())
	edge.WaitLog("waiting for NATS")
	edge.Reconfigure(config + "admin_key: admin\n")
	edge.Signal(syscall.SIGHUP)
	edge.WaitLog("once the process has started")

	server.Restart()
	edge.WaitLog("reloaded the configuration")
	edge.Client().Chat("hello").Want(http.StatusUnauthorized)
}
