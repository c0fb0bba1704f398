package pool

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
)

func fleet() (*config.Config, []config.Member) {
	cfg := config.Default()
	for name, rpm := range map[string]float64{"a": 100, "b": 200, "c": 700, "spare": 0} {
		cfg.Providers[name] = config.Provider{Limits: config.Limits{RPM: rpm}}
	}
	return cfg, []config.Member{{Provider: "spare", OverflowAfter: new(time.Second)}, {Provider: "a"}, {Provider: "b"}, {Provider: "c"}}
}

func TestHomesFollowCapacityAndOverflowComesLast(t *testing.T) {
	const conversations = 20_000
	cfg, members := fleet()
	homes, rng := map[string]float64{}, rand.New(rand.NewPCG(1, 2))
	for range conversations {
		ranked := Ranked(cfg, members, "m", rng.Uint64())
		if ranked[3].Provider != "spare" {
			t.Fatalf("the order is %v", ranked)
		}
		homes[ranked[0].Provider]++
	}
	for name, want := range map[string]float64{"a": 0.1, "b": 0.2, "c": 0.7} {
		if got := homes[name] / conversations; math.Abs(got-want) > 0.015 {
			t.Errorf("%s is home to %.3f of the conversations, want %.1f", name, got, want)
		}
	}
}

func TestAMemberThatLeavesMovesOnlyItsOwnConversations(t *testing.T) {
	cfg, members := fleet()
	for conversation := range uint64(2000) {
		before, after := Ranked(cfg, members, "m", conversation), Ranked(cfg, members[:3], "m", conversation)
		if before[0].Provider != "c" && before[0] != after[0] {
			t.Fatalf("conversation %d moved from %s to %s", conversation, before[0].Provider, after[0].Provider)
		}
	}
}
