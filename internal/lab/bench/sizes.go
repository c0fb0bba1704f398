package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"golang.org/x/text/encoding/unicode"
)

// size is one request's length in tokens.
type size struct{ prompt, answer int }

// largestSize is more than any model's context, and keeps a wrong file from filling the memory.
const largestSize = 1 << 22

// seededSizes are long-tailed, as real traffic is.
func seededSizes(n int) []size {
	chance := rand.New(rand.NewPCG(1, 1))
	around := func(median float64) int { return 1 + int(median*math.Exp(0.9*min(chance.NormFloat64(), 3))) }
	sizes := make([]size, n)
	for i := range sizes {
		sizes[i] = size{prompt: around(780), answer: around(140)}
	}
	return sizes
}

// readSizes reads the first n requests of a trace.
func readSizes(trace io.Reader, n int) ([]size, error) {
	records := csv.NewReader(unicode.UTF8BOM.NewDecoder().Reader(trace))
	header, err := records.Read()
	promptAt, answerAt := slices.Index(header, "ContextTokens"), slices.Index(header, "GeneratedTokens")
	if promptAt < 0 || answerAt < 0 {
		return nil, errors.Join(errors.New("the first line must name ContextTokens and GeneratedTokens"), err)
	}
	sizes := make([]size, n)
	for i := range sizes {
		record, err := records.Read()
		if err != nil {
			return nil, fmt.Errorf("request %d of %d: %w", i+1, n, err)
		}
		prompt, promptErr := strconv.Atoi(record[promptAt])
		answer, answerErr := strconv.Atoi(record[answerAt])
		if promptErr != nil || answerErr != nil || min(prompt, answer) < 0 || max(prompt, answer) > largestSize {
			line, _ := records.FieldPos(0)
			return nil, fmt.Errorf("line %d: token counts must be whole numbers from 0 to %d", line, largestSize)
		}
		sizes[i] = size{prompt: max(prompt, 1), answer: max(answer, 1)}
	}
	return sizes, nil
}
