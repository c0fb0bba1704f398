package main

import (
	"io"
	"testing"
)

func TestOnlyALackOfMemoryExcusesALargeRequest(t *testing.T) {
	var large tally
	large.add(nil)
	large.add(refusal{503, "memory_full"})
	if r := large.failed(""); r.missed() {
		t.Errorf("got %+v", r)
	}
	large.add(refusal{503, "nats_unavailable"})
	large.add(io.ErrUnexpectedEOF)
	if r := large.failed(""); !r.missed() || r.value != 2 {
		t.Errorf("got %+v", r)
	}
}
