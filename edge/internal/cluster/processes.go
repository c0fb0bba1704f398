package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	noWorkerNote   = "No worker of this version reports. Edges hear of each other through the workers, so other edges may be missing."
	noRecorderNote = "No recorder reports. Either none runs, or it is of an older version, or its NATS user may not publish to " +
		subjects.RecorderReportSubject + "."
	missingPermissionNote = "%s may not publish to %s, so it does not tie stored responses to their tenant and account. " +
		"Give its NATS user the permissions of this version, and restart it."
	streamsPermissionNote = "%s may not publish to %s, so it cannot read kept streams back, and leaves ended ones uncompressed. " +
		"Give its NATS user the permissions of this version, and restart it."
)

// listProcesses returns the processes that report, and the workers of the first release, which send only
// heartbeats. The notes say which others may be missing.
func listProcesses(reports []subjects.Process, heartbeats []subjects.Heartbeat) (processes []api.Process, notes []string) {
	reporting := map[string]bool{}
	for _, report := range reports {
		processes = append(processes, report.Process)
		for _, role := range report.Roles {
			reporting[role] = true
		}
		if report.MissingForStreams != "" {
			notes = append(notes, fmt.Sprintf(streamsPermissionNote, report.ID, report.MissingForStreams))
		}
	}
	for _, heartbeat := range heartbeats {
		if heartbeat.Process == "" {
			processes = append(processes, api.Process{ID: heartbeat.Worker, Roles: []string{"worker"}, Outdated: true})
		}
	}
	slices.SortFunc(processes, func(a, b api.Process) int { return strings.Compare(a.ID, b.ID) })
	for _, process := range processes {
		if process.MissingPermission != "" {
			notes = append(notes, fmt.Sprintf(missingPermissionNote, process.ID, process.MissingPermission))
		}
	}
	if !reporting["worker"] {
		notes = append(notes, noWorkerNote)
	}
	if !reporting["recorder"] {
		notes = append(notes, noRecorderNote)
	}
	return processes, notes
}

// upgradeNotes names the workers that are too old for the configuration.
func upgradeNotes(cfg *config.Config, processes []api.Process) (notes []string) {
	for _, process := range processes {
		if process.Outdated && len(cfg.Pools) > 0 {
			notes = append(notes, process.ID+" must be upgraded: a worker of the first release cannot serve a pool.")
		}
		if process.Outdated && cfg.UsesTier(config.BatchTier) {
			notes = append(notes, process.ID+" must be upgraded: beside a worker of the first release, jobs skip the batch tier.")
		}
	}
	return notes
}
