package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const (
	// headStart is the backlog's time alone, in which no lack of CPU keeps it from using its quota.
	headStart = 2 * time.Second
	// settleInterval is the pause between two looks at whether the books are closed.
	settleInterval = 500 * time.Millisecond
)

// runSeed makes one history on a new cluster and judges it. An error means that it could not.
func runSeed(ctx context.Context, o options, seed uint64) (verdict history.Verdict, err error) {
	err = testbed.Run(io.Discard, func(t testbed.TB) {
		clock := clock(time.Now())
		h := &history.History{Rules: rules}
		h.Rules.Attacks = o.attacks
		if o.pool {
			h.Rules.Pool = &poolRules
		}
		if o.budget {
			h.Rules.Budget = budgetRules(o.duration)
		}
		if o.tier {
			h.Rules.Tier = &tierRules
		}
		provider := startProvider(t, clock, seed)
		var hook *receiver
		if o.webhooks {
			hook = startReceiver(t)
		}
		r := startRig(t, clock, provider.url, h.Rules, hook)
		defer func() {
			if o.out != "" && (t.Failed() || len(verdict.Findings) > 0 || o.keepAll) {
				save(r, filepath.Join(o.out, fmt.Sprint("seed-", seed)), h, verdict)
			}
		}()
		r.waitReady()
		verdict = record(ctx, r, provider, h, o, seed)
		testbed.Check(t, "run", ctx.Err())
		r.waitReady()
	})
	return verdict, err
}

func record(ctx context.Context, r *rig, provider *provider, h *history.History, o options, seed uint64) history.Verdict {
	inTime, cancel := context.WithTimeout(ctx, o.length()+o.patience)
	defer cancel()
	l := newLoad(inTime, r)
	testbed.Check(r.t, "queue the backlog", l.queueBacklog(o.duration))

	feeding, stopFeeds := context.WithCancel(ctx)
	defer stopFeeds()
	for _, team := range append(slices.Concat(steadyTeams, rivalTeams), floodTeam, budgetedTeam, team{tenant: hostileTenant}) {
		go l.readFeed(feeding, team.tenant)
	}
	async.Sleep(ctx, headStart)
	h.Start = r.clock.now()
	h.End = h.Start + o.duration
	var clients sync.WaitGroup
	clients.Go(func() { l.steady(seed, o.jobs, o.duration) })
	clients.Go(func() {
		l.flood(h.End)
		l.endLingering()
	})
	if o.pool {
		provider.planOutage(h.Start + outageAfter)
		clients.Go(func() { l.usePool(seed, o.duration) })
	}
	if o.budget {
		clients.Go(func() { l.spendBudget(seed, o.duration) })
	}
	if o.tier {
		clients.Go(func() { l.useTier(seed, o.duration) })
	}
	faultsOver := make(chan struct{})
	if len(o.attacks) > 0 {
		clients.Go(func() { l.besiege(o.attacks, faultsOver) })
	}
	if !o.calm {
		clients.Go(func() { r.receiver.playOutage(ctx) })
		h.Faults = r.playAll(ctx, h.Start, schedule(seed, o.duration))
	}
	if len(o.attacks) > 0 {
		// A process that starts during an election can take longer than the recovery to get ready.
		r.waitReady()
		h.Ready = r.clock.now()
	}
	async.Sleep(ctx, h.End-r.clock.now())
	close(faultsOver)
	clients.Wait()
	h.Jobs = l.jobs

	// What is written after a job's end is given time to arrive: the feed, the events, the ledger, the queue's removals.
	settling, cancel := context.WithTimeout(ctx, o.patience)
	defer cancel()
	audit := newAuditor(r)
	for {
		h.LeftInQueue = retry(r.t, "the queue", audit.queued)
		h.Webhooks = r.receiver.history() // first, so that each event's outcome is among those that are read
		if o.tier {
			h.TierBooks = tierBooks(l.visitor(settling))
		}
		h.Outcomes, h.Calls = audit.outcomes(h.Outcomes), provider.history()
		h.Ledger, h.Reported, h.Feed = retry(r.t, "the ledger", audit.ledger), reported(l.visitor(settling)), l.feedSoFar()
		verdict := history.Check(h)
		deadline, _ := settling.Deadline()
		if verdict.Count(history.WrongLedger, history.FeedGap, history.MissedEvent, history.Unbounded) == 0 || time.Until(deadline) < 5*time.Second || !async.Sleep(ctx, settleInterval) {
			return verdict
		}
	}
}

func save(r *rig, dir string, h *history.History, verdict history.Verdict) {
	testbed.Check(r.t, "make a folder", os.MkdirAll(dir, 0o700))
	r.saveLogs(dir)
	saved, err := json.Marshal(struct {
		// Origin is the time from which those of the history count.
		Origin   time.Time
		Findings []history.Finding
		*history.History
	}{time.Time(r.clock), verdict.Findings, h})
	testbed.Check(r.t, "encode the history", err)
	testbed.Check(r.t, "save the history", os.WriteFile(filepath.Join(dir, "history.json"), saved, 0o600))
}
