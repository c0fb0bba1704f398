package memory

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

const (
	kib   = 1 << 10
	mib   = 1 << 20
	bound = 512 * mib
)

// fill takes claims of one size until there is no room for another.
func fill(b *Budget, part Part, tenant string, size int64) (claims []*Claim) {
	for {
		c := b.Claim(part, tenant)
		if !c.Grow(size) {
			return claims
		}
		claims = append(claims, c)
	}
}

// begin starts a wait for 40 MiB, and returns once it is granted or in line.
func begin(ctx context.Context, c *Claim) <-chan error {
	done := make(chan error, 1)
	go func() { done <- c.WaitBriefly(ctx, 40*mib) }()
	synctest.Wait()
	return done
}

func granted(done <-chan error) bool {
	synctest.Wait()
	return len(done) > 0 && <-done == nil
}

func TestFullPartsLeaveRoomForTheNextStepAndForSmallerBodies(t *testing.T) {
	b := New(bound)
	if n := len(fill(b, Reading, "a", 40*mib)); n != 7 {
		t.Errorf("a lone tenant got %d large claims, want 7", n)
	}
	for _, size := range []int64{800 * kib, 40 * kib} {
		if len(fill(b, Reading, "a", size)) == 0 {
			t.Errorf("no claim of %d bytes fits beside larger ones", size)
		}
	}
	for _, part := range []Part{Sending, Receiving, Answering} {
		if !b.Claim(part, "a").Grow(64*mib) || !b.Claim(part, "a").Grow(800*kib) {
			t.Errorf("%s has no room while reading is full", part)
		}
	}
	if b.Claim(Holding, "a").Spare(400 * kib) {
		t.Error("there is room to spare at the bound")
	}
}

func TestTheTenantThatHoldsLeastGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(bound)
		held := fill(b, Reading, "greedy", 40*mib)
		greedy := begin(t.Context(), b.Claim(Reading, "greedy"))
		quiet := begin(t.Context(), b.Claim(Reading, "quiet"))
		held[0].Release()
		if !granted(quiet) || granted(greedy) {
			t.Error("the room did not go to the quiet tenant alone")
		}
		start := time.Now()
		if err := <-greedy; !errors.Is(err, ErrFull) || time.Since(start) != Patience {
			t.Errorf("the wait ended with %v after %v", err, time.Since(start))
		}
	})
}

func TestUploadsLeaveSharedRoomToTheirCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(bound)
		uploads := fill(b, Reading, "a", 40*mib)
		fill(b, Sending, "a", 40*mib)
		upload := begin(t.Context(), b.Claim(Reading, "a"))
		call := begin(t.Context(), b.Claim(Sending, "a"))
		uploads[0].Release()
		if !granted(call) || granted(upload) {
			t.Error("the room did not go to the call alone")
		}
	})
}

func TestAFailedTryKeepsItsPlaceForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(bound)
		held := fill(b, Sending, "greedy", 40*mib)
		try := func(tenant string) bool { return b.Claim(Sending, tenant).Try(40 * mib) }
		if try("greedy") || try("quiet") {
			t.Fatal("a try passed the bound")
		}
		held[0].Release()
		if try("greedy") || !try("quiet") {
			t.Error("the greedy tenant beat the quiet one")
		}
		try("gone")
		held[1].Release()
		time.Sleep(placeLife + 2*upkeepEvery)
		if !try("greedy") {
			t.Error("a place outlived its tenant's tries")
		}
	})
}

func TestOnlyAsManyTransfersAreCutOffAsOthersNeed(t *testing.T) {
	for waiter, after := range map[string]time.Duration{"quiet": evictAfter, "greedy": stalledAfter} {
		synctest.Test(t, func(t *testing.T) {
			b := New(bound)
			held := fill(b, Reading, "greedy", 40*mib)
			for _, c := range held {
				c.Transfer(func() { time.AfterFunc(time.Second, c.Release) })
			}
			start := time.Now()
			err := b.Claim(Reading, waiter).WaitBriefly(t.Context(), 40*mib)
			evicted := slices.DeleteFunc(held, func(c *Claim) bool { return !c.Evicted() })
			if err != nil || time.Since(start) != after+time.Second || len(evicted) != 1 {
				t.Errorf("%s: %v after %v and %d evictions, want one after %v", waiter, err, time.Since(start), len(evicted), after)
			}
		})
	}
}

func TestATenantDoesNotCutOffItsOwnMovingTransfers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(bound)
		held := fill(b, Reading, "a", 40*mib)
		for _, c := range held {
			c.Transfer(func() { t.Error("a transfer was cut off") })
		}
		for done := begin(t.Context(), b.Claim(Reading, "a")); len(done) == 0; time.Sleep(time.Second) {
			for _, c := range held {
				c.Moved()
			}
		}
	})
}

func TestAHigherLimitGrantsThoseWhoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(bound)
		fill(b, Answering, "a", 40*mib)
		done := begin(t.Context(), b.Claim(Answering, "a"))
		b.SetLimit(2 * bound)
		if !granted(done) {
			t.Error("the claim still waits")
		}
	})
}

func TestRoomIsNeitherMadeNorLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := New(bound)
		used := func() (sum int64) {
			for _, part := range Parts {
				bytes, _ := b.Use(part)
				sum += bytes
			}
			return sum
		}
		claims := make([]*Claim, 60)
		for i := range claims {
			claims[i] = b.Claim(Parts[i%len(Parts)], string(rune('a'+i%3)))
		}
		for range 300 {
			// No claim is above a reserve, so none may pass the bound.
			c, size := rapid.SampledFrom(claims).Draw(t, "claim"), rapid.SampledFrom([]int64{0, 20 * kib, 2 * mib, 9 * mib, 32 * mib}).Draw(t, "size")
			switch {
			case size == 0:
				c.Release()
			case c.part == Holding:
				c.Spare(size)
			default:
				c.Grow(size)
			}
			if used() > bound {
				t.Fatalf("%d bytes are claimed", used())
			}
		}
		for _, c := range claims {
			c.Release()
		}
		if used() != 0 {
			t.Fatalf("%d bytes are left", used())
		}
	})
}

// watched fails the test if more is read than was reserved.
type watched struct {
	io.Reader
	t              *testing.T
	read, reserved int64
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	w.read += int64(n)
	if w.read > w.reserved+1 {
		w.t.Fatalf("read %d bytes with %d reserved", w.read, w.reserved)
	}
	return n, err
}

func TestReadAllReservesBeforeItReads(t *testing.T) {
	const limit = 3 * mib
	for _, size := range []int64{0, 1, 8 * kib, 8*kib + 1, 512 * kib, mib, limit, limit + 1} {
		for _, length := range []int64{size, -1} {
			want := bytes.Repeat([]byte("0123456"), int(size))[:size]
			from := &watched{Reader: iotest.HalfReader(bytes.NewReader(want)), t: t, reserved: freeStep}
			got, err := ReadAll(from, length, limit, func(bytes int64) error { from.reserved = bytes; return nil })
			if size > limit && !errors.Is(err, ErrTooLarge) || size <= limit && (err != nil || !bytes.Equal(got, want)) {
				t.Errorf("%d bytes announced as %d: read %d, %v", size, length, len(got), err)
			}
		}
	}
}
