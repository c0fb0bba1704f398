package subjects

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// WebhookStatuses describes the named webhooks, and then any other that has a backlog. It only reads, as an edge may.
func (b *Bus) WebhookStatuses(ctx context.Context, names []string) ([]api.WebhookStatus, error) {
	if err := b.mayUseOutbox(outboxInfoSubject); err != nil {
		return nil, err
	}
	outbox := &Outbox{bus: b, stream: &store.Store{Conn: b.conn, Name: webhooksStream}}
	statuses := make([]api.WebhookStatus, len(names))
	for i, name := range names {
		statuses[i].Name = name
	}
	backlogs, err := outbox.Backlogs(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) { // no worker has made it yet
		return statuses, nil
	}
	for _, name := range slices.Sorted(maps.Keys(backlogs.Events)) {
		if !slices.Contains(names, name) {
			statuses = append(statuses, api.WebhookStatus{Name: name, Removed: true})
		}
	}
	for i := 0; i < len(statuses) && err == nil; i++ {
		err = outbox.describe(ctx, &statuses[i], backlogs)
	}
	return statuses, err
}

func (o *Outbox) describe(ctx context.Context, status *api.WebhookStatus, backlogs Backlogs) error {
	report, _, err := store.Load[WebhookReport](ctx, o.stream, reportMarks+escape(status.Name))
	status.GivenUp, status.Backlog = report.GivenUp, backlogs.Events[status.Name]
	if store.IgnoreNotFound(err) != nil || status.Backlog == 0 {
		return store.IgnoreNotFound(err)
	}
	status.FailingSince, status.Error = report.FailingSince, report.Error
	oldest, err := o.stream.Next(ctx, eventSubject(status.Name), 0)
	if err == nil {
		status.OldestSeconds = max(backlogs.Now.Sub(oldest.Time).Seconds(), 0)
	}
	return store.IgnoreNotFound(err)
}
