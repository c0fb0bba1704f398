package main

import (
	"math"
	"testing"
	"time"
)

func TestFigures(t *testing.T) {
	twenty := make([]float64, 20)
	for i := range twenty {
		twenty[i] = float64(20 - i)
	}
	owners := []arrival{{owner: "a"}, {owner: "a"}, {owner: "b"}, {owner: "a"}}
	for name, c := range map[string]struct{ got, want float64 }{
		"p95":                   {quantile(twenty, 0.95), 19},
		"median":                {median([]float64{9, 1, 5, 7, 3}), 5},
		"ratio round by round":  {medianRatio([]float64{1, 40, 3}, []float64{10, 100, 10}), 0.3},
		"added delay":           {median(above([]float64{5, 1, 9}, []float64{2, 2, 2})), 3},
		"a quota fully used":    {quotaUsed(400, 1200, 19*time.Second), 100},
		"a quota half used":     {quotaUsed(400, 1200, 39*time.Second), 50},
		"slack of large shares": {nearShare(640).high, 704},
		"slack of small shares": {nearShare(10).low, 7},
		"last newcomer":         {float64(lastNewcomer(owners)), 3},
	} {
		if !(math.Abs(c.got-c.want) < 1e-9) {
			t.Errorf("%s is %v, want %v", name, c.got, c.want)
		}
	}
}
