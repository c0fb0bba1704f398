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

// Process is what a process says of itself, once every HeartbeatInterval and after a reload.
type Process struct {
	api.Process
	// Providers are those that its configuration has, and Routes is a digest of where its model names lead.
	Providers []string `json:"providers,omitempty"`
	Routes    string   `json:"routes,omitempty"`
	// Leaving is set on its last report.
	Leaving bool `json:"leaving,omitempty"`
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

// WatchProcesses listens for reports until ctx ends. The role says on which subject it may.
func (b *Bus) WatchProcesses(ctx context.Context, role config.Roles) (*Processes, error) {
	p, subject := &Processes{byID: map[string]heardProcess{}}, allWorkersSubject
	if role.Edge {
		subject = allEdgesSubject
	}
	stop, err := b.listen(subject, "", func(msg *nats.Msg) {
		var report Process
		if _, err := decode(msg.Data, &report); err == nil {
			p.note(report)
		}
	})
	if err == nil {
		context.AfterFunc(ctx, stop)
	}
	return p, err
}

func (p *Processes) note(report Process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.byID, func(_ string, old heardProcess) bool { return time.Since(old.at) > heartbeatLife })
	p.byID[report.ID] = heardProcess{report, time.Now()}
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
