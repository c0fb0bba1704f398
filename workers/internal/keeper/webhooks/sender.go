package webhooks

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// maxTries is how many requests one receiver has open.
	maxTries = 32
	// After maxTries failures in a row, tries start no closer together than failingGap.
	failingGap = 10 * time.Millisecond
	// retryCheck is how often a sender with a backlog looks for what is due.
	retryCheck = 250 * time.Millisecond
	// stopGrace is how long open requests may go on after a sender has been stopped. One that is cut off is repeated.
	stopGrace = time.Second

	acceptedLabel, failedLabel = "accepted", "failed"
)

// sender works off one webhook's events. Each gets its first try as soon as there is room, whatever has failed before,
// so events that the receiver refuses hold up no others. Only run's goroutine uses the fields that change.
type sender struct {
	*Service
	stream   *subjects.Outbox
	name     string
	receiver *receiver

	// fresh are the events that have been read and not tried. cursor is the last that was read, and oldest the
	// first that was still stored at the last upkeep.
	fresh          []*subjects.Event
	cursor, oldest uint64
	mayBeMore      bool
	retries        schedule
	// freshTurn alternates, so that neither new events nor retries starve the others.
	freshTurn bool
	busy      int
	results   chan result
	notBefore time.Time

	// failures counts those in a row. trouble is the last one's reason, and reported the one that status has, if known.
	failures int
	trouble  string
	reported *string
	warnings rate.Sometimes
}

// result is how a try went. If failure and err are nil the event is gone, and accepted says whether this try did that.
type result struct {
	retry
	accepted bool
	failure  *failure
	// err is from NATS.
	err error
}

func newSender(s *Service, outbox *subjects.Outbox, webhook config.Webhook) *sender {
	return &sender{
		Service: s, stream: outbox, name: webhook.Name, receiver: newReceiver(webhook), mayBeMore: true,
		retries: schedule{random: rand.New(rand.NewPCG(rand.Uint64(), 0))}, results: make(chan result, maxTries),
		warnings: rate.Sometimes{Interval: time.Minute},
	}
}

func (s *sender) run(ctx context.Context) {
	defer s.receiver.client.CloseIdleConnections()
	stored := make(chan struct{}, 1)
	// Without notifications, upkeep finds the events a moment later.
	if stop, err := s.stream.OnEvent(s.name, func() { async.Notify(stored) }); err == nil {
		defer stop()
	}
	trying, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	upkeep := time.NewTicker(upkeepGap)
	defer upkeep.Stop()
	for ctx.Err() == nil {
		s.startTries(ctx, trying)
		select {
		case done := <-s.results:
			s.settle(done)
		case <-stored:
			s.mayBeMore = true
		case <-s.wakeUp():
		case <-upkeep.C:
			s.node.Warn("look after a webhook's backlog", s.upkeep(ctx))
		case <-ctx.Done():
		}
	}
	defer time.AfterFunc(stopGrace, abort).Stop()
	for range s.busy {
		<-s.results
	}
}

func (s *sender) wakeUp() <-chan time.Time {
	if wait := time.Until(s.notBefore); wait > 0 {
		return time.After(wait)
	} else if s.retries.len()+len(s.fresh) > 0 {
		return time.After(retryCheck)
	}
	return nil
}

func (s *sender) startTries(ctx, trying context.Context) {
	for s.busy < maxTries && !time.Now().Before(s.notBefore) {
		s.read(ctx)
		next, event, found := s.next()
		if !found {
			return
		}
		if s.failures >= maxTries {
			s.notBefore = time.Now().Add(failingGap)
		}
		s.busy++
		go func() { s.results <- s.try(trying, next, event) }()
	}
}

func (s *sender) read(ctx context.Context) {
	if len(s.fresh) > 0 || !s.mayBeMore {
		return
	}
	var err error
	s.fresh, err = s.stream.Events(ctx, s.name, s.cursor)
	s.node.Warn("read a webhook's events", err)
	s.mayBeMore = len(s.fresh) > 0
	if s.mayBeMore {
		s.cursor = s.fresh[len(s.fresh)-1].Seq
	}
}

// next picks what to try. The event is nil for a retry, which must be read again.
func (s *sender) next() (next retry, event *subjects.Event, found bool) {
	s.freshTurn = !s.freshTurn
	if !s.freshTurn || len(s.fresh) == 0 {
		next, found = s.retries.take(time.Now())
	}
	if found || len(s.fresh) == 0 {
		return next, nil, found
	}
	event, s.fresh = s.fresh[0], s.fresh[1:]
	return retry{seq: event.Seq, storedAt: event.StoredAt.UnixNano()}, event, true
}

func (s *sender) try(ctx context.Context, r retry, event *subjects.Event) result {
	var err error
	if event == nil {
		event, err = s.stream.Event(ctx, r.seq, time.Unix(0, r.storedAt))
	}
	var body []byte
	if err == nil {
		body, err = s.body(ctx, event)
	}
	if errors.Is(err, subjects.ErrNotFound) { // it was given up, or another sender has delivered it
		return result{retry: r}
	} else if err != nil {
		return result{retry: r, err: err}
	}
	if failed := s.receiver.post(ctx, event.ID, body); failed != nil {
		s.tries.WithLabelValues(s.name, failedLabel).Inc()
		return result{retry: r, failure: failed}
	}
	s.tries.WithLabelValues(s.name, acceptedLabel).Inc()
	return result{retry: r, accepted: true, err: s.stream.Remove(ctx, event)}
}

func (s *sender) settle(done result) {
	s.busy--
	now := time.Now()
	if done.accepted {
		s.retries.succeeded()
		s.failures, s.trouble = 0, ""
	}
	if done.err != nil {
		s.node.Warn("read or remove a webhook's event", done.err)
		s.retries.delay(done.retry, backoff[0], now)
	}
	if done.failure == nil {
		return
	}
	s.retries.failed(done.retry, now)
	s.failures++
	s.trouble = done.failure.why
	if until := now.Add(done.failure.pause); until.After(s.notBefore) {
		s.notBefore = until
	}
	s.warnings.Do(func() {
		s.node.Log.Warn("a webhook did not accept an event, which will be sent again", "webhook", s.name, "why", s.trouble)
	})
}
