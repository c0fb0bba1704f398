package held

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

// TestMain fixes the seed. The flags -rapid.seed and -rapid.checks override these values.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "3000")
	os.Exit(m.Run())
}

var (
	epoch                     = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	shuttingDown              = api.ShuttingDown.Refuse("this edge is stopping")
	targetA, targetB, targetC = subjects.Target{Provider: "a"}, subjects.Target{Provider: "b"}, subjects.Target{Provider: "c"}
)

func newState(targets ...subjects.Target) state {
	return state{cfg: config.Default(), job: subjects.Job{
		Label: subjects.Label{ID: "job", CreatedAt: epoch}, Edge: "edge", Targets: targets,
		ExpiresAt: epoch.Add(10 * time.Minute), Progress: subjects.Progress{QueuedAt: epoch},
	}}
}

func blockedFrame(leg int, code string) *subjects.Frame {
	frame := &subjects.Frame{Kind: subjects.FrameBlocked, Leg: leg}
	if code != "" {
		frame.Ending = &subjects.Ending{Error: &api.JobError{Code: code, Message: "the worker's reason"}}
	}
	return frame
}

// world plays the runner, NATS, the workers and the caller of one call, and checks every step.
type world struct {
	*rapid.T
	state state
	now   time.Time
	// timer is zero while no timer is set.
	timer time.Time
	// pending has the events that are on their way. Any can come next, come twice or be lost.
	pending []event
	// answers has all that each worker's call has sent, and valid names the call whose frames count.
	answers      map[string][]byte
	valid        string
	buffer, read []byte
	lastSeq      uint64
	// mayHaveRun is set once a worker or the queue is known to have the job.
	mayHaveRun, offerMade, queueFailed bool
	endings, bookings                  int
}

func (w *world) apply(e event) {
	e.now = w.now
	before, route := w.state, slices.Clone(e.route)
	after, do := step(before, e)
	again, doAgain := step(before, e)
	if !reflect.DeepEqual(after, again) || !reflect.DeepEqual(do, doAgain) || !slices.Equal(route, e.route) {
		w.Fatalf("the step is not pure")
	}
	w.state = after
	if w.endings > 0 {
		w.checkAfterEnd(before, e, do)
	} else {
		w.queueFailed = e.kind == published && e.err != nil
		w.mayHaveRun = w.mayHaveRun || do.reply.Verdict == subjects.Proceed || e.kind == published && e.err == nil && e.leg == before.job.Leg
	}
	w.carryOut(e, do)
	if w.offerMade && w.endings == 0 && (w.timer.IsZero() || w.timer.After(after.job.ExpiresAt.Add(reportWait)) && w.timer.After(w.now.Add(reportWait))) {
		w.Fatalf("the timer of an open call is %v", w.timer)
	}
	if (after.ending != nil) != (w.endings == 1) || w.bookings > w.endings {
		w.Fatalf("%d endings and %d bookings, and the caller sees %+v", w.endings, w.bookings, after.ending)
	}
}

// checkAfterEnd allows only a refusing reply, the caller's last read, and the removal of a late message.
func (w *world) checkAfterEnd(before state, e event, do actions) {
	if do.reply.Verdict == subjects.Proceed {
		w.Fatalf("a worker may proceed after the end")
	}
	if e.kind == frameReceived && e.frame.Leg == before.job.Leg && do.reply.Verdict != subjects.Later {
		w.Fatalf("the worker is released before the booking")
	}
	allowed := actions{reply: do.reply, deliver: do.deliver}
	if e.kind == published && do.dequeue != 0 {
		allowed.dequeue = e.seq
	}
	if !reflect.DeepEqual(do, allowed) || w.state.ending != before.ending || w.state.seq != before.seq {
		w.Fatalf("after the end: %+v", do)
	}
}

