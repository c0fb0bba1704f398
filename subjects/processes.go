package subjects

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
)

// Process is a process's report on itself. It is sent every HeartbeatInterval, and at each reload.
type Process struct {
	api.Process
	// Providers names the providers in its configuration. Routes is a digest of its models' targets.
	Providers []string `json:"providers,omitempty"`
	Routes    string   `json:"routes,omitempty"`
	// MissingForWebhooks is a subject that webhooks need, and that NATS does not let it publish to.
	MissingForWebhooks string `json:"missing_for_webhooks,omitempty"`
	// MissingForStreams is the same for reading kept streams back.
	MissingForStreams string `json:"missing_for_streams,omitempty"`
	// Leaving is set once it has stopped.
	Leaving bool `json:"leaving,omitempty"`
	// Sequence rises with each report, since one that a worker passes on can arrive late.
	Sequence uint64 `json:"sequence,omitempty"`
}

// Processes holds the latest report of every live process, this one included.
type Processes struct {
	mu   sync.Mutex
	byID map[string]heardProcess
}

type heardProcess struct {
	Process
	at time.Time
}

func newProcesses() *Processes { return &Processes{byID: map[string]heardProcess{}} }

// hearProcesses passes on reports until ctx ends. The roles decide which subjects NATS lets it read.
func (b *Bus) hearProcesses(ctx context.Context, roles config.Roles, hear func(Process)) error {
	var err error
	if roles.Worker {
		err = b.onReport(ctx, allWorkersSubject, "", hear)
	}
	if roles.Edge && err == nil {
		err = b.onReport(ctx, allEdgesSubject, "", hear)
	}
	return err
}

func (b *Bus) onReport(ctx context.Context, subject, group string, hear func(Process)) error {
	stop, err := b.listen(subject, group, func(msg *nats.Msg) {
		var report Process
		if _, err := decode(msg.Data, &report); err == nil && report.ID != "" {
			hear(report)
		}
	})
	if err == nil {
		context.AfterFunc(ctx, stop)
	}
	return err
}

// note stores a report, unless a later one is stored already. It says whether the process is new to it.
func (p *Processes) note(report Process) (isNew bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.byID, func(_ string, old heardProcess) bool { return time.Since(old.at) > heartbeatLife })
	old, known := p.byID[report.ID]
	if report.Sequence >= old.Sequence {
		p.byID[report.ID] = heardProcess{report, time.Now()}
	}
	return !known
}

// Live returns the reports of the processes that are running.
func (p *Processes) Live() []Process {
	p.mu.Lock()
	defer p.mu.Unlock()
	var live []Process
	for _, id := range slices.Sorted(maps.Keys(p.byID)) {
		if heard := p.byID[id]; !heard.Leaving && time.Since(heard.at) <= heartbeatLife {
			live = append(live, heard.Process)
		}
	}
	return live
}
