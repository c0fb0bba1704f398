// Package pipeline tests the built binary from a call to its answer: starting, bad input and crashes.
package pipeline
