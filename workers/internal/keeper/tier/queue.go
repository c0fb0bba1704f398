package tier

import (
	"context"
	"iter"
	"maps"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// mostFeeding bounds how much longer a remote batch waits for the rest of a batch of Sluice's own.
	mostFeeding = time.Minute
	// rereadGap is how often lanes are read from their start in any case. A power cut can put new messages at old sequences.
	rereadGap = time.Hour
)

// bookmarks has a sequence for each lane, after which to go on reading.
type bookmarks map[subjects.Lane]uint64

func (b bookmarks) keepEarliest(lane subjects.Lane, seq uint64) {
	if known, ok := b[lane]; !ok || seq < known {
		b[lane] = seq
	}
}

// queue is the lanes whose jobs can share a remote batch. One round at a time works on it.
type queue struct {
	*Runner
	name subjects.Lane
	// The Runner's lock guards these four.
	busy      bool
	servedAt  time.Time
	rewindAll bool
	rewindTo  bookmarks

	// passed has, for each lane, the sequence up to which its jobs are in intents.
	passed    bookmarks
	rewoundAt time.Time
	// heads saves reading the same bodies at every survey while jobs wait.
	heads map[subjects.Lane]head
	turns turns
	// sentAt is the time of the last batch. leftJobs is set if that had no room for all.
	sentAt   time.Time
	leftJobs bool
}

// head is a lane's first job that is to be sent, without its body, and the lane's length when that was read.
type head struct {
	job        *subjects.Job
	laneLength int
}

func newQueue(r *Runner, name subjects.Lane) *queue {
	return &queue{Runner: r, name: name, rewindTo: bookmarks{}, passed: bookmarks{}, rewoundAt: time.Now(), heads: map[subjects.Lane]head{}}
}

// dropStale carries out the rewinds that were asked for, and forgets the heads of lanes that have changed.
func (q *queue) dropStale(lanes map[subjects.Lane]int) {
	q.mu.Lock()
	all, some := q.rewindAll || time.Since(q.rewoundAt) > rereadGap, q.rewindTo
	q.rewindAll, q.rewindTo = false, bookmarks{}
	q.mu.Unlock()
	if all {
		q.rewoundAt = time.Now()
	}
	for lane, seq := range some {
		q.passed[lane] = min(q.passed[lane], seq)
		delete(q.heads, lane)
	}
	maps.DeleteFunc(q.passed, func(lane subjects.Lane, _ uint64) bool { return all || lanes[lane] == 0 })
	maps.DeleteFunc(q.heads, func(lane subjects.Lane, known head) bool { return all || lanes[lane] != known.laneLength })
}

// serve moves on the jobs that should not wait here, and sends a batch if one is due. lanes has the length of each.
func (q *queue) serve(ctx context.Context, lanes map[subjects.Lane]int) error {
	q.dropStale(lanes)
	ready, oldest, err := q.survey(ctx, lanes)
	if err != nil || len(ready) == 0 || !q.due(oldest, lanes) {
		return err
	}
	return q.send(ctx, ready, oldest)
}

// waiting yields the jobs of a lane that are in no intent, in order. Once the caller asks for the next, a job counts as passed.
func (q *queue) waiting(ctx context.Context, lane subjects.Lane) iter.Seq2[subjects.Queued, error] {
	return func(yield func(subjects.Queued, error) bool) {
		for queued, err := range q.node.Bus.ScanQueue(ctx, lane, q.passed[lane]) {
			if err != nil {
				yield(queued, err)
				return
			}
			if !q.isTaken(queued.Job) && !yield(queued, nil) {
				return
			}
			q.passed[lane] = queued.Seq
		}
	}
}

