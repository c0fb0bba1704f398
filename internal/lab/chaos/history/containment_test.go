package history

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
)

// siege is a good story that goes on with a job for a broken model, and a quiet call each second from 20 s to 70 s.
type siege struct {
	story
	broken *Job
	quiet  []*Job
}

func goodSiege() siege {
	s := siege{story: goodStory(), broken: &Job{Name: "broken", Kind: Kept, Attack: BrokenModel}}
	s.Rules.Quiet, s.Rules.Attacks = "quiet", []Attack{BrokenModel}
	s.add(s.broken, "shared", 19*second)
	s.Calls[len(s.Calls)-1].Failed, s.broken.Readings, s.broken.Waits = true, nil, nil
	s.Outcomes[len(s.Outcomes)-1].Status, s.Feed[len(s.Feed)-1].Status, s.Ledger[len(s.Ledger)-1].Status = api.Failed, api.Failed, api.Failed
	for at := 20 * second; at < 70*second; at += second {
		job := &Job{Name: fmt.Sprint("q", at), Kind: Held, Tenant: "quiet", Sent: at, Answered: at + second}
		s.add(job, "shared", at)
		s.quiet = append(s.quiet, job)
	}
	return s
}

func (s siege) refuse(call int) {
	job := s.quiet[call]
	job.Readings, job.Answered, job.Refusals = nil, 0, []Refusal{{Status: 503, Code: "provider_down"}}
}

func (s siege) kill(role Role, start, end Time) {
	s.Faults = append(s.Faults, Fault{Action: Kill, Role: role, Start: start, End: end})
}

func TestHarmToTheQuietTenantIsFound(t *testing.T) {
	for name, test := range map[string]struct {
		want   Breach
		change func(siege)
	}{
		"refused":                     {QuietHarmed, func(s siege) { s.refuse(0) }},
		"never answered":              {QuietHarmed, func(s siege) { s.quiet[0].Readings, s.quiet[0].Answered = nil, 0 }},
		"answered late":               {QuietHarmed, func(s siege) { s.quiet[0].Answered = s.quiet[0].Sent + QuietWithin + 1 }},
		"refused after the recovery":  {QuietHarmed, func(s siege) { s.refuse(0); s.kill(Edge, second, 20*second-Recovery-1) }},
		"refused before a fault":      {QuietHarmed, func(s siege) { s.refuse(0); s.kill(Edge, 20*second+QuietWithin+1, 30*second) }},
		"refused for the database":    {QuietHarmed, func(s siege) { s.refuse(0); s.kill(Postgres, 19*second, 21*second) }},
		"faults excuse nearly all":    {Untested, func(s siege) { s.kill(NATS, second, 40*second) }},
		"no quiet calls":              {Untested, func(s siege) { s.Rules.Quiet = "absent" }},
		"an attack never arrives":     {Untested, func(s siege) { s.Rules.Attacks = append(s.Rules.Attacks, UnreadStreams) }},
		"an attack ends too early":    {Untested, func(s siege) { s.End = 20 * second }},
		"a healthy model's job fails": {WrongOutcome, func(s siege) { s.broken.Attack = LargeBodies }},
		"a job fails with no call": {WrongOutcome, func(s siege) {
			s.Calls = slices.DeleteFunc(s.Calls, func(call *Call) bool { return call.Job == s.broken.Name })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := goodSiege()
			test.change(s)
			if verdict := Check(s.History); verdict.Count(test.want) == 0 {
				t.Errorf("want %v, got %v", test.want, verdict.Findings)
			}
		})
	}
}

func TestFaultsExcuseTheQuietCallsThatTheyCanReach(t *testing.T) {
	for name, test := range map[string]struct {
		judged int
		change func(siege)
	}{
		"nothing amiss":           {50, func(siege) {}},
		"answered just in time":   {50, func(s siege) { s.quiet[0].Answered = s.quiet[0].Sent + QuietWithin }},
		"refused in the recovery": {49, func(s siege) { s.refuse(0); s.kill(Worker, second, 20*second-Recovery) }},
		"refused during a slow restart": {49, func(s siege) {
			s.refuse(0)
			s.kill(Edge, second, 2*second)
			s.Ready = 20*second - Recovery
		}},
		"a fault begins meanwhile": {49, func(s siege) {
			s.refuse(49)
			s.kill(Edge, 69*second+QuietWithin, 80*second)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := goodSiege()
			test.change(s)
			if verdict := Check(s.History); len(verdict.Findings) > 0 || verdict.QuietCalls != test.judged {
				t.Errorf("judged %d calls, want %d; found %v", verdict.QuietCalls, test.judged, verdict.Findings)
			}
		})
	}
}
