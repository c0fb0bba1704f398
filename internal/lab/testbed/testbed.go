// Package testbed runs the built binary as real processes on loopback, with a provider that a test
// scripts or simulates, and a client. Tests and benchmarks use it; the product never imports it.
//
//	func TestMain(m *testing.M) { testbed.Main(m) }
//
//	func TestAnswer(t *testing.T) {
//		provider := testbed.NewProvider(t)
//		client := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 1")).Client()
//		job := client.Submit("hello")
//		provider.Next().Reply("hi")
//		client.Wait(job.ID)
//		if got := client.Result(job.ID).Text(); got != "hi" { ... }
//	}
package testbed

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"
)

// Patience bounds every wait. It only decides how soon a failure is reported.
var Patience = time.Minute

func init() {
	if raceBuilt() { // the detector slows a process about tenfold
		Patience *= 5
	}
}

// TB is the part of testing.TB that the test bed needs. Run gives one to a program that is no test.
type TB interface {
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Eventually waits for a state that nothing announces. What completes "timed out waiting for".
func Eventually(t TB, what string, holds func() bool) {
	t.Helper()
	if !poll(holds) {
		t.Fatalf("timed out waiting for %s", what)
	}
}

func poll(holds func() bool) bool {
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// Receive takes the next value from a channel, or fails after Patience.
func Receive[T any](t TB, what string, from <-chan T) T {
	t.Helper()
	var value T
	select {
	case value = <-from:
	case <-time.After(Patience):
		t.Fatalf("timed out waiting for %s", what)
	}
	return value
}

// Check fails at once if a step gave an error.
func Check(t TB, step string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", step, err)
	}
}

// Run plays f as if it were a test, cleans up, and returns what it reported as failures.
func Run(log io.Writer, f func(TB)) error {
	r := &runner{log: log}
	// Each step has its own goroutine, because Fatalf ends the one that it is called on.
	var step sync.WaitGroup
	step.Go(func() { f(r) })
	step.Wait()
	for _, cleanup := range slices.Backward(r.cleanups) {
		step.Go(cleanup)
		step.Wait()
	}
	return r.failure()
}

type runner struct {
	log      io.Writer
	mu       sync.Mutex
	failures []error
	cleanups []func()
}

func (r *runner) Helper() {}

func (r *runner) Logf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(r.log, format+"\n", args...)
}

func (r *runner) Errorf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures = append(r.failures, fmt.Errorf(format, args...))
}

func (r *runner) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	runtime.Goexit()
}

func (r *runner) Failed() bool { return r.failure() != nil }

func (r *runner) failure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(r.failures...)
}

func (r *runner) Cleanup(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cleanups = append(r.cleanups, f)
}

func (r *runner) TempDir() string {
	dir, err := os.MkdirTemp("", "sluice-testbed-")
	Check(r, "make a folder", err)
	r.Cleanup(func() { Check(r, "remove a folder", os.RemoveAll(dir)) })
	return dir
}
