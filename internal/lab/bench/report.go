package main

import (
	"fmt"
	"math"
	"strings"
)

const tableHead = "| Scene | Measure | Measured | Must | Aim | Result |\n| --- | --- | --- | --- | --- | --- |\n"

// row is one measured figure. Without targets it only informs.
type row struct {
	measure   string
	value     float64
	unit      unit
	detail    string
	must, aim *target
	// nearZero marks a figure that is mostly noise, so that one binary's cannot be divided by another's.
	nearZero bool
}

// target is a closed range. A figure that is not a number lies in none.
type target struct{ low, high float64 }

func atLeast(low float64) *target       { return &target{low, math.Inf(1)} }
func atMost(high float64) *target       { return &target{math.Inf(-1), high} }
func between(low, high float64) *target { return &target{low, high} }
func exactly(n int) *target             { return between(float64(n), float64(n)) }

func (t *target) missedBy(value float64) bool {
	return t != nil && (math.IsNaN(value) || value < t.low || value > t.high)
}

func (t *target) text(u unit) string {
	switch {
	case t == nil:
		return ""
	case t.low == t.high:
		return u.text(t.low)
	case math.IsInf(t.high, 1):
		return "≥ " + u.text(t.low)
	case math.IsInf(t.low, -1):
		return "≤ " + u.text(t.high)
	}
	return u.text(t.low) + " to " + u.text(t.high)
}

// unit is a figure's format.
type unit string

const (
	count        unit = "%.0f"
	ratio        unit = "%.3f"
	multiple     unit = "%.2f×"
	percent      unit = "%.1f%%"
	milliseconds unit = "%.1f ms"
	microseconds unit = "%.0f µs"
	seconds      unit = "%.1f s"
	kibibytes    unit = "%.1f KiB"
	mebibytes    unit = "%.0f MiB"
)

const kib, mib = 1 << 10, 1 << 20

func (u unit) text(value float64) string {
	if math.IsNaN(value) {
		return "none"
	}
	return fmt.Sprintf(string(u), value)
}

func skipped(measure, why string) row {
	return row{measure: measure, value: math.NaN(), detail: "skipped: " + why}
}

func brokenOff(err error) row {
	firstLine, _, _ := strings.Cut(err.Error(), "\n")
	return row{measure: "The scene broke off", value: math.NaN(), unit: count, detail: firstLine, must: exactly(0)}
}

func (r row) missed() bool { return r.must.missedBy(r.value) }

func (r row) result() string {
	switch {
	case r.missed():
		return "**MISS**"
	case r.aim.missedBy(r.value):
		return "aim missed"
	case r.aim != nil:
		return "aim met"
	case r.must != nil:
		return "pass"
	}
	return ""
}

func (r row) markdown(scene string) string {
	measured := r.unit.text(r.value)
	if r.detail != "" {
		measured += " (" + strings.ReplaceAll(r.detail, "|", `\|`) + ")"
	}
	result := r.result()
	if r.must != nil && r.aim != nil && !r.missed() {
		result = "pass, " + result
	}
	return "| " + strings.Join([]string{scene, r.measure, measured, r.must.text(r.unit), r.aim.text(r.unit), result}, " | ") + " |"
}
