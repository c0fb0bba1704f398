package call

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
)

const (
	// A request is in memory as it came and as it is sent. A translation adds its middle form, and a
	// target's drop and set each write it once more.
	passedCopies, translatedCopies = 2, 4
	// answerCopies allows for a buffer that grows, or for a translation.
	answerCopies = 2
	// smallBody is the size up to which a request and its copies claim no room, and are not worth dropping.
	smallBody = 4 << 10
	// maxRereads is how many calls read their queue message again at once. An outage can move them all together.
	maxRereads = 8
)

// Reserve claims the room that a job's call needs for its request, and never waits. If there is none, the job must
// be declined or postponed. Otherwise the claim goes to Open, or is released.
func (r *Runner) Reserve(job *subjects.Job) (room *memory.Claim, found bool) {
	room = r.node.Memory.Claim(memory.Sending, job.Tenant)
	return room, room.Try(r.requestBytes(job))
}

// RoomCheck returns a function that reports whether Reserve would find room for a job like this one.
func (r *Runner) RoomCheck(job *subjects.Job) func() bool {
	room, bytes := r.node.Memory.Claim(memory.Sending, job.Tenant), r.requestBytes(job)
	return func() bool { return room.HasRoom(bytes) }
}

func (r *Runner) requestBytes(job *subjects.Job) int64 {
	// An older release does not say how large a blob is. Its characters are a guess, which send corrects.
	return r.requestCopies(job) * cmp.Or(int64(len(job.Body)), job.BlobBytes, job.RequestChars)
}

func (r *Runner) requestCopies(job *subjects.Job) int64 {
	server, target := wire.ServerOf(r.router.Current().Providers[job.Current().Provider]), job.Listed()
	if server.Takes(wire.Endpoint(job.Endpoint)) && target.Drop == "" && target.Set == "" {
		return passedCopies
	}
	return translatedCopies
}

// reserveAnswer waits for room for the provider's answer, which stays unread in its socket meanwhile.
func (c *Call) reserveAnswer(ctx context.Context, bytes int64) error {
	return c.answer.Wait(ctx, answerCopies*bytes)
}

// handOverBody leaves the provider's client with the only reference to a body, which it drops once that is sent.
// It returns what to call then, or nil for a small body. A retry gets the body again from the queue or the edge.
func (c *Call) handOverBody(size int) (onDropped func()) {
	if size <= smallBody {
		return nil
	}
	c.job.Body = nil
	if c.message != nil {
		c.message.DropBody()
	}
	return c.request.Release
}

// requeue finishes a move. It reads the job's body back from its queue message, if the call has dropped it.
func (k *keptJob) requeue(state subjects.State) error {
	job := *k.job
	if job.Body == nil && job.Blob == "" {
		k.runner.rereads <- struct{}{}
		defer func() { <-k.runner.rereads }()
		queued, err := k.node.Bus.PeekJob(k.node.Running, job.ID, k.message.Seq)
		if err != nil {
			return err
		}
		job.Body = queued.Body
	}
	return k.runner.router.Requeue(k.node.Running, job, state)
}

// transcript is a kept job's stream, from which its whole answer is put together. It stays in memory while there
// is room to spare, and is otherwise read back from the stored chunks.
type transcript struct {
	room   *memory.Claim
	events []byte
	size   int64
}

func (t *transcript) add(sse []byte) {
	whole := int64(len(t.events)) == t.size
	t.size += int64(len(sse))
	if whole {
		t.events = append(t.events, sse...)
	}
	if whole && !t.room.Spare(int64(cap(t.events))) {
		t.events = nil
		t.room.Release()
	}
}

var errChunksMissing = errors.New("the stored chunks are not the whole stream")

// streamedEvents returns all that the call has streamed. Its permit is closed by now, so it may wait for room.
func (k *keptJob) streamedEvents() ([]byte, error) {
	t := &k.transcript
	if int64(len(t.events)) == t.size {
		return t.events, nil
	}
	if err := k.reserveAnswer(k.ctx, t.size); err != nil {
		return nil, err
	}
	// The answer is paid for, so reading it is tried for a whole lease. A replica may lack the newest chunks.
	for giveUp := time.Now().Add(k.node.Lease()); ; {
		events, err := k.node.Bus.StreamedEvents(k.ctx, k.job.ID, k.id)
		if err == nil && int64(len(events)) == t.size {
			return events, nil
		}
		if time.Now().After(giveUp) || !async.Sleep(k.ctx, cluster.RetryPause) {
			return nil, cmp.Or(err, errChunksMissing)
		}
	}
}
