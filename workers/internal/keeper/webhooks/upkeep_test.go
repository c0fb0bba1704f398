package webhooks

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/roletest"
	"github.com/sluice-llm/sluice/internal/metrics"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
)

// senderOfThree returns a sender that is not running, and the three events that wait for it on a real NATS server.
func senderOfThree(t *testing.T) (*sender, []*subjects.Event) {
	env := roletest.WithProvider(t, config.Limits{})
	env.Metrics = metrics.New(prometheus.NewRegistry(), env.Settings.Current())
	service := New(cluster.NewNode(env))
	outbox, err := service.open(t.Context())
	testbed.Check(t, "open the outbox", err)
	for _, id := range []string{"one", "two", "two", "three"} {
		testbed.Check(t, "add an event", outbox.Add(t.Context(), "app", &subjects.Event{ID: id}))
	}
	events, err := outbox.Events(t.Context(), "app", 0)
	testbed.Check(t, "read the events", err)
	return newSender(service, outbox.Outbox, config.Webhook{Name: "app"}), events
}

func wantBacklog(t *testing.T, s *sender, backlog int, givenUp int64) {
	t.Helper()
	s.reportGivenUp(t.Context(), s.stream)
	statuses, err := s.node.Bus.WebhookStatuses(t.Context(), []string{"app"})
	testbed.Check(t, "read the status", err)
	if got := statuses[0]; got.Backlog != backlog || got.GivenUp != givenUp {
		t.Errorf("got %+v, want a backlog of %d, and %d given up", got, backlog, givenUp)
	}
}

func TestAfterADayOnlyEventsThatHaveBeenTriedAreGivenUp(t *testing.T) {
	s, events := senderOfThree(t)
	for _, event := range events[:2] {
		s.retries.failed(retry{seq: event.Seq, storedAt: event.StoredAt.UnixNano()}, time.Now())
	}
	upkeepAfter := func(age time.Duration) {
		s.node.Clock.Adjust(time.Now().Add(age), time.Now())
		testbed.Check(t, "upkeep", s.upkeep(t.Context()))
	}
	upkeepAfter(retryLife - time.Hour)
	wantBacklog(t, s, 3, 0)
	upkeepAfter(retryLife + time.Hour)
	upkeepAfter(retryLife + time.Hour)
	wantBacklog(t, s, 1, 2)
	if s.retries.len() > 0 {
		t.Errorf("%d retries are still planned", s.retries.len())
	}
}

func TestARemovedWebhooksEventsAreKeptForADay(t *testing.T) {
	s, _ := senderOfThree(t)
	testbed.Check(t, "trim", s.trim(t.Context(), s.stream))
	wantBacklog(t, s, 3, 0)
	testbed.Check(t, "drop", s.dropRemoved(t.Context(), s.stream, "app", time.Now().Add(retryLife)))
	wantBacklog(t, s, 0, 3)
}
