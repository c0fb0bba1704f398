package lifecycle

import (
	"reflect"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

var (
	queuedAt = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	now      = queuedAt.Add(time.Minute)
)

// situation is a set of the facts about a job that a decision can depend on.
type situation int

const (
	kept situation = 1 << iota
	held
	withNextTarget
	onLastTarget
	// The facts below hold only where a row asks for them. A member "east" runs a job that is inPool, and a target
	// withOptions has max_wait and falls back on a prompt that is too long.
	inPool
	withOptions
	withShorterHeader
	always situation = 0
)

// jobsIn returns a job for each situation that has all of the given facts. Each is at its second target,
// after three failed calls of which one was on this target.
func jobsIn(facts situation) (jobs []*subjects.Job) {
	for _, s := range []situation{kept | withNextTarget, kept | onLastTarget, held | withNextTarget, held | onLastTarget} {
		s |= facts & (inPool | withOptions | withShorterHeader)
		if s&facts != facts {
			continue
		}
		job := &subjects.Job{
			Targets:  []subjects.Target{{Provider: "first"}, {Provider: "second"}},
			Progress: subjects.Progress{Leg: 4, Target: 1, Attempts: 3, Failures: 1, QueuedAt: queuedAt},
		}
		if s&held != 0 {
			job.Edge = "edge"
		}
		if s&withNextTarget != 0 {
			job.Targets = append(job.Targets, subjects.Target{Provider: "third"})
		}
		if s&inPool != 0 {
			job.Targets[1].Provider, job.Member = "@fleet", &subjects.Member{Key: "east/", Target: subjects.Target{Provider: "east"}}
		}
		if s&withOptions != 0 {
			job.Targets[1].MaxWait, job.Targets[1].FallbackOn = time.Minute, config.ContextLength
		}
		if s&withShorterHeader != 0 {
			job.MaxWait = time.Second
		}
		jobs = append(jobs, job)
	}
	return jobs
}

func TestWhatFollowsEachEvent(t *testing.T) {
	// After the job's second failure on its target, the backoff is at most two seconds.
	retry := config.Retry{MaxAttempts: 3, Base: time.Second, Cap: time.Minute, FallbackAfter: 5 * time.Second}
	why, route := api.Internal.Refuse("the event's own reason"), []subjects.Target{{Provider: "new"}}
	var (
		waitsFor = func(delay time.Duration) Decision {
			return Decision{Action: Wait, Progress: subjects.Progress{Leg: 4, Target: 1, Attempts: 3, Failures: 1, QueuedAt: queuedAt}, Delay: delay}
		}
		retriesAfter = func(delay time.Duration) Decision {
			return Decision{Action: Retry, Progress: subjects.Progress{Leg: 4, Target: 1, Attempts: 4, Failures: 2, QueuedAt: queuedAt}, Delay: delay}
		}
		endsFor = func(why *api.Refusal) Decision { return Decision{Action: End, Why: why} }

		waits               = waitsFor(0)
		isTakenOver         = Decision{Action: Wait, Progress: subjects.Progress{Leg: 4, Target: 1, Attempts: 3, Failures: 1, Takeovers: 1, QueuedAt: queuedAt}}
		moves               = Decision{Action: Move, Progress: subjects.Progress{Leg: 5, Target: 2, Attempts: 3, QueuedAt: now}}
		movesAfterAnAttempt = Decision{Action: Move, Progress: subjects.Progress{Leg: 5, Target: 2, Attempts: 4, QueuedAt: now}}
		takesTheNewRoute    = Decision{Action: Move, Progress: subjects.Progress{Leg: 5, Target: 0, Attempts: 3, QueuedAt: now}, Route: route}
		endsWithItsResult   = Decision{Action: End}

		// With westIsLeft a member is up that has not failed the job. With allTried each one that is up has.
		westIsLeft, allTried = OtherMembers{Up: true, Tried: "east/", Branch: "own/west/"}, OtherMembers{Up: true, Tried: "west/\neast/"}
		goesWest             = func(failures int) Decision {
			return Decision{Action: Move, Progress: subjects.Progress{
				Leg: 5, Target: 1, Attempts: 4, Failures: failures, QueuedAt: queuedAt, Branch: "own/west/", Tried: "east/",
			}}
		}
		startsAnotherRound = Decision{Action: Retry, Progress: subjects.Progress{Leg: 4, Target: 1, Attempts: 4, Failures: 2, QueuedAt: queuedAt, Tried: "east/"}}
	)
	for _, row := range []struct {
		name  string
		event Event
		job   situation
		// lastAttempt lowers max_attempts so that the next failure reaches it.
		lastAttempt bool
		want        Decision
	}{
		{"an answer", Answered{}, always, false, endsWithItsResult},
		{"a fault of the request", Rejected{}, always, false, endsWithItsResult},
		{"a stream that broke", StreamBroke{}, always, false, endsWithItsResult},

		{"a rejection that fallback_on names", Rejected{Cause: config.ContextLength}, withOptions | withNextTarget, false, movesAfterAnAttempt},
		{"the same from a pool's member", Rejected{Cause: config.ContextLength}, inPool | withOptions | withNextTarget, false, movesAfterAnAttempt},
		{"the same on the last target", Rejected{Cause: config.ContextLength}, withOptions | onLastTarget, false, endsWithItsResult},
		{"the same without fallback_on", Rejected{Cause: config.ContextLength}, always, false, endsWithItsResult},
		{"a rejection for another cause", Rejected{Cause: config.ContentFilter}, withOptions, false, endsWithItsResult},
		{"a rejection for no known cause", Rejected{}, withOptions, false, endsWithItsResult},

		{"a member's failure", Failed{OtherMembers: westIsLeft, RetryAfter: time.Hour}, inPool, false, goesWest(2)},
		{"a member's outage", Failed{OtherMembers: westIsLeft, Down: true}, inPool, true, goesWest(1)},
		{"the last failure allowed in a pool", Failed{OtherMembers: westIsLeft}, inPool | withNextTarget, true, movesAfterAnAttempt},
		{"the last failure allowed in the last pool", Failed{OtherMembers: westIsLeft}, inPool | onLastTarget, true, endsWithItsResult},
		{"the last member's failure", Failed{OtherMembers: allTried}, inPool | withNextTarget, false, movesAfterAnAttempt},
		{"the last member's failure in the last pool", Failed{OtherMembers: allTried}, inPool | onLastTarget, false, startsAnotherRound},
		{"a held job's last member is down, and others are up", Failed{OtherMembers: allTried, Down: true}, inPool | held | onLastTarget, false, startsAnotherRound},
		{"a kept job's last member is down, and others are up", Failed{OtherMembers: allTried, Down: true}, inPool | kept | onLastTarget, true, waits},
		{"a held job's failure with every member down", Failed{Down: true}, inPool | held | onLastTarget, false, endsWithItsResult},
		{"a kept job's failure with every member down", Failed{Down: true}, inPool | kept | onLastTarget, false, waits},

		{"a throttle of up to fallback_after", Throttled{For: 5 * time.Second}, always, false, waits},
		{"a longer throttle", Throttled{For: 5*time.Second + 1}, withNextTarget, false, moves},
		{"a throttle of unknown length", Throttled{For: Indefinitely}, withNextTarget, false, moves},
		{"a throttle of the last target", Throttled{For: Indefinitely}, onLastTarget, true, waits},

		{"a failure", Failed{}, withNextTarget, false, movesAfterAnAttempt},
		{"a failure in an outage", Failed{Down: true}, withNextTarget, true, movesAfterAnAttempt},
		{"a failure of the last target", Failed{Jitter: 0.25}, onLastTarget, false, retriesAfter(500 * time.Millisecond)},
		{"a Retry-After below the backoff", Failed{Jitter: 0.75, RetryAfter: time.Second}, onLastTarget, false, retriesAfter(1500 * time.Millisecond)},
		{"a Retry-After above the backoff", Failed{Jitter: 0.75, RetryAfter: 9 * time.Second}, onLastTarget, false, retriesAfter(9 * time.Second)},
		{"a Retry-After above the cap", Failed{RetryAfter: time.Hour}, onLastTarget, false, retriesAfter(time.Minute)},
		{"the last failure allowed", Failed{}, onLastTarget, true, endsWithItsResult},
		{"a held job's failure in an outage", Failed{Down: true}, held | onLastTarget, false, endsWithItsResult},
		{"a kept job's failure in an outage", Failed{Down: true, OtherProbeBy: 7 * time.Second}, kept | onLastTarget, true, waitsFor(7 * time.Second)},
		{"a backoff past the next probe", Failed{Down: true, Jitter: 0.5, OtherProbeBy: 1}, kept | onLastTarget, false, waitsFor(time.Second)},

		{"an outage", EndpointDown{Why: why}, withNextTarget, false, moves},
		{"an outage of a kept job's last target", EndpointDown{Why: why}, kept | onLastTarget, false, waits},
		{"an outage of a held job's last target", EndpointDown{Why: why}, held | onLastTarget, false, endsFor(why)},

		{"a removed target, with a new route", TargetGone{Why: why, Route: route}, always, false, takesTheNewRoute},
		{"a removed target, with no route", TargetGone{Why: why}, withNextTarget, false, moves},
		{"a removed last target, with no route", TargetGone{Why: why}, onLastTarget, false, endsFor(why)},

		{"max_wait", WaitedTooLong{}, withNextTarget, false, moves},
		{"max_wait on the last target", WaitedTooLong{}, onLastTarget, false, endsFor(errWaitedTooLong)},
		{"the last target's own max_wait", WaitedTooLong{}, withOptions | onLastTarget, false, endsFor(errTargetTooSlow)},
		{"max_wait spent on the tenant's own limit", WaitedTooLong{ForOwnLimit: true}, withOptions, false, waitsFor(shortestFurtherWait)},
		{"a header's too", WaitedTooLong{ForOwnLimit: true}, withShorterHeader | withNextTarget, false, waitsFor(shortestFurtherWait)},
		{"but not on the last target", WaitedTooLong{ForOwnLimit: true}, withShorterHeader | onLastTarget, false, endsFor(errWaitedTooLong)},
		{"a header that is shorter than that", WaitedTooLong{}, withOptions | withShorterHeader | onLastTarget, false, endsFor(errWaitedTooLong)},
		{"expiry", Expired{}, always, false, endsFor(errExpired)},
		{"a stop", Stopped{Why: why}, always, false, endsFor(why)},

		{"a lost worker", WorkerLost{}, always, true, waits},
		{"a worker lost in a kept stream", WorkerLost{Streamed: true}, kept, false, waits},
		{"a worker lost in a held stream", WorkerLost{Streamed: true}, held, false, endsFor(errWorkerLost)},
		{"a takeover", TakenOver{}, always, true, isTakenOver},
		{"a takeover of a kept stream", TakenOver{Streamed: true}, kept, false, isTakenOver},
		{"a takeover of a held stream", TakenOver{Streamed: true}, held, false, endsFor(errWorkerLost)},
		{"a panic", Panicked{}, always, false, endsFor(errPanicked)},
		{"lost frames", FramesLost{}, held, true, waits},
		{"frames lost in a stream", FramesLost{Streamed: true}, held, false, endsFor(errFramesLost)},
	} {
		t.Run(row.name, func(t *testing.T) {
			retry := retry
			if row.lastAttempt {
				retry.MaxAttempts = 2
			}
			for _, job := range jobsIn(row.job) {
				if got := Next(job, row.event, retry, now); !reflect.DeepEqual(got, row.want) {
					t.Errorf("held %t, next target %t:\n got %+v\nwant %+v", job.Held(), job.HasNext(), got, row.want)
				}
			}
		})
	}
}

func TestDeadlines(t *testing.T) {
	const expiresIn = time.Hour
	for _, row := range []struct {
		name     string
		maxWait  time.Duration
		failures int
		waiting  bool
		after    time.Duration
		want     Event
	}{
		{"no max_wait", 0, 0, true, expiresIn, Expired{}},
		{"waiting for a turn", time.Minute, 0, true, time.Minute, WaitedTooLong{}},
		{"in a call", time.Minute, 0, false, expiresIn, Expired{}},
		{"waiting for a retry", time.Minute, 1, true, expiresIn, Expired{}},
		{"max_wait ends with the job", expiresIn, 0, true, expiresIn, Expired{}},
		{"max_wait outlasts the job", 2 * expiresIn, 0, true, expiresIn, Expired{}},
	} {
		t.Run(row.name, func(t *testing.T) {
			job := &subjects.Job{
				ExpiresAt: queuedAt.Add(expiresIn), MaxWait: row.maxWait, Progress: subjects.Progress{Failures: row.failures, QueuedAt: queuedAt},
			}
			due := queuedAt.Add(row.after)
			if at, event := Deadline(job, row.waiting); !at.Equal(due) || event != row.want {
				t.Errorf("the deadline is %T after %v", event, at.Sub(queuedAt))
			}
			if event := Overdue(job, row.waiting, due.Add(-1)); event != nil {
				t.Errorf("%T is overdue before its time", event)
			}
			if event := Overdue(job, row.waiting, due); event != row.want {
				t.Errorf("at the deadline, %T is overdue", event)
			}
			if event := Overdue(job, row.waiting, job.ExpiresAt); event != (Expired{}) {
				t.Errorf("at expiry, %T is overdue", event)
			}
		})
	}
}

func TestEndingsOfSluicesOwn(t *testing.T) {
	for _, row := range []struct {
		why    *api.Refusal
		code   api.Code
		status api.JobStatus
	}{
		{ErrCancelled, api.JobCancelled, api.Cancelled},
		{api.LineCancelled.Refuse("line"), api.LineCancelled, api.Cancelled},
		{errExpired, api.JobExpired, api.Expired},
		{api.LineExpired.Refuse("line"), api.LineExpired, api.Expired},
		{errWaitedTooLong, api.MaxWaitPassed, api.Expired},
		{errWorkerLost, api.StreamInterrupted, api.Failed},
		{errFramesLost, api.StreamInterrupted, api.Failed},
	} {
		job := jobsIn(always)[0]
		job.CreatedAt, job.InputTokens = queuedAt, 70
		want := subjects.Ending{
			Status: row.status, EndedAt: now, Provider: "second", Attempts: 3, QueueMS: 60_000,
			Error: &api.JobError{Code: row.code.Name, Message: row.why.Message},
		}
		if got := Ending(config.Default(), job, row.why, false, now); !reflect.DeepEqual(got, want) {
			t.Errorf("outside a call:\n got %+v\nwant %+v", got, want)
		}
		want.Attempts, want.Usage = 4, subjects.Consumption{InputTokens: 70, Estimated: true}
		want.Steps = &subjects.Steps{List: []subjects.Step{{Provider: "second", ErrorCode: row.code.Name}}}
		if got := Ending(config.Default(), job, row.why, true, now); !reflect.DeepEqual(got, want) {
			t.Errorf("in a call:\n got %+v\nwant %+v", got, want)
		}
	}
}

func TestTheFourthTakeoverEndsAJobAtWhicheverTargetsTheyHappened(t *testing.T) {
	for _, job := range jobsIn(withNextTarget) {
		for _, event := range []Event{TakenOver{}, WorkerLost{}, TakenOver{}, Failed{}, TakenOver{}, WorkerLost{}} {
			next := Next(job, event, config.Retry{}, now)
			if next.Action == End {
				t.Fatalf("%T ended a job with %d takeovers", event, job.Takeovers)
			}
			job.Progress = next.Progress
		}
		if got := Next(job, TakenOver{}, config.Retry{}, now); got.Why != errTooManyTakeovers {
			t.Errorf("held %t: got %+v", job.Held(), got)
		}
	}
}
