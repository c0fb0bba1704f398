package main

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-llm/sluice/internal/api"
)

// tally counts how requests ended. It is safe for concurrent use.
type tally struct {
	mu                 sync.Mutex
	succeeded, refused int
	failures           map[string]int
}

// lacksMemory reports whether a request was refused with the only cause that is true in a memory scene.
func lacksMemory(err error) bool {
	refused, ok := errors.AsType[refusal](err)
	return ok && refused.code == api.MemoryFull.Name
}

func (t *tally) add(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case err == nil:
		t.succeeded++
	case lacksMemory(err):
		t.refused++
	default:
		// Without their ports, the errors of many connections are one.
		if broken, ok := errors.AsType[*net.OpError](err); ok {
			err = broken.Err
		}
		if t.failures == nil {
			t.failures = map[string]int{}
		}
		t.failures[fmt.Sprintf("%.160s", strings.Join(strings.Fields(err.Error()), " "))]++
	}
}

// failed is the row of the requests that neither succeeded nor were refused for lack of memory.
func (t *tally) failed(measure string) row {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := row{measure: measure, unit: count, must: exactly(0), detail: fmt.Sprintf("%d succeeded", t.succeeded)}
	if t.refused > 0 {
		r.detail += fmt.Sprintf(", %d refused for lack of memory", t.refused)
	}
	for i, why := range slices.Sorted(maps.Keys(t.failures)) {
		r.value += float64(t.failures[why])
		if i < 3 {
			r.detail += fmt.Sprintf("; %d × %s", t.failures[why], why)
		}
	}
	return r
}

// unanswered is the row of the requests that did not succeed, whatever the reason.
func (t *tally) unanswered(load string) row {
	r := t.failed(load + ": not answered")
	t.mu.Lock()
	defer t.mu.Unlock()
	r.value += float64(t.refused)
	return r
}