func (w *world) carryOut(e event, do actions) {
	leg := w.state.job.Leg
	if do.discard {
		w.buffer = nil
	}
	w.buffer = append(w.buffer, do.data...)
	if do.data != nil || do.reply.Verdict == subjects.Proceed {
		if len(w.read) > 0 && w.valid != e.frame.Call {
			w.Fatalf("%s follows what the caller has read from %s", e.frame.Call, w.valid)
		}
		w.valid = e.frame.Call
	}
	if do.deliver {
		w.read, w.buffer = append(w.read, w.buffer...), nil
		if !bytes.HasPrefix(w.answers[w.valid], w.read) {
			w.Fatalf("the caller read %q of %q", w.read, w.answers[w.valid])
		}
	}
	if do.setTimer {
		w.timer = w.state.timerAt
	}
	if do.offer && w.offerMade {
		w.Fatalf("the job is offered twice")
	}
	w.offerMade = w.offerMade || do.offer
	if do.offer && rapid.Bool().Draw(w.T, "offer taken") {
		w.work(leg)
	}
	if e.kind == frameReceived && e.frame.Kind == subjects.FrameCheck && do.reply.Verdict == subjects.Proceed {
		w.send(e.frame.Call, leg)
	}
	failure := func(errs ...error) error { return rapid.SampledFrom(errs).Draw(w.T, "error") }
	if do.publish {
		w.lastSeq++
		w.pending = append(w.pending, event{kind: published, leg: leg, seq: w.lastSeq, err: failure(nil, nil, nil, subjects.ErrUnavailable)})
	}
	if do.peek {
		w.pending = append(w.pending, event{kind: peeked, seq: w.state.seq, err: failure(nil, subjects.ErrNotFound, subjects.ErrUnavailable)})
	}
	if do.reroute != nil {
		route := rapid.SliceOfN(rapid.SampledFrom([]subjects.Target{targetA, targetB, targetC}), 0, 2).Draw(w.T, "route")
		w.pending = append(w.pending, event{kind: rerouted, leg: leg, why: do.reroute, route: route, err: failure(nil, nil, subjects.ErrUnavailable)})
	}
	if do.book {
		w.bookings++
	}
	if do.end {
		w.endings++
		w.timer = time.Time{}
		if refused := !w.offerMade || w.queueFailed && !w.mayHaveRun; !do.book && !refused || do.book && !w.offerMade || !do.wakeCaller {
			w.Fatalf("at the end, refused is %t: %+v", refused, do)
		}
	}
}

func (w *world) newCallID() string {
	id := fmt.Sprint("call", len(w.answers))
	w.answers[id] = nil
	return id
}

// work is a worker that takes an offer.
func (w *world) work(leg int) { w.send(w.newCallID(), leg) }

// send puts all the frames of one worker's call on their way.
func (w *world) send(call string, leg int) {
	if w.answers[call] != nil {
		return // a repeated check
	}
	w.answers[call] = []byte{}
	n := 0
	add := func(frame subjects.Frame) {
		n++
		frame.Leg, frame.Worker, frame.Call, frame.N = leg, "worker", call, n
		if frame.Data != nil {
			frame.Data = fmt.Appendf(nil, "%s.%d ", call, n)
			w.answers[call] = append(w.answers[call], frame.Data...)
		}
		w.pending = append(w.pending, event{kind: frameReceived, frame: &frame})
	}
	last := subjects.Frame{Kind: subjects.FrameEnd, Ending: &subjects.Ending{Status: api.Succeeded, Response: &subjects.Response{}}}
	switch rapid.SampledFrom([]string{"whole", "stream", "again"}).Draw(w.T, "result") {
	case "again":
		next := w.state.job.Progress
		next.Attempts++
		delay := rapid.SampledFrom([]time.Duration{0, 5 * time.Second}).Draw(w.T, "delay")
		add(subjects.Frame{Kind: subjects.FrameAgain, Progress: &next, Delay: delay, HandedBack: rapid.Bool().Draw(w.T, "handed back")})
		return
	case "stream":
		add(subjects.Frame{Kind: subjects.FrameStart, Ending: &subjects.Ending{}})
	default:
		last.Data = []byte{}
	}
	for range rapid.IntRange(0, 3).Draw(w.T, "data frames") {
		add(subjects.Frame{Kind: subjects.FrameData, Data: []byte{}})
	}
	add(last)
}

// fire lets time pass until the timer is due.
func (w *world) fire() {
	if w.timer.After(w.now) {
		w.now = w.timer
	}
	w.timer = time.Time{}
	w.apply(event{kind: timerFired})
}

