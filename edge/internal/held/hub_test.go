package held

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/embedded"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/metrics"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/subjects"
)

func TestCallsAreRefusedWhileTooManyCannotBeBooked(t *testing.T) {
	ctx, cfg, log := t.Context(), config.Default(), slog.New(slog.DiscardHandler)
	cfg.NATS.Listen = "off"
	cfg.Providers = map[string]config.Provider{"main": {API: "openai"}}
	cfg.Models = map[string][]config.Target{"m": {{Provider: "main"}}}
	server, err := embedded.Start(cfg.NATS, t.TempDir(), log)
	testbed.Check(t, "start NATS", err)
	defer server.Close()
	env := role.Env{Settings: config.NewLive(cfg), Log: log, Metrics: metrics.New(prometheus.NewRegistry(), cfg)}
	env.Bus, err = subjects.Connect(ctx, cfg, config.AllRoles, log, server.Option())
	testbed.Check(t, "connect", err)
	defer env.Bus.Close()
	env.Jobs, err = jobs.NewService(ctx, config.NewLive(cfg), env.Bus, log, env.Metrics)
	testbed.Check(t, "make a service", err)
	hub, err := NewHub(env)
	testbed.Check(t, "make a hub", err)
	hub.booker.limit = 3

	conn, err := nats.Connect("", server.Option())
	testbed.Check(t, "connect as an operator", err)
	defer conn.Close()
	js, _ := jetstream.New(conn)
	usage, err := js.Stream(ctx, "SLUICE_USAGE")
	testbed.Check(t, "find the usage stream", errors.Join(err, js.DeleteStream(ctx, "SLUICE_USAGE")))

	started := 0
	callAndHangUp := func() error {
		record, err := env.Jobs.Prepare(&jobs.Request{Tenant: "acme", Endpoint: testbed.ChatPath, Body: []byte(`{"model":"m"}`)})
		testbed.Check(t, "prepare", err)
		call, err := hub.Start(ctx, &record.Job)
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
	closing, cancel := context.WithTimeout(ctx, testbed.Patience)
	defer cancel()
	hub.Close(closing)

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
