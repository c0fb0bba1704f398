package cli

import (
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sluice-llm/sluice/internal/api"
)

// printProcesses lists the processes, and then what keeps any of them from running its file.
func (p printer) printProcesses(processes []api.Process) {
	rows := [][]string{{"PROCESS", "ROLES", "HOST", "VERSION", "CONFIG", "LOADED", "BODIES"}}
	digests := map[string]bool{}
	for _, process := range processes {
		row := []string{process.ID, strings.Join(process.Roles, ","), process.Host, process.Version, process.Config.Digest, "", bodies(process.Memory)}
		if !process.Outdated {
			row[len(row)-2] = timestamp(&process.Config.LoadedAt)
		}
		if process.Config.Digest != "" {
			digests[process.Config.Digest] = true
		}
		rows = append(rows, row)
	}
	p.table(rows)
	if len(digests) > 1 {
		p.say("The processes run %d different configurations.", len(digests))
	}
	for _, process := range processes {
		p.printProblems(process)
	}
}

func bodies(memory api.ProcessMemory) string {
	if memory.LimitBytes == 0 {
		return ""
	}
	return humanize.IBytes(uint64(memory.UsedBytes)) + " of " + humanize.IBytes(uint64(memory.LimitBytes))
}

func (p printer) printProblems(process api.Process) {
	if waiting := process.Memory.Waiting; waiting > 0 {
		p.say("%s is at memory.max_bodies, with %d waiting for room.", process.ID, waiting)
	}
	if process.Outdated {
		p.say("%s runs an older version, which cannot reload. SIGHUP would kill it.", process.ID)
	}
	if settings := process.Config.NeedsRestart; len(settings) > 0 {
		p.say("%s needs a restart for %s.", process.ID, strings.Join(settings, ", "))
	}
	if process.Config.Error != "" {
		p.say("%s refused its file at %s, and keeps its configuration:", process.ID, timestamp(&process.Config.FailedAt))
		for mistake := range strings.SplitSeq(process.Config.Error, "\n") {
			p.say("  %s", mistake)
		}
	}
}
