package held

import (
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

type phase int

const (
	created phase = iota
	offered       // counts as running: a worker that takes an offer sends nothing until it has an answer
	running
	queued
	rerouting // the job's provider was removed, and its model's name is being looked up again
	delayed   // the job waits for a retry, and has no queue message
	ended
)

// state is all that the edge knows about a held job, except for the bytes of its answer.
type state struct {
	cfg     *config.Config // the configuration that the call began with
	job     subjects.Job
	phase   phase
	attempt attempt
	seq     uint64 // the job's queue message, or zero
	// accepted is set once the job has run or been queued. Until then it can be refused, and is not booked.
	accepted, refused bool
	// heardAt is the last sign of the job's worker or queue message. notBefore ends a retry's delay.
	heardAt, notBefore, timerAt time.Time
	waitsUntil                  time.Time         // a max_wait that was spent on the tenant's own limits does not end before this
	nextPeek                    time.Time         // the queue message is not read again before this
	failedPeeks                 int               // in a row
	removed                     []subjects.Target // targets that a worker reported as no longer configured
	lostAt                      subjects.Target   // where a call was last given up with no report of its usage
	lostOn                      *subjects.Member  // the member that had that call, if lostAt is a pool
	stopping                    *api.Refusal      // why the worker was told to stop
	stopBy                      time.Time         // when the job ends even without that worker's report
	ending                      *subjects.Ending
}

// attempt is what has come from the worker's call that is, or last was, the valid one.
type attempt struct {
	worker, call string
	frames       int
	opening      *subjects.Ending
	// These count bytes: received, read by the caller, and reported to the worker as read.
	received, read, reported int64
	midEvent                 bool
	finished                 bool // the worker's last frame has come
}

type eventKind int

const (
	started       eventKind = iota
	frameReceived           // with frame
	callerPolled
	stopRequested // with why
	timerFired    // with ownLimit
	published     // with leg, and seq or err
	peeked        // with seq and err
	rerouted      // with leg, why, and route or err
)

// event and actions are plain structs, not interfaces or lists, so that a step need not allocate.
type event struct {
	kind  eventKind
	now   time.Time
	frame *subjects.Frame
	why   *api.Refusal
	leg   int
	seq   uint64
	route []subjects.Target
	err   error
	// ownLimit is set while the job's tenant waits for its own limits.
	ownLimit bool
}

// actions is what is to be done after a step.
type actions struct {
	reply subjects.Ruling // to the worker whose frame this was
	// discard empties the buffer of the answer, data is added to it, and deliver hands it to the caller.
	discard, deliver       bool
	data                   []byte
	wakeCaller, reportRead bool
	offer, setTimer, abort bool
	abortLeg               int
	dequeue                uint64
	fellBackFrom           string       // a provider, for the metrics
	tookOver               bool         // for the metrics
	publish, peek          bool         // their results come back as published and peeked
	reroute                *api.Refusal // the worker's reason; the result comes back as rerouted
	end, book              bool
	rejournal              bool // the journal's entry no longer says what to book
	answerWaits            bool // none of the answer may go out before the new entry is written
}

func (s *state) inCall() bool  { return s.phase == offered || s.phase == running }
func (s *state) waiting() bool { return s.phase == queued || s.phase == rerouting }

// streamed reports whether the caller may have read a part of the answer.
func (s *state) streamed() bool { return s.attempt.opening != nil && s.attempt.received > 0 }

// estimatedEnding is the ending of a call whose worker did not report its usage.
func (s *state) estimatedEnding(why *api.Refusal, now time.Time) subjects.Ending {
	const streamBytesPerToken = 200 // a streamed event is about this long, and carries about one token
	job := s.job
	if job.Member == nil && s.lostCall() {
		job.Member = s.lostOn
	}
	ending := lifecycle.Ending(s.cfg, &job, why, true, now)
	if !s.inCall() { // the estimate stands for a lost call, which the steps have already
		ending.Steps = s.job.Steps.Refunded(ending.Provider, ending.Model, ending.Usage)
	}
	if s.streamed() {
		ending.Usage.OutputTokens = 1 + s.attempt.received/streamBytesPerToken
		lifecycle.Price(s.cfg, &ending)
	}
	return ending
}

// lostCall reports whether the job's current target may have charged for a call that was given up.
func (s *state) lostCall() bool {
	return s.lostAt.Provider != "" && sameEndpoint(s.lostAt, s.job.Listed())
}

// noteLostCall is for a call that is given up with no report of its usage.
func (s *state) noteLostCall() {
	if s.job.Member != nil || !s.lostCall() {
		s.lostAt, s.lostOn = s.job.Listed(), s.job.Member
	}
}

// chargeLostCall adds such a call to the steps of a job that goes on.
func (t *transition) chargeLostCall() {
	lost := lifecycle.Ending(t.cfg, &t.job, lifecycle.ErrCancelled, true, t.now)
	t.job.Steps = lifecycle.WithLostCall(&t.job, lost.Usage)
}

func sameEndpoint(a, b subjects.Target) bool { return a.Provider == b.Provider && a.Model == b.Model }

// debt is what a keeper must book for a job if its edge dies.
type debt int

const (
	nothing  debt = iota // the job was refused, or its queue message leads to its booking
	noTokens             // the job is booked, but no call of it is under way
	tokens               // a call may have started
)

func (s *state) debt() debt {
	switch {
	case s.refused || s.phase == created:
		return nothing
	case s.inCall() || s.lostCall() || s.phase == ended && s.ending.Usage.InputTokens > 0:
		return tokens
	case s.seq != 0:
		return nothing
	default:
		return noTokens
	}
}

// journalEntry states the job's debt.
func (s *state) journalEntry(now time.Time) subjects.UsageEvent {
	var ending subjects.Ending
	switch {
	case s.ending != nil:
		ending = *s.ending
	case s.debt() == tokens:
		ending = s.estimatedEnding(lifecycle.ErrCancelled, now)
	default:
		ending = lifecycle.Ending(s.cfg, &s.job, lifecycle.ErrCancelled, false, now)
	}
	entry := ending.Event(&s.job.Label)
	entry.Void = s.debt() == nothing
	return entry
}
