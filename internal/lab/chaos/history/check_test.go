package history

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
)

const second = time.Second

// story is a history that keeps every promise until a test changes it.
type story struct{ *History }

func goodStory() story {
	s := story{&History{Start: second, End: 11 * second, Rules: Rules{
		Lease: 3 * second, Contested: "scarce", Weights: map[string]float64{"high": 3, "low": 1}, FloodCap: 2,
		Limits: map[string]Limit{"scarce": {PerSecond: 10, Concurrency: 2}},
	}}}
	for _, kind := range []Kind{Kept, KeptStream, Held, HeldStream} {
		s.add(&Job{Name: string(kind), Kind: kind}, "free", 2*second)
	}
	for i := range 80 {
		job := &Job{Name: fmt.Sprint("b", i), Kind: Backlog, Tenant: "big", Priority: "high"}
		if i%4 == 0 {
			job.Tenant, job.Priority = "small", "low"
		}
		s.add(job, "scarce", 3*second+Time(i)*second/10)
	}
	return s
}

// add gives a job a call at that time, and all that follows from it.
func (s story) add(job *Job, provider string, at Time) {
	job.ID = "job_" + job.Name
	call := &Call{Job: job.Name, Provider: provider, Start: at, End: at + second/20, Answer: "one " + job.Name, Tokens: Amounts{1, 5, 2}}
	job.Readings = []Reading{{Text: call.Answer, Ending: Complete}}
	s.Jobs, s.Calls = append(s.Jobs, job), append(s.Calls, call)
	s.Ledger = append(s.Ledger, Row{ID: job.ID, Name: job.Name, Provider: provider, Status: api.Succeeded, Amounts: call.Tokens})
	if !job.Kind.IsHeld() {
		job.Accepted = Time(len(s.Jobs))
		job.Waits = []Wait{{Topic: api.AIReady, Start: second, End: call.End, Signal: api.Succeeded, Read: api.Succeeded}}
		outcome := Outcome{ID: job.ID, Name: job.Name, Status: api.Succeeded, Provider: provider, At: call.End}
		s.Outcomes, s.Feed = append(s.Outcomes, outcome), append(s.Feed, outcome)
	}
	s.report()
}

func (s story) report() {
	s.Reported = Amounts{}
	for _, row := range s.Ledger {
		s.Reported = Amounts{s.Reported.Requests + 1, s.Reported.Input + row.Input, s.Reported.Output + row.Output}
	}
}

// The places of the first four jobs, and of their calls and rows.
const kept, keptStream, held, heldStream, firstBacklog = 0, 1, 2, 3, 4

// repeat puts another call a second before the job's first.
func (s story) repeat(job int) *Call {
	first := *s.Calls[job]
	first.Start, first.End, first.Answer = first.Start-second, first.End-second, "two "+first.Job
	s.Calls = slices.Insert(s.Calls, 0, &first)
	return &first
}

// fault lasts until the two-second mark.
func (s story) fault(action Action, role Role, start Time) {
	s.Faults = append(s.Faults, Fault{Action: action, Role: role, Start: start, End: 2 * second})
}

func (s story) retime(at func(i int) Time) {
	for i, call := range s.Calls[firstBacklog:] {
		call.Start, call.End = at(i), at(i)+time.Microsecond
	}
}