// move makes one thing happen. Orderly delivery is the likeliest, so that calls get far.
func (w *world) move() {
	leg := max(0, w.state.job.Leg-rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(w.T, "legs behind"))
	frame := func(f *subjects.Frame) { w.apply(event{kind: frameReceived, frame: f}) }
	moves := []string{"next", "next", "next", "next", "next", "poll", "check", "redeliver", "any", "repeat", "lose", "timer", "early timer", "pause", "renew", "decline", "block", "stop"}
	switch move := rapid.SampledFrom(moves).Draw(w.T, "move"); move {
	case "next", "any", "repeat", "lose":
		if len(w.pending) == 0 {
			return
		}
		i := 0
		if move != "next" {
			i = rapid.IntRange(0, len(w.pending)-1).Draw(w.T, "which")
		}
		e := w.pending[i]
		if move != "repeat" {
			w.pending = slices.Delete(w.pending, i, i+1)
		}
		if move != "lose" {
			w.apply(e)
		}
	case "poll":
		w.apply(event{kind: callerPolled})
	case "redeliver":
		w.apply(event{kind: callerPolled})
		w.now = w.now.Add(w.state.cfg.Jobs.Lease)
		fallthrough
	case "check":
		frame(&subjects.Frame{Kind: subjects.FrameCheck, Leg: leg, Worker: "worker", Call: w.newCallID()})
	case "timer":
		w.fire()
	case "early timer":
		w.timer = time.Time{}
		w.apply(event{kind: timerFired})
	case "pause":
		w.now = w.now.Add(w.state.cfg.Jobs.Lease * time.Duration(rapid.IntRange(1, 4).Draw(w.T, "quarters")) / 4)
	case "renew":
		frame(&subjects.Frame{Kind: subjects.FrameRenew, Leg: leg, Worker: "worker", Call: cmp.Or(w.valid, "call0")})
	case "decline":
		frame(&subjects.Frame{Kind: subjects.FrameDeclined, Leg: leg})
	case "block":
		frame(blockedFrame(leg, rapid.SampledFrom([]string{"", api.ProviderDown.Name, api.ProviderRemoved.Name}).Draw(w.T, "code")))
	case "stop":
		w.apply(event{kind: stopRequested, why: rapid.SampledFrom([]*api.Refusal{lifecycle.ErrCancelled, shuttingDown}).Draw(w.T, "why")})
	}
}

func TestACallEndsOnceInAnyOrderOfEvents(t *testing.T) {
	seen := map[string]bool{}
	rapid.Check(t, func(t *rapid.T) {
		w := &world{T: t, now: epoch, answers: map[string][]byte{}}
		w.state = newState([]subjects.Target{targetA, targetB}[:rapid.IntRange(1, 2).Draw(t, "targets")]...)
		w.state.job.MaxWait = rapid.SampledFrom([]time.Duration{0, 10 * time.Second}).Draw(t, "max wait")
		if rapid.IntRange(0, 9).Draw(t, "a move before the start") == 5 {
			w.move()
		}
		w.apply(event{kind: started})
		for range rapid.IntRange(5, 50).Draw(t, "moves") {
			w.move()
		}
		// From here on everything is lost, and the timer alone must end the call.
		for i := 0; w.endings == 0; i++ {
			if i > 200 {
				t.Fatalf("the timer does not end the call: %+v", w.state)
			}
			w.fire()
		}
		w.apply(event{kind: callerPolled})
		ending := w.state.ending
		// A caller who has hung up gets no more of a stream.
		if ending.Error == nil && w.state.stopping == nil && !bytes.Equal(w.read, w.answers[w.valid]) {
			t.Fatalf("the call succeeded with %q of %q", w.read, w.answers[w.valid])
		}
		if ending.Error != nil {
			seen[ending.Error.Code] = true
		}
		seen[string(ending.Status)], seen[fmt.Sprint("booked ", w.bookings)] = true, true
	})
	for _, want := range []string{
		string(api.Succeeded), "booked 0", "booked 1", api.JobCancelled.Name, api.JobExpired.Name, api.MaxWaitPassed.Name, api.ShuttingDown.Name,
		api.StreamInterrupted.Name, api.ProviderDown.Name, api.ProviderRemoved.Name, api.NATSUnavailable.Name,
	} {
		if !seen[want] {
			t.Errorf("no generated call ended as %q", want)
		}
	}
}

// play takes the steps at one moment, and returns the actions of the last.
func play(s state, events ...event) (_ state, do actions) {
	for _, e := range events {
		e.now = epoch
		s, do = step(s, e)
	}
	return s, do
}

