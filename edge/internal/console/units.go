package console

import (
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// unit says how an axis is divided and labelled.
type unit struct {
	// step returns the smallest round distance between grid lines that is at least the one given.
	step   func(least float64) float64
	format func(float64) string
}

var units = map[string]unit{
	"count":   {func(least float64) float64 { return roundUp(max(least, 1)) }, formatCount},
	"usd":     {func(least float64) float64 { return roundUp(max(least, 1e-6)) }, formatDollars},
	"seconds": {clockStep, formatSeconds},
}

func roundUp(least float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, factor := range []float64{1, 2, 3, 5} {
		if factor*power >= least {
			return factor * power
		}
	}
	return 10 * power
}

func clockStep(least float64) float64 {
	for _, step := range []float64{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800} {
		if step >= least {
			return step
		}
	}
	return 3600 * roundUp(max(least/3600, 1))
}

func formatCount(n float64) string {
	return strings.NewReplacer(" ", "", "k", "K", "G", "B").Replace(humanize.SIWithDigits(math.Round(n), 1, ""))
}

func formatDollars(usd float64) string {
	switch cents := usd * 100; {
	case usd >= 1000:
		return "$" + formatCount(usd)
	case math.Abs(cents-math.Round(cents)) < 1e-9 && math.Mod(math.Round(cents), 100) != 0:
		return "$" + strconv.FormatFloat(usd, 'f', 2, 64)
	default:
		return "$" + humanize.Ftoa(usd)
	}
}

func formatSeconds(seconds float64) string {
	switch {
	case seconds >= 3600:
		return humanize.FtoaWithDigits(seconds/3600, 1) + "h"
	case seconds >= 120:
		return humanize.FtoaWithDigits(seconds/60, 1) + "m"
	default:
		return humanize.Ftoa(seconds) + "s"
	}
}
