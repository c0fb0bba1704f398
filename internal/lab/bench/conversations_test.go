package main

import (
	"testing"
	"time"
)

func TestATurnStaysOnlyIfItFollowsItsOwnChat(t *testing.T) {
	turn := func(chat string, member int) memberCall {
		return memberCall{arrival: arrival{owner: chat}, member: member}
	}
	stayed, later := turnsThatStayed([]memberCall{turn("a", 0), turn("b", 1), turn("a", 1), turn("b", 1), turn("a", 0), turn("c", 0)})
	if stayed != 1 || later != 3 {
		t.Errorf("%d of %d stayed, want 1 of 3", stayed, later)
	}
}

func TestSlotsCountAsBusyOnlyUntilTheEnd(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	calls := []memberCall{{at: at(0)}, {at: at(8)}, {at: at(11)}}
	if got := slotsBusy(calls, 4*time.Second, 2, at(10)); got != 30 {
		t.Errorf("got %g%%, want 30%%", got)
	}
}
