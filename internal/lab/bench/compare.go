package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

const (
	comparisonHead = "| Scene | Measure | This binary | The other | Ratio | Result |\n| --- | --- | --- | --- | --- | --- |\n"
	// tolerance is how much worse than the other binary's a median may be.
	tolerance = 0.1
)

// comparison is one measure over all rounds, for this binary and the other.
type comparison struct {
	row
	// nth tells apart the rows of a scene that have the same measure.
	nth          int
	ours, theirs []float64
}

// compare plays a scene with each binary in every round. They take turns at going first, so that a machine's
// drift favours neither.
func compare(rounds int, play func(other bool) []row) (all []*comparison) {
	for i := range 2 * rounds {
		other, seen := i%4 == 1 || i%4 == 2, map[string]int{}
		for _, r := range play(other) {
			seen[r.measure]++
			at := slices.IndexFunc(all, func(c *comparison) bool { return c.measure == r.measure && c.nth == seen[r.measure] })
			if at < 0 {
				at, all = len(all), append(all, &comparison{row: r, nth: seen[r.measure]})
			}
			if other {
				all[at].theirs = append(all[at].theirs, r.value)
			} else {
				all[at].ours = append(all[at].ours, r.value)
			}
		}
	}
	return all
}

// allowed is the range of ratios that are no worse. There is none unless the measure's target says which way
// is better, and the other binary has a figure to divide by.
func (c *comparison) allowed() *target {
	goal := c.must
	if goal == nil {
		goal = c.aim
	}
	switch base := median(c.theirs); {
	case goal == nil || c.nearZero || math.IsNaN(base) || base <= 0:
		return nil
	case math.IsInf(goal.high, 1):
		return atLeast(1 - tolerance)
	case math.IsInf(goal.low, -1):
		return atMost(1 + tolerance)
	}
	return nil
}

func (c *comparison) ratio() float64 { return median(c.ours) / median(c.theirs) }

// missed holds a measure that cannot be compared to its own bound, in every round.
func (c *comparison) missed() bool {
	if allowed := c.allowed(); allowed != nil {
		return allowed.missedBy(c.ratio())
	}
	return slices.ContainsFunc(c.ours, c.must.missedBy)
}

func (c *comparison) result() string {
	switch compared := c.allowed() != nil; {
	case compared && c.missed():
		return "**WORSE**"
	case compared:
		return "no worse"
	case c.missed():
		return "**MISS**"
	case c.must != nil && len(c.ours) > 0:
		return "within its bound"
	}
	return ""
}

func (c *comparison) markdown(scene string) string {
	spread := func(values []float64) string {
		if len(values) > 0 && math.IsNaN(median(values)) {
			return fmt.Sprintf("%s (in %d rounds)", strings.ReplaceAll(c.detail, "|", `\|`), len(values))
		} else if len(values) == 0 {
			return "none"
		}
		return fmt.Sprintf("%s (%s to %s)", c.unit.text(median(values)), c.unit.text(slices.Min(values)), c.unit.text(slices.Max(values)))
	}
	return "| " + strings.Join([]string{scene, c.measure, spread(c.ours), spread(c.theirs), ratio.text(c.ratio()), c.result()}, " | ") + " |"
}
