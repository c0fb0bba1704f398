package edge

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestALookWaitsForATurnButNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLookout()
		takeTurn := func(when string, wantWait time.Duration) (end func()) {
			began := time.Now()
			end = l.awaitTurn()
			if waited := time.Since(began); waited != wantWait {
				t.Fatalf("%s, a look waited %v and not %v", when, waited, wantWait)
			}
			return end
		}
		var endLast func()
		for range maxLooks {
			endLast = takeTurn("with turns to spare", 0)
		}
		takeTurn("while all others hang", lookPatience)()
		takeTurn("after the end of one that had no turn", lookPatience)
		time.AfterFunc(lookPatience/4, endLast)
		takeTurn("until another ended", lookPatience/4)
	})
}
