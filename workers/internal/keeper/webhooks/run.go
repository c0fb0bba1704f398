package webhooks

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	upkeepGap = time.Second
	// markGap is about how many seconds of events are sent twice after a restore.
	markGap = 2 * time.Second
	// storagePart is the part of storage that the outbox may take, so that a receiver which is down stops no job.
	storagePart = 0.1
)

// Run sends events until ctx ends. One worker at a time should run it: a second only repeats events.
func (s *Service) Run(ctx context.Context) {
	for ctx.Err() == nil {
		webhooks := s.node.Config().Webhooks
		sending, stop := context.WithCancel(ctx)
		var running sync.WaitGroup
		if len(webhooks) > 0 {
			running.Go(func() { s.serve(sending, webhooks) })
		}
		s.awaitChange(ctx, webhooks)
		stop()
		running.Wait()
	}
}

// awaitChange returns when the senders must start over. After a reconnect NATS may have lost power, and then uses
// sequences again that they have passed.
func (s *Service) awaitChange(ctx context.Context, webhooks []config.Webhook) {
	for reflect.DeepEqual(webhooks, s.node.Config().Webhooks) {
		select {
		case <-s.reloaded:
		case <-s.reconnected:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) serve(ctx context.Context, webhooks []config.Webhook) {
	outbox, err := s.open(ctx)
	for err != nil {
		s.node.Warn("open the webhooks' stream", err)
		if errors.Is(err, subjects.ErrNotPermitted) || !async.Sleep(ctx, upkeepGap) {
			return
		}
		outbox, err = s.open(ctx)
	}
	var duties sync.WaitGroup
	every := func(gap time.Duration, step string, do func(context.Context, *subjects.Outbox) error) {
		duties.Go(func() {
			for async.Tick(ctx, gap) {
				err := do(ctx, outbox.Outbox)
				if ctx.Err() == nil {
					s.node.Warn(step, err)
				}
			}
		})
	}
	for _, webhook := range webhooks {
		duties.Go(func() { newSender(s, outbox.Outbox, webhook).run(ctx) })
	}
	every(upkeepGap, "trim the webhooks' backlogs", s.trim)
	if s.node.Config().Announces(config.JobEnded) {
		every(markGap, "mark the jobs that webhooks know of", func(ctx context.Context, outbox *subjects.Outbox) error { return outbox.AdvanceOutcomeMark(ctx) })
	}
	if s.node.Config().Announces(config.ProviderDown, config.ProviderUp) {
		every(outageCheck, "announce outages", (&outageWatch{Service: s}).check)
	}
	if s.node.Config().Announces(config.BudgetWarning, config.BudgetExceeded) {
		budgets := &budgetWatch{Service: s}
		stop, err := s.node.Bus.OnBudgetRefusal(budgets.noteRefusal)
		s.node.Warn("listen for budgets' refusals", err)
		if err == nil {
			defer stop()
		}
		every(upkeepGap, "announce budgets", budgets.check)
	}
	duties.Wait()
}

// trim gives up the oldest events of backlogs that are too long, and the backlogs of webhooks that were removed.
func (s *Service) trim(ctx context.Context, outbox *subjects.Outbox) error {
	defer s.reportGivenUp(ctx, outbox)
	backlogs, err := outbox.Backlogs(ctx)
	if err != nil {
		return err
	}
	webhooks := s.node.Config().Webhooks
	for name, keep := range limits(webhooks, backlogs, s.node.Bus.Storage().SizeBytes) {
		count, err := outbox.KeepNewest(ctx, name, keep)
		s.dropped(name, count, "its backlog is full")
		if err != nil {
			return err
		}
	}
	for name := range backlogs.Events {
		if !slices.ContainsFunc(webhooks, func(w config.Webhook) bool { return w.Name == name }) {
			err = errors.Join(err, s.dropRemoved(ctx, outbox, name, backlogs.Now))
		}
	}
	return err
}

// limits says how many events to keep of each backlog that is too long. storage is zero if its size is not known.
func limits(webhooks []config.Webhook, backlogs subjects.Backlogs, storage int64) map[string]int {
	keep := map[string]int{}
	for _, webhook := range webhooks {
		if backlogs.Events[webhook.Name] > webhook.MaxBacklog {
			keep[webhook.Name] = webhook.MaxBacklog
		}
	}
	if len(keep) > 0 || storage == 0 || float64(backlogs.Bytes) <= storagePart*float64(storage) {
		return keep
	}
	longest := ""
	for name, count := range backlogs.Events {
		if count > backlogs.Events[longest] {
			longest = name
		}
	}
	if longest != "" {
		keep[longest] = backlogs.Events[longest] * 9 / 10
	}
	return keep
}

// dropRemoved waits as long as retries would have, since this worker's file may be the old one, or wrong.
func (s *Service) dropRemoved(ctx context.Context, outbox *subjects.Outbox, webhook string, now time.Time) error {
	newest, err := outbox.Newest(ctx, webhook)
	if err != nil || now.Sub(newest.StoredAt) < retryLife {
		return err
	}
	count, err := outbox.DropThrough(ctx, webhook, newest.Seq)
	s.dropped(webhook, count, "it is no longer configured")
	return err
}

func (s *Service) dropped(webhook string, count int, why string) {
	if count > 0 {
		s.giveUp(webhook, count)
		s.node.Log.Warn("gave up a webhook's events", "webhook", webhook, "events", count, "why", why)
	}
}