func TestEachBreachIsFound(t *testing.T) {
	for name, test := range map[string]struct {
		want   Breach
		change func(story)
	}{
		"no outcome":            {Lost, func(s story) { s.Outcomes = s.Outcomes[1:] }},
		"unknown after its 202": {Lost, func(s story) { s.Jobs[kept].Refusals = []Refusal{{Status: 404, Code: "job_not_found"}} }},
		"stored twice":          {DoubleOutcome, func(s story) { s.Outcomes = append(s.Outcomes, s.Outcomes[kept]) }},
		"another job's id":      {DoubleOutcome, func(s story) { s.Jobs[kept].ID = "job_other" }},
		"seen otherwise":        {DoubleOutcome, func(s story) { s.Feed[kept].Status = api.Cancelled }},
		"two whole answers": {DoubleOutcome, func(s story) {
			s.Jobs[keptStream].Readings = append(s.Jobs[keptStream].Readings, Reading{Text: s.repeat(keptStream).Answer, Ending: Complete})
		}},
		"cancelled by no one":  {WrongOutcome, func(s story) { s.Outcomes[kept].Status = api.Cancelled }},
		"another job's answer": {WrongAnswer, func(s story) { s.Jobs[held].Readings[0].Text = s.Calls[kept].Answer }},
		"success with no call": {WrongAnswer, func(s story) { s.Calls, s.Jobs[kept].Readings = s.Calls[1:], nil }},
		"repeat with no fault": {NeedlessCall, func(s story) { s.repeat(kept) }},
		"repeat for the database": {NeedlessCall, func(s story) {
			s.repeat(kept)
			s.fault(Kill, Postgres, second)
		}},
		"call after the end": {NeedlessCall, func(s story) { s.Outcomes[kept].At = second / 2 }},
		"stream just closes": {CutStream, func(s story) { s.Jobs[heldStream].Readings[0] = Reading{Text: "one", Ending: Closed} }},
		"stream ends early":  {CutStream, func(s story) { s.Jobs[keptStream].Readings[0].Text = "one" }},
		"two calls' text":    {JoinedStream, func(s story) { s.Jobs[heldStream].Readings[0].Text = "one " + s.repeat(heldStream).Answer }},
		"too fast":           {OverLimit, func(s story) { s.retime(func(i int) Time { return 3*second + Time(i)*second/12 }) }},
		"too many at once":   {OverLimit, func(s story) { s.Calls[firstBacklog].End, s.Calls[firstBacklog+1].End = s.End, s.End }},
		"too slow":           {UnusedQuota, func(s story) { s.retime(func(i int) Time { return 3*second + Time(i)*second/5 }) }},
		"weights ignored":    {UnfairShare, func(s story) { s.Rules.Weights["high"] = 1 }},
		"a tenant starves": {UnfairShare, func(s story) {
			s.Jobs = append(s.Jobs, &Job{Name: "starved", Kind: Backlog, Tenant: "third", Priority: "low"})
		}},
		"overtaken":     {OutOfOrder, func(s story) { s.Jobs[firstBacklog+41].Accepted = 1 }},
		"never woken":   {HangingWaiter, func(s story) { s.Jobs[kept].Unfinished = "a signal" }},
		"held for ever": {HangingWaiter, func(s story) { s.Jobs[held].Unfinished = "its answer" }},
		"late waiter times out": {HangingWaiter, func(s story) {
			s.Jobs[kept].Waits = append(s.Jobs[kept].Waits, Wait{Topic: api.AIReady, Start: 5 * second, End: 30 * second})
		}},
		"signal before outcome": {EarlySignal, func(s story) { s.Jobs[kept].Waits[0].Read = api.Running }},
		"signal before inputs":  {EarlySignal, func(s story) { s.Jobs[kept].Waits[0] = Wait{Topic: api.CoreReady, Signal: api.Waiting} }},
		"missing from the feed": {FeedGap, func(s story) { s.Feed = s.Feed[1:] }},
		"not booked":            {WrongLedger, func(s story) { s.Ledger = s.Ledger[1:]; s.report() }},
		"held call not booked":  {WrongLedger, func(s story) { s.Ledger = slices.Delete(s.Ledger, held, held+1); s.report() }},
		"booked twice":          {WrongLedger, func(s story) { s.Ledger = append(s.Ledger, s.Ledger[held]); s.report() }},
		"wrong provider":        {WrongLedger, func(s story) { s.Ledger[held].Provider = "scarce" }},
		"wrong tokens":          {WrongLedger, func(s story) { s.Ledger[kept].Output++; s.report() }},
		"answer booked as free": {WrongLedger, func(s story) { s.Ledger[held].Status, s.Ledger[held].Input = api.Cancelled, 0; s.report() }},
		"text in a row":         {WrongLedger, func(s story) { s.Ledger[kept].HasText = true }},
		"report is off":         {WrongLedger, func(s story) { s.Reported.Requests++ }},
		"cap ignored": {Unbounded, func(s story) {
			for i := range 20 {
				s.Jobs = append(s.Jobs, &Job{Name: fmt.Sprint("f", i), Kind: Flood, Accepted: second})
			}
		}},
		"message left behind": {Unbounded, func(s story) { s.LeftInQueue = map[string]uint64{"lane": 1} }},
		"refusal has no code": {NoReason, func(s story) { s.Jobs[kept].Refusals = []Refusal{{Status: 503}} }},
	} {
		t.Run(name, func(t *testing.T) {
			s := goodStory()
			test.change(s)
			if verdict := Check(s.History); verdict.Count(test.want) == 0 {
				t.Errorf("want %v, got %v", test.want, verdict.Findings)
			}
		})
	}
}

func TestWhatThePromisesAllowIsNoBreach(t *testing.T) {
	for name, change := range map[string]func(story){
		"nothing amiss":          func(story) {},
		"repeat after a failure": func(s story) { s.repeat(kept).Failed = true },
		"repeat after a death":   func(s story) { s.repeat(kept); s.fault(Kill, Worker, second) },
		"late call of a frozen worker": func(s story) {
			s.Outcomes[kept].At = second / 2
			s.fault(Freeze, Worker, 1)
		},
		"stream ends in an error": func(s story) { s.Jobs[heldStream].Readings[0] = Reading{Text: "one", Ending: Error} },
		"connection breaks":       func(s story) { s.Jobs[heldStream].Readings[0] = Reading{Ending: Broken} },
		"early waiter times out":  func(s story) { s.Jobs[kept].Waits = append(s.Jobs[kept].Waits, Wait{Topic: api.AIReady, Start: 1}) },
		"refused with a reason": func(s story) {
			s.Jobs = append(s.Jobs, &Job{Name: "f", Kind: Flood, Refusals: []Refusal{{Status: 429, Code: "tenant_queue_full"}}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := goodStory()
			change(s)
			if findings := Check(s.History).Findings; len(findings) > 0 {
				t.Error(findings)
			}
		})
	}
}

func TestFigures(t *testing.T) {
	s := goodStory()
	s.repeat(kept)
	s.fault(Kill, Worker, second)
	s.End = 20 * second
	want := Figures{KeptJobs: 82, HeldCalls: 2, Streams: 2, Faults: 1, RepeatedCalls: 1, LedgerRows: 84, LongestStall: 9050 * time.Millisecond}
	if got := Check(s.History).Figures; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