func TestWhatFollowsABlockedOffer(t *testing.T) {
	type targets = []subjects.Target
	down, removed := api.ProviderDown.Name, api.ProviderRemoved.Name
	for _, row := range []struct {
		name, code     string
		targets, route targets
		// The job is either queued for a provider or ends with a code.
		queuedFor, endsWith, fellBackFrom string
	}{
		{name: "throttled", targets: targets{targetA}, queuedFor: "a"},
		{name: "throttled, with a next target", targets: targets{targetA, targetB}, queuedFor: "b", fellBackFrom: "a"},
		{name: "down", code: down, targets: targets{targetA}, endsWith: down},
		{name: "down, with a next target", code: down, targets: targets{targetA, targetB}, queuedFor: "b", fellBackFrom: "a"},
		{name: "removed", code: removed, targets: targets{targetA}, endsWith: removed},
		{name: "removed, with a next target", code: removed, targets: targets{targetA, targetB}, queuedFor: "b"},
		{name: "removed, with a new route", code: removed, targets: targets{targetA, targetB}, route: targets{targetC}, queuedFor: "c"},
	} {
		t.Run(row.name, func(t *testing.T) {
			s, do := play(newState(row.targets...), event{kind: started}, event{kind: frameReceived, frame: blockedFrame(0, row.code)})
			if do.reroute != nil {
				s, do = play(s, event{kind: rerouted, why: do.reroute, route: row.route})
			}
			var queuedFor, endsWith string
			if do.publish {
				queuedFor = s.job.Current().Provider
			}
			if do.book {
				endsWith = s.ending.Error.Code
			}
			if queuedFor != row.queuedFor || endsWith != row.endsWith || do.fellBackFrom != row.fellBackFrom {
				t.Errorf("queued for %q, ended with %q, fell back from %q", queuedFor, endsWith, do.fellBackFrom)
			}
		})
	}
}

func TestAJobIsNotRoutedBackToARemovedTarget(t *testing.T) {
	s, _ := play(newState(targetA), event{kind: started})
	for leg, route := range [][]subjects.Target{{targetB}, {targetA}} {
		var do actions
		s, do = play(s, event{kind: frameReceived, frame: blockedFrame(leg, api.ProviderRemoved.Name)})
		s, _ = play(s, event{kind: rerouted, leg: leg, why: do.reroute, route: route})
	}
	if s.ending == nil || s.ending.Error.Code != api.ProviderRemoved.Name || s.ending.Provider != "b" {
		t.Errorf("the job is at %v, with the ending %+v", s.job.Current(), s.ending)
	}
}

func TestOnlyAJobThatWasNeverAcceptedGoesUnbooked(t *testing.T) {
	declined := event{kind: frameReceived, frame: &subjects.Frame{Kind: subjects.FrameDeclined}}
	retried := event{kind: frameReceived, frame: &subjects.Frame{Kind: subjects.FrameAgain, N: 1, Progress: &subjects.Progress{Attempts: 1}}}
	if _, do := play(newState(targetA), event{kind: started}, declined, event{kind: published, err: subjects.ErrFull}); !do.end || do.book {
		t.Errorf("a job that the queue refused: %+v", do)
	}
	if _, do := play(newState(targetA), event{kind: started}, retried, event{kind: published, leg: 1, err: subjects.ErrFull}); !do.end || !do.book {
		t.Errorf("a job whose retry the queue refused: %+v", do)
	}
}

func TestAStreamsStepsDoNotAllocateOrResetTheTimer(t *testing.T) {
	frame := &subjects.Frame{Kind: subjects.FrameStart, N: 1, Ending: &subjects.Ending{}}
	s, _ := play(newState(targetA), event{kind: started}, event{kind: frameReceived, frame: frame})
	frame.Kind, frame.Data = subjects.FrameData, []byte("data")
	allocations := testing.AllocsPerRun(100, func() {
		frame.N++
		now := epoch.Add(time.Duration(frame.N) * time.Millisecond)
		var received, polled actions
		received = s.step(&event{kind: frameReceived, frame: frame, now: now})
		polled = s.step(&event{kind: callerPolled, now: now})
		if received.data == nil || received.setTimer || !polled.deliver {
			t.Fatalf("frame %d: %+v, then %+v", frame.N, received, polled)
		}
	})
	if allocations != 0 {
		t.Errorf("a frame and its read make %v allocations", allocations)
	}
}