// survey returns the lanes that have a job to send, and the oldest such job without its body.
func (q *queue) survey(ctx context.Context, lanes map[subjects.Lane]int) (ready []subjects.Lane, oldest *subjects.Job, err error) {
	leave, err := enter(ctx, q.surveys)
	if err != nil {
		return nil, nil, err
	}
	defer leave()
	controls := q.node.Controls.Current() // one view, so that lanes which are resumed together share a batch
	for lane, length := range lanes {
		first, err := q.headOf(ctx, lane, length)
		if err != nil {
			return nil, nil, err
		} else if first == nil || controls.Paused(lane) {
			continue
		}
		ready = append(ready, lane)
		if oldest == nil || first.QueuedAt.Before(oldest.QueuedAt) {
			oldest = first
		}
	}
	return ready, oldest, nil
}

// headOf returns a lane's first job that is to be sent, or nil. A lane's jobs all have the same max_wait, so those that
// are overdue come first, and need no timers.
func (q *queue) headOf(ctx context.Context, lane subjects.Lane, length int) (*subjects.Job, error) {
	if known, ok := q.heads[lane]; ok {
		if event, err := q.obstacle(ctx, known.job); err != nil || event == nil {
			return known.job, err
		}
		delete(q.heads, lane)
	}
	for queued, err := range q.waiting(ctx, lane) {
		if err != nil {
			return nil, err
		}
		job, err := q.withFailures(ctx, queued)
		if err != nil {
			return nil, err
		}
		event, err := q.obstacle(ctx, job)
		if err != nil {
			return nil, err
		} else if event == nil {
			job.Body = nil
			q.heads[lane] = head{job, length}
			return job, nil
		}
		if err := q.divert(ctx, queued, event, nil); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// withFailures returns the job as its state has it, if its message says that it is overdue. A job whose line has failed
// has had its turn, so max_wait no longer applies, but only its state knows of that.
func (q *queue) withFailures(ctx context.Context, queued subjects.Queued) (*subjects.Job, error) {
	if queued.HasNext() || lifecycle.Overdue(queued.Job, true, time.Now()) == nil { // with a next target, a failure moves it
		return queued.Job, nil
	}
	state, err := q.node.Bus.State(ctx, queued.ID)
	if err != nil || state.Leg != queued.Leg {
		return queued.Job, err
	}
	return withState(queued, state).Job, nil
}

// obstacle is the event that takes a waiting job out of the queue, or nil.
func (q *queue) obstacle(ctx context.Context, job *subjects.Job) (lifecycle.Event, error) {
	if overdue := lifecycle.Overdue(job, true, time.Now()); overdue != nil {
		return overdue, nil
	} else if q.node.Paused(job.Lane()) {
		return nil, nil
	} else if q.router.Gone(job.Listed()) {
		return q.router.TargetGone(ctx, job)
	}
	// A job with a max_wait has said how long it sits out an outage.
	allowed := q.allowanceOf(q.name)
	down := allowed.barred || allowed.failures >= q.node.Config().Retry.MaxAttempts && job.MaxWaitEnds().IsZero()
	if down && job.HasNext() && q.now().Before(allowed.Until) {
		return lifecycle.EndpointDown{Why: api.ProviderDown.Refuse("%s", allowed.Reason)}, nil
	}
	return nil, nil
}

// due reports whether the jobs have gathered for long enough, or fill a batch.
func (q *queue) due(oldest *subjects.Job, lanes map[subjects.Lane]int) bool {
	settings := q.settings(q.name)
	if q.now().Before(q.allowanceOf(q.name).Until) {
		return false
	}
	waiting := -q.sum(func(intent *subjects.Intent) int64 {
		if intent.Queue != q.name || !intent.HoldsJobs() {
			return 0
		}
		return int64(intent.Lines)
	})
	for lane, count := range lanes {
		if !q.node.Paused(lane) {
			waiting += int64(count)
		}
	}
	gather := settings.Gather
	if q.feeding(q.name.Quota) {
		gather += mostFeeding
	}
	if maxWait := oldest.Listed().MaxWait; maxWait > 0 {
		gather = min(gather, maxWait/2)
	}
	gathered := time.Since(oldest.QueuedAt) >= gather && time.Since(q.sentAt) >= min(gather, settings.Gather)
	return gathered || q.leftJobs || waiting >= int64(settings.MaxLines)
}
