package main

import (
	"math"
	"testing"
	"time"
)

func TestRowsAreJudgedByTheirTargets(t *testing.T) {
	for value, want := range map[float64]string{
		0.17:       "| s | m | 0.170 | ≥ 0.180 | ≥ 0.300 | **MISS** |",
		0.18:       "| s | m | 0.180 | ≥ 0.180 | ≥ 0.300 | pass, aim missed |",
		0.3:        "| s | m | 0.300 | ≥ 0.180 | ≥ 0.300 | pass, aim met |",
		math.NaN(): "| s | m | none | ≥ 0.180 | ≥ 0.300 | **MISS** |",
	} {
		r := row{measure: "m", value: value, unit: ratio, must: atLeast(0.18), aim: atLeast(0.3)}
		if got := r.markdown("s"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if skipped("m", "why").missed() || !atMost(6).missedBy(math.Inf(1)) {
		t.Error("a skipped row is no miss, and an infinite figure is one")
	}
}

func TestSceneThatOutlastsItsLimitIsAMiss(t *testing.T) {
	rows := play(t.Context(), scene{"endless", func(s *stage) { s.sleep(time.Hour) }}, time.Millisecond, settings{})
	if len(rows) != 1 || !rows[0].missed() {
		t.Errorf("the rows are %+v", rows)
	}
}

func TestScenesAreChosenByTheirNameOrTheirGroups(t *testing.T) {
	if all, _ := choose(""); len(all) != len(groups)-1 {
		t.Errorf("%d of %d groups play unasked, want all but one", len(all), len(groups))
	}
	some, _ := choose("held, scale")
	if len(some) != 2 || len(some[0].scenes) != 1 || some[0].scenes[0].name != "held" || some[1].name != "scale" {
		t.Errorf("chose %+v", some)
	}
	if _, err := choose("held,hold"); err == nil {
		t.Error("an unknown name was accepted")
	}
}
