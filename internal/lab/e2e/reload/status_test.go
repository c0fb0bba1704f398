package reload

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
	"github.com/sluice-llm/sluice/internal/lab/testbed/need"
)

// awaitEntry waits until the edge's status has an entry for the process that satisfies the condition.
func awaitEntry(t *testing.T, edge, process *testbed.Sluice, holds func(api.ProcessConfig) bool) (config api.ProcessConfig) {
	t.Helper()
	testbed.Eventually(t, "the entry of "+process.String(), func() bool {
		return slices.ContainsFunc(edge.Client().Status().Processes, func(entry api.Process) bool {
			config = entry.Config
			return "http://"+entry.Listen == process.URL && holds(config)
		})
	})
	return config
}

func hasDigest(config api.ProcessConfig) bool { return config.Digest != "" }

func TestStatusShowsWhichConfigurationEachProcessRuns(t *testing.T) {
	t.Parallel()
	config := testbed.OneProvider(echoing(t).URL, unlimited)
	edge := testbed.Serve(t, config, testbed.Roles("edge"))
	if notes := edge.Client().Status().Notes; len(notes) != 2 {
		t.Errorf("with no worker and no recorder the notes are %q", notes)
	}
	worker, recorder, secondEdge := edge.Join("worker"), edge.Join("recorder"), edge.Join("edge")
	first := awaitEntry(t, edge, edge, hasDigest).Digest
	for _, process := range []*testbed.Sluice{worker, recorder, secondEdge} {
		awaitEntry(t, edge, process, func(c api.ProcessConfig) bool { return c.Digest == first })
	}
	if status := edge.Client().Status(); len(status.Processes) != 4 || status.Notes != nil {
		t.Errorf("status lists %+v, with the notes %q", status.Processes, status.Notes)
	}

	reload(t, config+"jobs: {retention: 1h, lease: 5s}\n", worker)
	changed := awaitEntry(t, edge, worker, func(c api.ProcessConfig) bool { return c.Digest != first })
	if !slices.Equal(changed.NeedsRestart, []string{"jobs.lease"}) {
		t.Errorf("the worker needs a restart for %q", changed.NeedsRestart)
	}
	mistake := breakFile(t, secondEdge)
	hangUp(t, secondEdge, "failed")
	awaitEntry(t, edge, secondEdge, func(c api.ProcessConfig) bool { return c.Digest == first && strings.Contains(c.Error, mistake) })

	command := exec.CommandContext(t.Context(), testbed.Binary(t), "status")
	command.Env = append(testbed.Environ(), "SLUICE_URL="+edge.URL)
	printed, err := command.CombinedOutput()
	testbed.Check(t, string(printed), err)
	for _, want := range []string{first, changed.Digest, "needs a restart for jobs.lease", mistake} {
		if !strings.Contains(string(printed), want) {
			t.Errorf("sluice status does not show %q:\n%s", want, printed)
		}
	}

	reload(t, config, secondEdge)
	awaitEntry(t, edge, secondEdge, func(c api.ProcessConfig) bool { return c.Error == "" && c.FailedAt.IsZero() })
	secondEdge.Stop()
	recorder.Kill()
	testbed.Eventually(t, "two processes to leave the list", func() bool { return len(edge.Client().Status().Processes) == 2 })
}

func TestStatusNamesAWorkerOfTheRelease(t *testing.T) {
	t.Parallel()
	dir := os.Getenv("SLUICE_RELEASE")
	if dir == "" {
		need.Missing(t, "the release", "it with `make release` and name its folder in SLUICE_RELEASE, as `make test` does")
	}
	release, err := filepath.Abs(filepath.Join(dir, "sluice"))
	testbed.Check(t, "find the release", err)
	sluice := testbed.Serve(t, testbed.OneProvider(echoing(t).URL, unlimited))
	sluice.Join("worker", testbed.Executable(release))
	var status api.Status
	testbed.Eventually(t, "two workers", func() bool {
		status = sluice.Client().Status()
		return status.Workers == 2
	})
	if listed := status.Processes; len(listed) != 2 || listed[0].Outdated == listed[1].Outdated {
		t.Errorf("status lists %+v, want one current process and one outdated", listed)
	}
}

func TestRolesReloadAndStatusNamesWhatItLacksUnderTheReleasedPermissions(t *testing.T) {
	t.Parallel()
	const added = "sluice.edge.all"
	permissions, err := os.ReadFile("../../../../docs/nats-permissions.conf")
	testbed.Check(t, "read the permissions", err)
	servers := natscluster.New(t, natscluster.Options{Nodes: 1, Config: strings.Replace(string(permissions), `"`+added+`"`, "", 1) + `
authorization {users: [
  {user: edge, password: secret, permissions: $SLUICE_EDGE}
  {user: worker, password: secret, permissions: $SLUICE_WORKER}
  {user: recorder, password: secret, permissions: $SLUICE_RECORDER}
  {user: backup, password: secret, permissions: $SLUICE_BACKUP}
]}`})
	servers.Start()
	providers := testbed.OneProvider(echoing(t).URL, unlimited)
	configOf := func(role string) string {
		return providers + fmt.Sprintf("nats: {url: %q, user: %s, password: secret}\n", servers.URL(), role)
	}
	roles := []string{"edge", "edge", "worker", "recorder"}
	var processes []*testbed.Sluice
	for _, role := range roles {
		processes = append(processes, testbed.Serve(t, configOf(role), testbed.Roles(role)))
	}
	edge, recorder := processes[0], processes[3]
	first := awaitEntry(t, edge, edge, hasDigest).Digest

	for i, role := range roles {
		reload(t, configOf(role)+"retry: {max_attempts: 2}\n", processes[i])
	}
	for _, process := range processes[:3] {
		awaitEntry(t, edge, process, func(c api.ProcessConfig) bool { return c.Digest != first })
	}
	if notes := edge.Client().Status().Notes; len(notes) != 1 || !strings.Contains(notes[0], added) {
		t.Errorf("the notes are %q, want one that names %s", notes, added)
	}
	edge.Client().Submit("hello")
	testbed.Eventually(t, "the job to be booked", func() bool { return recorder.Client().Metrics().Sum("sluice_recorder_events_total") == 1 })
	log := servers.Nodes[0].Logs()
	if strings.Count(log, "Violation") != 1 || !strings.Contains(log, added) {
		t.Errorf("NATS should have refused the recorder's first report, and nothing else:\n%s", log)
	}
}
