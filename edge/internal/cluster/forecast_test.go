package cluster

import (
	"math"
	"testing"
	"time"
)

func TestAServerCountsFromWhenItOpens(t *testing.T) {
	now := time.Unix(1e9, 0)
	at := func(seconds int, perSecond float64) server {
		return server{opens: now.Add(time.Duration(seconds) * time.Second), perSecond: perSecond}
	}
	for name, test := range map[string]struct {
		servers []server
		want    time.Duration
	}{
		"all open":            {[]server{at(0, 1), at(0, 4)}, 20 * time.Second},
		"one opens meanwhile": {[]server{at(50, 4), at(0, 1)}, 60 * time.Second},
		"one opens too late":  {[]server{at(0, 1), at(200, 4)}, 100 * time.Second},
		"none is open":        {[]server{at(10, 2), at(10, 2)}, 35 * time.Second},
		"one has no limit":    {[]server{at(0, 1), at(30, math.Inf(1)), at(30, 1)}, 30 * time.Second},
	} {
		if got := startAfter(100, test.servers).Sub(now); got != test.want {
			t.Errorf("%s: 100 jobs take %v, want %v", name, got, test.want)
		}
	}
}
