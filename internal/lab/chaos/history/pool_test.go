package history

import (
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
)

// poolStory sends the first four jobs and a batch line through a pool. The kept job meets the broken member first.
func poolStory() story {
	s := goodStory()
	s.Rules.Pool = &Pool{Members: []string{"free", "flaky", "spare"}, Broken: "flaky", Overflow: "spare"}
	s.Rules.Limits["free"] = Limit{Concurrency: 5}
	s.add(&Job{Name: "line", Kind: BatchLine, Pooled: true}, "free", 2*second)
	for _, job := range s.Jobs[:firstBacklog] {
		job.Pooled, job.Provider = true, "free"
	}
	failed := s.repeat(kept)
	failed.Provider, failed.Failed = "flaky", true
	return s
}

// cutOff ends the held call by a fault before its edge knows the member.
func (s story) cutOff() {
	s.fault(Cut, Edge, second)
	s.add(&Job{Name: "answered", Kind: Held, Pooled: true, Provider: "free"}, "free", 12*second)
	s.Jobs[held].Readings, s.Jobs[held].Provider = nil, ""
	row := &s.Ledger[held]
	row.Status, row.Provider, row.Estimated, row.Output = api.Cancelled, "@fleet", true, 0
	s.report()
}

func TestACallThatWasCutOffMayBeBookedToItsPool(t *testing.T) {
	s := poolStory()
	s.cutOff()
	if findings := Check(s.History).Findings; len(findings) > 0 {
		t.Error(findings)
	}
}

func TestEachBreachInAPoolIsFound(t *testing.T) {
	if findings := Check(poolStory().History).Findings; len(findings) > 0 {
		t.Fatal(findings)
	}
	for name, test := range map[string]struct {
		want   Breach
		change func(story)
	}{
		"a direct call on top of the pool's": {OverLimit, func(s story) { s.add(&Job{Name: "direct", Kind: Held}, "free", 2*second) }},
		"the client is told another member":  {WrongMember, func(s story) { s.Jobs[held].Provider = "spare" }},
		"a prompt stream names no member":    {WrongMember, func(s story) { s.Jobs[heldStream].Provider = "" }},
		"booked to the member that failed":   {WrongLedger, func(s story) { s.Ledger[kept].Provider, s.Outcomes[kept].Provider = "flaky", "flaky" }},
		"cut short and booked to another":    {WrongLedger, func(s story) { s.Ledger[held].Status, s.Ledger[held].Provider = api.Cancelled, "spare" }},
		"booked to the pool with no fault":   {WrongLedger, func(s story) { s.cutOff(); s.Faults = nil }},
		"booked to the pool, though known":   {WrongLedger, func(s story) { s.cutOff(); s.Jobs[held].Provider = "free" }},
		"a member is left out":               {PoolUntested, func(s story) { s.Rules.Pool.Overflow = "" }},
		"no batch line":                      {PoolUntested, func(s story) { s.Jobs[len(s.Jobs)-1].Pooled = false }},
		"no outage":                          {PoolUntested, func(s story) { s.Calls[0].Failed = false }},
	} {
		t.Run(name, func(t *testing.T) {
			s := poolStory()
			test.change(s)
			if verdict := Check(s.History); verdict.Count(test.want) == 0 {
				t.Errorf("want %v, got %v", test.want, verdict.Findings)
			}
		})
	}
}
