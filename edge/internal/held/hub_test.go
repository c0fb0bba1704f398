package held

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/embedded"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/metrics"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/subjects"
)

// startHub returns a hub on a NATS server of its own, and an operator's connection. No worker runs.
func startHub(t *testing.T) (*Hub, *nats.Conn) {
	ctx, cfg, log := t.Context(), config.Default(), slog.New(slog.DiscardHandler)
	cfg.NATS.Listen, cfg.Jobs.Lease = "off", time.Hour
	cfg.Providers = map[string]config.Provider{"main": {API: "openai"}}
	cfg.Models = map[string][]config.Target{"m": {{Provider: "main"}}}
	server, err := embedded.Start(cfg.NATS, t.TempDir(), log)
	testbed.Check(t, "start NATS", err)
	t.Cleanup(func() { server.Close() })
	env := role.Env{Settings: config.NewLive(cfg), Log: log, Metrics: metrics.New(prometheus.NewRegistry(), cfg)}
	env.Bus, err = subjects.Connect(ctx, cfg, config.AllRoles, log, server.Option())
	testbed.Check(t, "connect", err)
	t.Cleanup(func() { env.Bus.Close() })
	env.Jobs, err = jobs.NewService(ctx, env.Settings, env.Bus, log, env.Metrics)
	testbed.Check(t, "make a service", err)
	hub, err := NewHub(env)
	testbed.Check(t, "make a hub", err)
	conn, err := nats.Connect("", server.Option())
	testbed.Check(t, "connect as an operator", err)
	t.Cleanup(conn.Close)
	return hub, conn
}

func prepare(t *testing.T, hub *Hub) *subjects.Record {
	record, err := hub.Jobs.Prepare(&jobs.Request{Tenant: "acme", Endpoint: testbed.ChatPath, Body: []byte(`{"model":"m"}`)})
	testbed.Check(t, "prepare", err)
	return record
}

// closeHub fails the test if a call is left unbooked.
func closeHub(t *testing.T, hub *Hub) {
	closing, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	hub.Close(closing)
	if left, open := len(hub.all()), hub.open.Load(); left != 0 || open != 0 {
		t.Errorf("%d calls are left, and %d count as open", left, open)
	}
}

func TestShutdownEndsCallsThatHaveNoTimerYet(t *testing.T) {
	hub, _ := startHub(t)
	defer closeHub(t, hub)
	starting, first := hub.register(hub.Settings.Current(), prepare(t, hub))
	hub.EndAll(shuttingDown)
	starting.handle(first)
	late, err := hub.Start(t.Context(), hub.Settings.Current(), prepare(t, hub))
	testbed.Check(t, "start a call after the shutdown", err)

	for name, call := range map[string]*Call{"during": starting, "after": late} {
		update, _ := call.Poll()
		if update.Ending == nil || update.Ending.Error.Code != api.ShuttingDown.Name || call.journaled != nil {
			t.Errorf("a call that started %s the shutdown was offered, or has the ending %+v", name, update.Ending)
		}
		call.Close()
	}
}

func TestACallKeepsItsConfigurationButIsReroutedByTheNewOne(t *testing.T) {
	hub, _ := startHub(t)
	defer closeHub(t, hub)
	old := hub.Settings.Current()
	call, err := hub.Start(t.Context(), hub.Settings.Current(), prepare(t, hub))
	testbed.Check(t, "start", err)
	defer call.Close()
	testbed.Eventually(t, "the job to be queued", func() bool { return call.snapshot().seq != 0 })

	next := *old
	next.Providers = map[string]config.Provider{"new": {API: "openai"}}
	next.Models = map[string][]config.Target{"m": {{Provider: "new"}}}
	testbed.Check(t, "reload", hub.Settings.Swap(&next))
	frame := blockedFrame(0, api.ProviderRemoved.Name)
	frame.Job = call.snapshot().job.ID
	testbed.Check(t, "send the frame", hub.Bus.SendFrame(hub.id, frame))
	testbed.Eventually(t, "the job to be queued again", func() bool {
		s := call.snapshot()
		return s.job.Leg == 1 && s.seq != 0
	})

	queued, err := hub.Bus.Peek(t.Context(), call.snapshot().seq)
	testbed.Check(t, "read the queue", err)
	if kept := call.snapshot().cfg == old; queued.Current().Provider != "new" || !kept {
		t.Errorf("the job is queued for %+v; it kept its configuration: %t", queued.Current(), kept)
	}
}

func TestCallsAreRefusedWhileTooManyCannotBeBooked(t *testing.T) {
	ctx := t.Context()
	hub, conn := startHub(t)
	hub.booker.limit = 3
	js, _ := jetstream.New(conn)
	usage, err := js.Stream(ctx, "SLUICE_USAGE")
	testbed.Check(t, "find the usage stream", errors.Join(err, js.DeleteStream(ctx, "SLUICE_USAGE")))

	started := 0
	callAndHangUp := func() error {
		call, err := hub.Start(ctx, hub.Settings.Current(), prepare(t, hub))
		if err == nil {
			started++
			call.Close()
		}
		return err
	}
	testbed.Eventually(t, "a refusal", func() bool { return errors.Is(callAndHangUp(), subjects.ErrUnavailable) })

	usage, err = js.CreateStream(ctx, usage.CachedInfo().Config)
	testbed.Check(t, "bring the stream back", err)
	testbed.Eventually(t, "a call to be taken", func() bool { return callAndHangUp() == nil })
	closeHub(t, hub)

	info, err := usage.Info(ctx)
	testbed.Check(t, "count the usage", err)
	booked := map[string]bool{}
	for seq := range info.State.LastSeq {
		msg, err := usage.GetMsg(ctx, seq+1)
		testbed.Check(t, "read the usage", err)
		events, err := subjects.DecodeUsage(msg.Data)
		testbed.Check(t, "decode the usage", err)
		for _, event := range events {
			booked[event.JobID] = true
		}
	}
	if len(booked) != started || hub.open.Load() != 0 {
		t.Errorf("of %d calls, %d are booked and %d count as open", started, len(booked), hub.open.Load())
	}
}

