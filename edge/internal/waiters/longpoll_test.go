package waiters

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAReadWaitsForATurnButNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReaders()
		takeTurn := func(when string, wantWait time.Duration) (end func()) {
			began := time.Now()
			end = r.awaitTurn()
			if waited := time.Since(began); waited != wantWait {
				t.Fatalf("%s, a read waited %v and not %v", when, waited, wantWait)
			}
			return end
		}
		var endLast func()
		for range maxReads {
			endLast = takeTurn("with turns to spare", 0)
		}
		takeTurn("while all others hang", maxTurnWait)()
		takeTurn("after the end of one that had no turn", maxTurnWait)
		time.AfterFunc(maxTurnWait/4, endLast)
		takeTurn("until another ended", maxTurnWait/4)
	})
}
