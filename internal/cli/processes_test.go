package cli

import (
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
)

func TestStatusSaysWhatKeepsAProcessFromRunningItsFile(t *testing.T) {
	var out strings.Builder
	printer{out: &out}.printStatus(api.Status{
		Processes: []api.Process{
			{ID: "first", Roles: []string{"edge", "worker"}, Host: "pod", Version: "2", Config: api.ProcessConfig{Digest: "aaa", NeedsRestart: []string{"listen", "jobs.lease"}}},
			{ID: "second", Roles: []string{"worker"}, Config: api.ProcessConfig{Digest: "bbb", Error: "f:1: one\nf:2: \x1b[2J"}},
			{ID: "third", Roles: []string{"worker"}, Outdated: true},
		},
		Notes: []string{"No recorder reports."},
	})
	wantText(t, out.String(), "first edge,worker pod 2 aaa", "third worker - - - -", "run 2 different configurations",
		"first needs a restart for listen, jobs.lease.", "second refused its file", `f:1: one f:2: \x1b[2J`,
		"third runs an older version", "No recorder reports.")
}
