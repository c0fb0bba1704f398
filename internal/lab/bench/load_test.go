package main

import (
	"io"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/need"
	"github.com/sluice-llm/sluice/internal/simulator"
)

func TestEachStepIsOneCallThroughNginx(t *testing.T) {
	nginx := need.Program(t, "nginx", "nginx (apt install nginx)")
	s, provider := &stage{TB: t, ctx: t.Context()}, testbed.Simulate(t, simulator.Options{})
	proxy, _ := s.proxy(nginx, provider.URL)
	c := s.caller(proxy)
	s.drive(8, upTo(100), func(i int) error { return c.hold(kilobyteOrder(i)) })
	if stats := provider.Stats(); stats.Accepted != 100 || stats.InputTokens != 100*256 {
		t.Errorf("the provider saw %+v", stats)
	}
}

func TestRefusedCallsGiveNoRate(t *testing.T) {
	err := testbed.Run(io.Discard, func(tb testbed.TB) {
		s := &stage{TB: tb, ctx: t.Context()}
		c := s.caller(testbed.Simulate(s, simulator.Options{RPM: 1}).URL)
		s.drive(1, upTo(2), func(i int) error { return c.hold(kilobyteOrder(i)) })
	})
	if err == nil || !strings.Contains(err.Error(), "status 429") {
		t.Errorf("the load ended with %v", err)
	}
}
