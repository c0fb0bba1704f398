package memory

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestClaimsThatGrowAndThenReleaseAllFinish(t *testing.T) {
	const limit, largest = 32 * mib, 4 * mib
	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			b, random := New(limit), rand.New(rand.NewPCG(seed, 0))
			ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
			defer cancel()
			var claims sync.WaitGroup
			var stuck, over atomic.Int64
			tenants, parts := 1+random.IntN(4), 1+random.IntN(int(Holding))
			for range 400 {
				c := b.Claim(Parts[random.IntN(parts)], string(rune('a'+random.IntN(tenants))))
				first, last := int64(20*kib+random.IntN(200*kib)), int64(random.IntN(largest))
				factor, pause := 2+random.Int64N(7), time.Duration(1+random.IntN(300))*time.Millisecond
				claims.Go(func() {
					defer c.Release()
					for size := first; size <= last; size *= factor {
						if c.Wait(ctx, size) != nil {
							stuck.Add(1)
							return
						}
						if used, _ := b.Use(c.part); used > limit+largest {
							over.Add(1)
						}
						time.Sleep(pause)
					}
				})
			}
			claims.Wait()
			if stuck.Load() > 0 || over.Load() > 0 {
				t.Errorf("seed %d: %d claims never finished, and %d passed the bound by more than a body", seed, stuck.Load(), over.Load())
			}
		})
	}
}

func TestABacklogOfSmallerClaimsDoesNotStarveALargerOne(t *testing.T) {
	for name, row := range map[string]struct {
		tenant          string
		smaller, larger int64
	}{
		"large, another tenant": {"quiet", 3 * mib, 40 * mib},
		"large, same tenant":    {"greedy", 3 * mib, 40 * mib},
		"small, another tenant": {"quiet", 100 * kib, 2 * mib},
		"small, same tenant":    {"greedy", 100 * kib, 2 * mib},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := New(bound)
			held := fill(b, Sending, "greedy", row.smaller)
			larger, released := b.Claim(Sending, row.tenant), int64(0)
			for ; !larger.Try(row.larger); released += row.smaller {
				if released > row.larger+bound/32 {
					t.Fatalf("%s: it still waits after %d bytes were released", name, released)
				}
				held[0].Release()
				held = held[1:]
				if next := b.Claim(Sending, "greedy"); next.Try(row.smaller) {
					held = append(held, next)
				}
			}
		})
	}
}

func TestAMuchSmallerClaimPassesItsTenantsBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(bound)
		fill(b, Sending, "a", 800*kib)
		larger := b.Claim(Sending, "a")
		if larger.Try(800*kib) || larger.HasRoom(800*kib) || !b.Claim(Sending, "a").Try(40*kib) {
			t.Error("the room did not go to the smaller claim alone")
		}
	})
}