// awaitJournal waits until the journal's last entry for the call is as wanted. No rewrite is due in that time.
func awaitJournal(t *testing.T, conn *nats.Conn, what string, want func(subjects.UsageEvent) bool) {
	t.Helper()
	js, _ := jetstream.New(conn)
	testbed.AwaitJournal(t, js, what, want)
}

func TestADeadEdgesJournalHasTokensOnlyForACallThatMayHaveStarted(t *testing.T) {
	check := subjects.Frame{Kind: subjects.FrameCheck}
	throttled := subjects.Frame{Kind: subjects.FrameAgain, Progress: &subjects.Progress{}, HandedBack: true}
	for name, row := range map[string]struct {
		refused, estimated bool
		frames             []subjects.Frame
	}{
		"refused":     {refused: true},
		"queued":      {},
		"started":     {frames: []subjects.Frame{check}, estimated: true},
		"handed back": {frames: []subjects.Frame{check, throttled}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hub, conn := startHub(t)
			if js, _ := jetstream.New(conn); row.refused {
				testbed.Check(t, "remove the queue", js.DeleteStream(t.Context(), "SLUICE_QUEUE"))
			}
			record := prepare(t, hub)
			record.InputTokens = 7
			call, err := hub.Start(t.Context(), hub.Settings.Current(), record)
			testbed.Check(t, "start", err)
			awaitJournal(t, conn, "the offer to be taken back", func(e subjects.UsageEvent) bool { return e.Void })
			for _, frame := range row.frames {
				call.handle(event{kind: frameReceived, frame: &frame})
				awaitJournal(t, conn, "an entry for the frame", func(e subjects.UsageEvent) bool { return e.Estimated == (frame.Kind == check.Kind) })
			}

			hub.stop()
			hub.stopListening()
			hub.background.Wait()
			var booked []subjects.UsageEvent
			testbed.Check(t, "book the journal", hub.Bus.BookJournals(t.Context(), 0, func(_ context.Context, events ...subjects.UsageEvent) error {
				booked = append(booked, events...)
				return nil
			}))
			if row.estimated && (len(booked) != 1 || booked[0].InputTokens != 7) || !row.estimated && len(booked) != 0 {
				t.Errorf("booked %+v", booked)
			}
		})
	}
}

func TestARequestIsAdmittedUnderTheConfigurationThatItBeganWith(t *testing.T) {
	hub, _ := startHub(t)
	defer closeHub(t, hub)
	old := hub.Settings.Current()
	next := *old
	next.Priorities, next.DefaultPriority, next.Jobs.MaxBody = []config.Priority{{Name: "only", Weight: 1}}, "only", 1
	testbed.Check(t, "reload", hub.Settings.Swap(&next))

	request := &jobs.Request{Config: old, Tenant: "acme", Priority: old.DefaultPriority, Endpoint: testbed.ChatPath, Body: []byte(`{"model":"m"}`)}
	record, err := hub.Jobs.Prepare(request)
	testbed.Check(t, "prepare", err)
	call, err := hub.Start(t.Context(), old, record)
	testbed.Check(t, "start", err)
	defer call.Close()
	if call.snapshot().cfg != old {
		t.Error("the call has the newer configuration")
	}
}

func TestAQueuedCallsAnswerWaitsForAJournalEntryWithTokens(t *testing.T) {
	hub, conn := startHub(t)
	defer closeHub(t, hub)
	call, err := hub.Start(t.Context(), hub.Settings.Current(), prepare(t, hub))
	testbed.Check(t, "start", err)
	defer call.Close()
	awaitJournal(t, conn, "the offer to be taken back", func(e subjects.UsageEvent) bool { return e.Void })
	offerWritten := call.journaled

	call.handle(event{kind: frameReceived, frame: &subjects.Frame{Kind: subjects.FrameCheck}})
	if call.journaled == offerWritten {
		t.Fatal("the answer would wait only for the offer's entry, which was taken back")
	}
	<-call.journaled
	awaitJournal(t, conn, "an entry with tokens", func(e subjects.UsageEvent) bool { return e.Estimated })
}

func TestAnAnswerDoesNotWaitOutABusyJournalsPause(t *testing.T) {
	hub, conn := startHub(t)
	defer closeHub(t, hub)
	busy := newJournal(hub)
	busy.busyPause = time.Hour
	busy.add(subjects.UsageEvent{JobID: "first"})
	shared := busy.add(subjects.UsageEvent{JobID: "second"})
	hub.background.Go(busy.run)
	<-shared

	written := busy.add(subjects.UsageEvent{JobID: "answered"})
	go busy.await(written)
	awaitJournal(t, conn, "the entry of the call that has its answer", func(e subjects.UsageEvent) bool { return e.JobID == "answered" })
}
