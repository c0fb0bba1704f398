package subjects

import (
	"context"
	"slices"
	"sync"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/config"
)

// RecorderReportSubject is where a process that is only a recorder reports. It needs a NATS permission
// that older permissions files lack. The other roles' reports need none.
const RecorderReportSubject = allEdgesSubject

// Announcer sends one process's report to the others.
//
// A worker publishes to all workers and all edges. An edge may not publish to edges, so it publishes to
// the workers, and one of them passes the report on. A recorder's report is for the edges alone.
type Announcer struct {
	// Processes has the reports that this process has heard, and its own.
	Processes *Processes

	bus   *Bus
	roles config.Roles

	mu     sync.Mutex
	report Process
	memory func() api.ProcessMemory
	prices func() api.PriceList
}

// NewAnnouncer listens for reports, and repeats the one given to Announce, until ctx ends.
// Call it before the roles start, so that every heartbeat names the process.
func (b *Bus) NewAnnouncer(ctx context.Context, processID string, roles config.Roles) (*Announcer, error) {
	b.processID = processID
	a := &Announcer{Processes: newProcesses(), bus: b, roles: roles}
	err := b.hearProcesses(ctx, roles, func(report Process) {
		isNew := a.Processes.note(report)
		if isNew {
			a.repeat() // so that a process that has just started need not wait to hear of this one
		}
	})
	if err == nil && roles.Worker {
		err = b.onReport(ctx, allWorkersSubject, workersGroup, a.passOn)
	}
	if err != nil {
		return nil, err
	}
	go func() {
		for async.Sleep(ctx, HeartbeatInterval) {
			a.repeat()
		}
	}()
	return a, nil
}

// Announce sends a new report at once.
func (a *Announcer) Announce(report Process) {
	a.mu.Lock()
	defer a.mu.Unlock()
	report.Sequence, report.Leaving = a.report.Sequence, a.report.Leaving
	report.MissingPermission, report.MissingTenantPermission = a.bus.missingPermission, a.bus.missingTenantPermission
	report.MissingForStreams = a.bus.missingChunksPermission
	a.report = report
	a.send()
}

// ReportMemory has each report say what read returns at that moment.
func (a *Announcer) ReportMemory(read func() api.ProcessMemory) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.memory = read
}

// ReportPriceList is ReportMemory for the state of the price list.
func (a *Announcer) ReportPriceList(read func() api.PriceList) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.prices = read
}

// Leave tells the others that this process has stopped.
func (a *Announcer) Leave() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.report.Leaving = true
	a.send()
}

func (a *Announcer) repeat() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.send()
}

func (a *Announcer) send() {
	if a.report.ID == "" {
		return
	}
	a.report.Sequence++
	a.report.MissingForWebhooks = a.bus.MissingWebhookPermission()
	if a.memory != nil {
		a.report.Memory = a.memory()
	}
	if a.prices != nil {
		a.report.PriceList = a.prices()
	}
	a.Processes.note(a.report)
	if a.roles.Edge || a.roles.Worker {
		a.publish(allWorkersSubject, a.report)
	}
	if a.roles.Worker || !a.roles.Edge {
		a.publish(allEdgesSubject, a.report)
	}
}

func (a *Announcer) passOn(report Process) {
	if !slices.Contains(report.Roles, "worker") {
		a.publish(allEdgesSubject, report)
	}
}

// publish leaves a subject alone once NATS has refused it, until the connection is made again.
// Otherwise both logs would get an error every second.
func (a *Announcer) publish(subject string, report Process) {
	if a.bus.conn.Refused(subject) {
		return
	}
	_ = a.bus.send(subject, "", &report, nil) // the next report makes up for a lost one
}
