package cluster

import (
	"testing"
	"time"
)

func TestAnEdgeIsDeadOnlyAfterALeaseOfItsOwnSilence(t *testing.T) {
	const lease = 3 * time.Second
	var edges silentEdges
	missed := func(from, to time.Duration) bool {
		return edges.missed("edge", time.Unix(0, 0).Add(from*time.Second), time.Unix(0, 0).Add(to*time.Second), lease)
	}
	if missed(0, 5) {
		t.Error("a worker that was frozen in mid-question took the edge for dead")
	}
	if missed(5, 6) || missed(6, 7) || !missed(7, 8) {
		t.Error("the edge is dead at the third unanswered second, and not before")
	}
	if edges.heard("edge"); missed(9, 10) {
		t.Error("a sign of life did not end the silence")
	}
}
