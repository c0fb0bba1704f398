package limiter

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/testbed/roletest"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// lossyStore is the real store, whose next write can be lost on its way there, or its reply on the way back.
type lossyStore struct {
	Store
	losesWrite, losesReply, hasLost atomic.Bool
}

func (s *lossyStore) SwapQuota(ctx context.Context, name string, state *subjects.Quota, lifetime time.Duration) error {
	lost := s.losesWrite.Swap(false)
	if !lost {
		err := s.Store.SwapQuota(ctx, name, state, lifetime)
		lost = err == nil && s.losesReply.Swap(false)
		if !lost {
			return err
		}
	}
	s.hasLost.Store(true)
	return subjects.ErrUnavailable
}

func spentTokens(t interface{ Fatal(...any) }, l *Limiter) (subjects.Quota, float64) {
	state, err := l.node.Bus.Quota(context.Background(), l.name)
	if err != nil {
		t.Fatal(err)
	}
	return state, state.Spent.Tokens
}

// The rate is so low, and the burst so long, that the buckets neither refill nor run out during a test.
var slowLimits = config.Limits{Concurrency: 5, RPD: 1 << 20, TPM: 0.06, Burst: 100_000 * time.Hour}

func TestPermitsAreNeitherMadeNorLost(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		_ = flag.Set("rapid.seed", "1")
	}
	env, quotas := roletest.WithProvider(t, config.Limits{}), 0
	capped := config.Priority{Name: "low", MaxShare: 0.4}
	rapid.Check(t, func(r *rapid.T) {
		quotas++
		name, cfg, ctx := fmt.Sprint("quota", quotas), *env.Settings.Current(), context.Background()
		cfg.Providers, cfg.Worker.MaxCalls = map[string]config.Provider{name: {Limits: slowLimits}}, 4
		own := env
		own.Settings = config.NewLive(&cfg)
		store := &lossyStore{Store: env.Bus}
		workers := []*Limiter{newWorker(t, own, name, store), newWorker(t, own, name, store)}
		defer workers[0].node.End()
		defer workers[1].node.End()

		var open []*Permit
		calls, used := 0, 0.0
		tokens := func(r *rapid.T) float64 { return float64(rapid.IntRange(1, 100).Draw(r, "tokens")) }
		pick := func(r *rapid.T) *Permit {
			if len(open) == 0 {
				r.Skip("no permit is open")
			}
			return open[rapid.IntRange(0, len(open)-1).Draw(r, "permit")]
		}
		count := func(match func(*Permit) bool) int {
			return len(slices.DeleteFunc(slices.Clone(open), func(p *Permit) bool { return !match(p) }))
		}
		closeTwice := func(p *Permit, closeOnce func()) {
			closeOnce()
			p.Return()
			open = slices.DeleteFunc(open, func(other *Permit) bool { return other == p })
		}
		lossy := rapid.Bool().Draw(r, "lossy")
		r.Repeat(map[string]func(*rapid.T){
			"acquire": func(r *rapid.T) {
				want := Request{Cost: quota.Cost{quota.Requests: 1, quota.Tokens: tokens(r)}, Within: time.Second, NoWrite: rapid.Bool().Draw(r, "no write")}
				p, _, _ := workers[rapid.IntRange(0, 1).Draw(r, "worker")].Acquire(ctx, want)
				if p != nil {
					open = append(open, p)
				}
			},
			"assign": func(r *rapid.T) {
				p := pick(r)
				p.Unassign()
				_, _ = p.Assign(ctx, capped)
			},
			"resize": func(r *rapid.T) { _ = pick(r).Resize(ctx, quota.Cost{quota.Requests: 1, quota.Tokens: tokens(r)}) },
			"return": func(r *rapid.T) {
				p := pick(r)
				closeTwice(p, p.Return)
			},
			"finish": func(r *rapid.T) {
				p, input := pick(r), tokens(r)
				if !p.AllowsCall() {
					r.Skip("the permit is void")
				}
				calls, used = calls+1, used+input
				closeTwice(p, func() { p.Finish(&subjects.Job{}, wire.Usage{Input: int64(input), Reported: true}) })
			},
			"flush": func(r *rapid.T) { workers[rapid.IntRange(0, 1).Draw(r, "worker")].Flush() },
			"lose": func(r *rapid.T) {
				store.losesWrite.Store(lossy && rapid.Bool().Draw(r, "write"))
				store.losesReply.Store(lossy && rapid.Bool().Draw(r, "reply"))
			},
			"": func(r *rapid.T) {
				if shared := count(func(p *Permit) bool { return p.share != "" }); len(open) > slowLimits.Concurrency || shared > 2 {
					r.Fatalf("%d permits are open, %d of them under the share", len(open), shared)
				}
				for _, l := range workers {
					mine := count(func(p *Permit) bool { return p.limiter == l })
					if l.capacity.Used() != mine || l.Use().Running != mine || mine > cfg.Worker.MaxCalls {
						r.Fatalf("a worker has %d permits, and counts %d calls and %d slots", mine, l.capacity.Used(), l.Use().Running)
					}
				}
			},
		})

		store.losesWrite.Store(false)
		store.losesReply.Store(false)
		for _, p := range open {
			p.Return()
		}
		for _, l := range workers {
			_ = l.Refresh(ctx)
			l.Flush()
		}
		state, spent := spentTokens(r, workers[0])
		requests := 0
		for _, n := range state.Hours {
			requests += n
		}
		if len(state.Slots) > 0 || state.Shares["low"] != nil && len(state.Shares["low"].Slots) > 0 {
			r.Fatalf("slots are still held: %+v", state)
		}
		if requests < calls || requests > calls && !store.hasLost.Load() {
			r.Fatalf("%d calls were made, and the quota has counted %d", calls, requests)
		}
		if spent < used-1 {
			r.Fatalf("the calls used %v tokens, and the quota was charged %v", used, spent)
		}
	})
}

func TestARefundWhoseReplyIsLostIsNotMadeAgain(t *testing.T) {
	env := roletest.WithProvider(t, slowLimits)
	store := &lossyStore{Store: env.Bus}
	l := newWorker(t, env, "main", store)
	var permits []*Permit
	for range 2 {
		p, _, err := l.Acquire(t.Context(), Request{Cost: quota.Cost{quota.Requests: 1, quota.Tokens: 100}})
		if p == nil {
			t.Fatalf("no permit: %v", err)
		}
		permits = append(permits, p)
	}
	l.Flush()
	store.losesReply.Store(true)
	permits[0].Finish(&subjects.Job{}, wire.Usage{Input: 60, Reported: true})
	l.Flush()
	l.Flush()
	if _, spent := spentTokens(t, l); spent < 159 || spent > 161 {
		t.Errorf("the quota was charged %v tokens, want 160", spent)
	}
}
