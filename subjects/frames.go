package subjects

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice-llm/sluice/subjects/internal/conn"
	"github.com/sluice-llm/sluice/subjects/internal/format"
)

// FrameKind says what a frame is for.
type FrameKind string

// The frames of one call are numbered from 1, without gaps.
const (
	// FrameStart opens a stream. It carries the Ending as far as it is known.
	FrameStart FrameKind = "start"
	// FrameData carries the next bytes of the answer.
	FrameData FrameKind = "data"
	// FrameEnd carries the Ending, and the last bytes of a whole answer.
	FrameEnd FrameKind = "end"
	// FrameAgain says that the job will be tried again at Progress, after Delay. With HandedBack set, the
	// worker has returned the queue message; otherwise the edge queues the job again.
	FrameAgain FrameKind = "again"
)

// These frames have no number.
const (
	// FrameDeclined answers an offer that the worker will not run now.
	FrameDeclined FrameKind = "declined"
	// FrameCheck asks, before a call, whether the job may run.
	FrameCheck FrameKind = "check"
	// FrameRenew renews a call's lease, and asks whether it is still wanted. It also tells the edge which member of a
	// pool has taken an offer.
	FrameRenew FrameKind = "beat"
	// FrameBlocked says that the job's quota will not run it soon. If the provider is down, Ending says
	// why.
	FrameBlocked FrameKind = "blocked"
	// FramePing asks whether the edge still holds the job.
	FramePing FrameKind = "probe"
	// FrameBundle carries Data frames of several calls. Only a job with Bundles set has its frames sent so.
	FrameBundle FrameKind = "bundle"
)

// FrameBytes is the most data that one frame carries, and FrameWindow the most that a worker sends
// ahead of what the caller has read.
const (
	FrameBytes  = 128 << 10
	FrameWindow = 2 * FrameBytes
)

// Frame is a message from a worker about one job: to the edge that holds it, or to the chunks stream.
type Frame struct {
	Kind   FrameKind `json:"kind"`
	Job    string    `json:"job"`
	Leg    int       `json:"leg,omitempty"`
	Worker string    `json:"worker,omitempty"`
	Call   string    `json:"call,omitempty"`
	N      int       `json:"n,omitempty"`
	// Total is the length of a whole answer, on its Data frames. An older worker leaves it out.
	Total int64 `json:"total,omitempty"`
	// Compressed can be set only on a bundle.
	Compressed bool `json:"compressed,omitempty"`
	// More is set on a Data frame that ends within an event.
	More       bool          `json:"more,omitempty"`
	Ending     *Ending       `json:"ending,omitempty"`
	Progress   *Progress     `json:"progress,omitempty"`
	Delay      time.Duration `json:"delay_ns,omitempty"`
	HandedBack bool          `json:"kept,omitempty"`
	// Interrupted is set on an Again frame if the worker cut its call short, which the provider may charge for.
	Interrupted bool `json:"interrupted,omitempty"`
	// Quota is set on an Again frame if the job's target now spends another quota, in whose queue it belongs.
	Quota string `json:"quota,omitempty"`
	// Member is the member of a pool that the call goes to. Data frames leave it out.
	Member *Member `json:"member,omitempty"`

	Data []byte `json:"-"`
	// Lent is set on a frame from a bundle. It and its Data are valid only until its receiver returns.
	Lent bool `json:"-"`
}

// Verdict is an edge's decision on whether a call may start or continue.
type Verdict string

const (
	// Proceed means that the call is the job's current one.
	Proceed Verdict = "proceed"
	// Later means that the job is not to be called now, but its message is still valid.
	Later Verdict = "later"
	// Gone means that the job has ended or was queued again, and that the edge books its usage.
	Gone Verdict = "gone"
)

// Ruling is an edge's reply to any frame that is sent with AskEdge.
type Ruling struct {
	Verdict  Verdict       `json:"verdict"`
	Progress Progress      `json:"progress"`
	Delay    time.Duration `json:"delay_ns,omitempty"`
	// Read counts the bytes that the caller has read.
	Read int64 `json:"read,omitempty"`
	// TakesQuota, in the reply to a check, says that the edge follows Frame.Quota. The first release does not.
	TakesQuota bool `json:"takes_quota,omitempty"`
}

// SendFrame sends a frame to an edge. It can be lost.
func (b *Bus) SendFrame(edge string, frame *Frame) error {
	return b.send(edgePrefix+edge, "", frame, frame.Data)
}

// AskEdge sends a frame to an edge and waits a short time for its reply.
func (b *Bus) AskEdge(ctx context.Context, edge string, frame *Frame) (Ruling, error) {
	ctx, cancel := context.WithTimeout(ctx, min(conn.TryTimeout, b.cfg.Jobs.Lease/3))
	defer cancel()
	var ruling Ruling
	reply, err := b.conn.Out.RequestWithContext(ctx, edgePrefix+edge, format.Encode(frame, frame.Data))
	if err == nil {
		_, err = format.Decode(reply.Data, &ruling)
	}
	return ruling, err
}

// ErrNoWorkers means that no worker is running.
var ErrNoWorkers = errors.New("no worker is running")

// ListenAsEdge passes an edge's frames to receive, one at a time, and sends what it returns to a worker
// that waits for a reply. An offer that no worker received comes back as a FrameDeclined.
func (b *Bus) ListenAsEdge(edge string, receive func(*Frame) Ruling) (stop func(), err error) {
	var bundles unbundler
	stopFrames, err := b.listen(edgePrefix+edge, "", func(msg *nats.Msg) {
		frame := new(Frame)
		var err error
		frame.Data, err = format.Decode(msg.Data, frame)
		if err != nil {
			return
		}
		if frame.Kind == FrameBundle {
			bundles.each(frame, receive)
			return
		}
		ruling := receive(frame)
		if msg.Reply != "" {
			_ = b.send(msg.Reply, "", new(ruling), nil)
		}
	})
	if err != nil {
		return nil, err
	}
	// The server reports "no responders" only to a subscription of the connection that published.
	unheard, err := b.conn.Out.Subscribe(unheardSubject(edge, "*"), func(msg *nats.Msg) {
		receive(&Frame{Kind: FrameDeclined, Job: msg.Subject[len(unheardSubject(edge, "")):]})
	})
	if err != nil {
		stopFrames()
		return nil, err
	}
	return func() { stopFrames(); _ = unheard.Unsubscribe() }, nil
}

func unheardSubject(edge, id string) string { return edgePrefix + edge + "." + id }

// Offer asks one worker to run a held job at once, without the queue. Its body must have been
// through OffloadBody.
func (b *Bus) Offer(job *Job) error {
	if err := b.send(offerSubject, unheardSubject(job.Edge, job.ID), job, job.Body); err != nil {
		return errors.Join(ErrUnavailable, err)
	}
	return nil
}
