package main

import (
	"math"
	"slices"
	"time"
)

// quantile is by nearest rank, so it is always a value that was measured.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	rank := int(math.Ceil(q * float64(len(values))))
	return slices.Sorted(slices.Values(values))[max(rank, 1)-1]
}

func median(values []float64) float64 { return quantile(values, 0.5) }

// medianRatio compares two legs round by round, which cancels a machine's slow drift.
func medianRatio(numerators, denominators []float64) float64 {
	ratios := make([]float64, len(numerators))
	for i := range ratios {
		ratios[i] = numerators[i] / denominators[i]
	}
	return median(ratios)
}

// above is how far each round's figure lies above the base's, and not below zero.
func above(values, base []float64) []float64 {
	differences := make([]float64, len(values))
	for i := range differences {
		differences[i] = max(0, values[i]-base[i])
	}
	return differences
}

// quotaUsed is the percentage taken of all that a provider would have allowed from the first accepted
// call to the last: its full bucket of one second, and what flowed in after.
func quotaUsed(taken, perMinute float64, span time.Duration) float64 {
	return 100 * taken / (perMinute * (span + time.Second).Minutes())
}

// nearShare allows a tenth of the ideal number of calls, or three calls if that is more.
func nearShare(ideal float64) *target {
	slack := max(ideal/10, 3)
	return between(ideal-slack, ideal+slack)
}

func inMilliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
