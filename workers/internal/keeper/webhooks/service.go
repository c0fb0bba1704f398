// Package webhooks is the part of the keeper that tells receivers what has happened, by Standard Webhooks.
//
// Any worker stores an event in the outbox, once for each webhook that wants it, before it marks the cause as handled.
// The keeper that runs the sweeps has a sender for each webhook, which deletes an event once it is accepted. So a death
// at any point repeats an event and loses none, and only senders ever wait for a receiver. The schedule of retries is
// in the sender's memory: the next one starts by trying every event once.
package webhooks

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
)

const (
	// maxWrites is how many events are on their way to the outbox at once.
	maxWrites = 32
	// storePatience is how long the outbox may refuse an event, as when storage is full. Booking waits meanwhile.
	storePatience = time.Minute
)

// Service is one worker's part in webhooks. Without any it uses neither NATS nor a timer.
type Service struct {
	node           *cluster.Node
	tries, givenUp *prometheus.CounterVec
	// reloaded and reconnected wake Run.
	reloaded, reconnected chan struct{}

	opening sync.Mutex
	outbox  *openOutbox

	mu sync.Mutex
	// unreported counts, by webhook, the events that were given up and that status does not show yet.
	unreported map[string]int
}

type openOutbox struct {
	*subjects.Outbox
	announced subjects.OutcomeMark
}

// New returns a Service, and registers its metrics.
func New(node *cluster.Node) *Service {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(node.Metrics.Registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	s := &Service{
		node:     node,
		tries:    counter("sluice_webhook_tries_total", "Events sent to webhooks.", "webhook", "result"),
		givenUp:  counter("sluice_webhook_given_up_total", "Events that a webhook will never get.", "webhook"),
		reloaded: make(chan struct{}, 1), reconnected: make(chan struct{}, 1), unreported: map[string]int{},
	}
	s.startSeries()
	node.Settings.OnChange(node.Accepting, func() {
		s.startSeries()
		async.Notify(s.reloaded)
	})
	node.Bus.OnReconnect(func() { async.Notify(s.reconnected) })
	return s
}

// startSeries lets the first increase of a counter show in a rate.
func (s *Service) startSeries() {
	for _, webhook := range s.node.Config().Webhooks {
		s.tries.WithLabelValues(webhook.Name, acceptedLabel)
		s.tries.WithLabelValues(webhook.Name, failedLabel)
		s.givenUp.WithLabelValues(webhook.Name)
	}
}

func (s *Service) open(ctx context.Context) (*openOutbox, error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.outbox != nil {
		return s.outbox, nil
	}
	outbox, err := s.node.Bus.OpenOutbox(ctx)
	if err != nil {
		return nil, err
	}
	mark, err := outbox.OutcomeMark(ctx)
	if err != nil {
		return nil, err
	}
	s.outbox = &openOutbox{outbox, mark}
	return s.outbox, nil
}

// reopen has the next use look for the stream again, in case someone has deleted it.
func (s *Service) reopen() {
	s.opening.Lock()
	defer s.opening.Unlock()
	s.outbox = nil
}

// announcement is an event on its way to the outbox.
type announcement struct {
	subjects.Event
	// tenant is empty if the event concerns all.
	tenant string
	// outcome is set for a job's end.
	outcome *subjects.Outcome
}

// announce stores each event for the webhooks that want it. After an error it must be called again, which is safe.
func (s *Service) announce(ctx context.Context, events ...announcement) error {
	if len(events) == 0 {
		return nil
	}
	outbox, closed := s.open(ctx)
	var writes errgroup.Group
	writes.SetLimit(maxWrites)
	writing, stop := context.WithCancel(ctx)
	defer stop()
	for _, webhook := range s.node.Config().Webhooks {
		for _, event := range events {
			if !webhook.Wants(event.Type, event.tenant) || closed == nil && event.outcome != nil && outbox.announced.Covers(event.outcome) {
				continue
			}
			writes.Go(func() error {
				err := closed
				if err == nil {
					err = outbox.Add(writing, webhook.Name, &event.Event)
				}
				if err != nil && writing.Err() == nil && isHopeless(err, event.At) {
					s.node.Warn("store a webhook's event", err)
					s.giveUp(webhook.Name, 1)
					return nil
				} else if err != nil {
					stop() // or each of the others would sit out the same outage
				}
				return err
			})
		}
	}
	if err := writes.Wait(); err != nil {
		s.reopen()
		return err
	}
	if closed == nil {
		s.reportGivenUp(ctx, outbox.Outbox)
	}
	return nil
}

// isHopeless reports whether to stop trying to store an event. A refusal that lasts must not stop booking, nor the
// removal of ended jobs, which waits for booking and is what frees storage.
func isHopeless(err error, happened time.Time) bool {
	mayPass := errors.Is(err, subjects.ErrUnavailable) || time.Since(happened) < storePatience
	return !mayPass || errors.Is(err, subjects.ErrNotPermitted)
}

func (s *Service) giveUp(webhook string, count int) {
	if count == 0 {
		return
	}
	s.givenUp.WithLabelValues(webhook).Add(float64(count))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unreported[webhook] += count
}

func (s *Service) reportGivenUp(ctx context.Context, outbox *subjects.Outbox) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for webhook, count := range s.unreported {
		err := outbox.UpdateReport(ctx, webhook, func(report *subjects.WebhookReport) { report.GivenUp += int64(count) })
		if err != nil {
			return // a later call reports them
		}
		delete(s.unreported, webhook)
	}
}
