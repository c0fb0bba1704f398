package main

import (
	"errors"
	"slices"
	"testing"
)

func TestBinariesAreComparedByTheirMedians(t *testing.T) {
	for name, test := range map[string]struct {
		must         *target
		ours, theirs []float64
		want         string
	}{
		"a little slower":        {atMost(1), []float64{109, 500, 100}, []float64{100, 100, 100}, "no worse"},
		"much slower":            {atMost(150), []float64{111, 111, 50}, []float64{100, 100, 100}, "**WORSE**"},
		"a higher rate":          {atLeast(1), []float64{200, 200, 200}, []float64{100, 100, 100}, "no worse"},
		"a lower rate":           {atLeast(1), []float64{89, 89, 89}, []float64{100, 100, 100}, "**WORSE**"},
		"a loss in one round":    {exactly(0), []float64{0, 1, 0}, []float64{0, 0, 0}, "**MISS**"},
		"only the other loses":   {exactly(0), []float64{0, 0, 0}, []float64{5, 5, 5}, "within its bound"},
		"nothing to divide by":   {atMost(2), []float64{1, 1, 1}, []float64{0, 0, 0}, "within its bound"},
		"a figure with no bound": {nil, []float64{9, 9, 9}, []float64{1, 1, 1}, ""},
	} {
		left := map[bool][]float64{false: test.ours, true: test.theirs}
		got := compare(3, func(other bool) []row {
			value := left[other][0]
			left[other] = left[other][1:]
			return []row{{measure: "m", value: value, must: test.must}}
		})
		if len(got) != 1 || got[0].result() != test.want {
			t.Errorf("%s: got %q, want %q", name, got[0].result(), test.want)
		}
	}
}

func TestBinariesTakeTurnsAndOneBrokenRoundIsAMiss(t *testing.T) {
	var order []bool
	got := compare(3, func(other bool) []row {
		order = append(order, other)
		if len(order) == 4 {
			return []row{brokenOff(errors.New("it died"))}
		}
		return []row{{measure: "m", value: 1, must: atMost(2)}}
	})
	if !slices.Equal(order, []bool{false, true, true, false, false, true}) {
		t.Errorf("the other binary played at %v", order)
	}
	if len(got) != 2 || got[0].missed() || !got[1].missed() {
		t.Errorf("got %+v", got)
	}
}