func TestACallThatWasGivenUpIsStillEstimated(t *testing.T) {
	frame := func(f subjects.Frame) event { return event{kind: frameReceived, frame: &f} }
	silence, hangUp := event{kind: timerFired}, event{kind: stopRequested, why: lifecycle.ErrCancelled}
	noQueue := event{kind: published, leg: 1, err: subjects.ErrUnavailable}
	for name, row := range map[string]struct {
		events []event
		tokens int64
	}{
		"silence, then no queue":  {[]event{silence, noQueue}, 7},
		"silence, then a hang-up": {[]event{silence, hangUp}, 7},
		"a gap in the frames":     {[]event{frame(subjects.Frame{Kind: subjects.FrameData, N: 2}), noQueue}, 7},
		"a worker that stopped":   {[]event{frame(subjects.Frame{Kind: subjects.FrameAgain, Progress: &subjects.Progress{}, Interrupted: true}), hangUp}, 7},
		"a 429":                   {[]event{frame(subjects.Frame{Kind: subjects.FrameAgain, Progress: &subjects.Progress{}}), hangUp}, 0},
		"another target":          {[]event{silence, frame(*blockedFrame(1, "")), hangUp}, 0},
		"a next worker that made no call": {[]event{
			silence, frame(subjects.Frame{Kind: subjects.FrameCheck, Leg: 1}), frame(subjects.Frame{Kind: subjects.FrameEnd, Leg: 1, N: 1, Ending: &subjects.Ending{}}),
		}, 7},
	} {
		s, do := play(newState(targetA, targetB), event{kind: started})
		s.job.InputTokens = 7
		for _, e := range row.events {
			e.now = epoch.Add(s.cfg.Jobs.Lease)
			s, do = step(s, e)
		}
		if !do.book || s.ending.Usage.InputTokens != row.tokens {
			t.Errorf("after %s: booked is %t, with %+v", name, do.book, s.ending)
		}
	}
}

func TestAPooledStreamWaitsUntilTheJournalNamesItsMember(t *testing.T) {
	east := &subjects.Member{Target: subjects.Target{Provider: "east"}}
	taken := event{kind: frameReceived, frame: &subjects.Frame{Kind: subjects.FrameRenew, Call: "call", Member: east}}
	for _, stream := range []bool{true, false} {
		s := newState(subjects.Target{Provider: "@fleet"})
		s.job.Stream = stream
		s, do := play(s, event{kind: started}, taken)
		if !do.rejournal || do.answerWaits != stream {
			t.Errorf("with stream %v, news of the member leads to %+v", stream, do)
		}
		if _, do = play(s, taken); do.rejournal {
			t.Errorf("with stream %v, the same member is written twice", stream)
		}
	}
}

func TestAnEstimateInAPoolGoesToTheMemberThatHadTheCall(t *testing.T) {
	from := func(member string, f subjects.Frame) event {
		f.Call, f.Member = member, &subjects.Member{Target: subjects.Target{Provider: member}}
		return event{kind: frameReceived, frame: &f}
	}
	offerTaken := from("east", subjects.Frame{Kind: subjects.FrameRenew})
	again := func(interrupted bool) event {
		return from("east", subjects.Frame{Kind: subjects.FrameAgain, Progress: &subjects.Progress{}, Interrupted: interrupted})
	}
	westChecks := from("west", subjects.Frame{Kind: subjects.FrameCheck, Leg: 1})
	westEndsWithNoCall := from("west", subjects.Frame{Kind: subjects.FrameEnd, Leg: 1, N: 1, Ending: &subjects.Ending{Provider: "west"}})
	silence, hangUp := event{kind: timerFired}, event{kind: stopRequested, why: lifecycle.ErrCancelled}
	for name, row := range map[string]struct {
		events []event
		member string
		tokens int64
	}{
		"an offer that was taken":         {[]event{offerTaken}, "east", 7},
		"a hang-up with no report":        {[]event{offerTaken, hangUp, silence}, "east", 7},
		"silence":                         {[]event{offerTaken, silence}, "east", 7},
		"silence, then a hang-up":         {[]event{offerTaken, silence, hangUp}, "east", 7},
		"a worker that stopped":           {[]event{again(true), hangUp}, "east", 7},
		"a 429":                           {[]event{offerTaken, again(false), hangUp}, "@fleet", 0},
		"a second member's call":          {[]event{offerTaken, silence, westChecks}, "west", 7},
		"a second member that made none":  {[]event{offerTaken, silence, westChecks, westEndsWithNoCall}, "east", 7},
		"a late frame of the lost member": {[]event{offerTaken, silence, westChecks, offerTaken}, "west", 7},
	} {
		s, _ := play(newState(subjects.Target{Provider: "@fleet"}), event{kind: started})
		s.job.InputTokens = 7
		now := epoch
		journal := s.journalEntry(now)
		for _, e := range row.events {
			if e.kind == timerFired {
				now = now.Add(s.cfg.Jobs.Lease)
			}
			e.now = now
			var do actions
			if s, do = step(s, e); do.rejournal || do.book {
				journal = s.journalEntry(now)
			}
		}
		if journal.Provider != row.member || journal.InputTokens != row.tokens {
			t.Errorf("after %s: %s is booked %d tokens", name, journal.Provider, journal.InputTokens)
		}
	}
}

// step leaves s as it is, so that a test can compare the states before and after.
func step(s state, e event) (state, actions) {
	do := s.step(&e)
	return s, do
}
