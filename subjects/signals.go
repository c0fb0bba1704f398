package subjects

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects/internal/conn"
	"github.com/sluice-llm/sluice/subjects/internal/format"
)

// Notice is a message to one worker.
type Notice struct {
	// Booked lists calls whose usage their edge has booked.
	Booked []string `json:"booked,omitempty"`
	// Read says how many bytes of a Call's answer the caller has read.
	Call string `json:"call,omitempty"`
	Read int64  `json:"read,omitempty"`
}

// Notify sends a notice to a worker. It can be lost.
func (b *Bus) Notify(worker string, notice Notice) {
	_ = b.send(workerPrefix+worker, "", &notice, nil)
}

// RunsCall asks a worker whether one of its calls is still running. An error means that it did not answer.
func (b *Bus) RunsCall(ctx context.Context, worker, call string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, min(conn.TryTimeout, b.cfg.Jobs.Lease/3))
	defer cancel()
	reply, err := b.conn.Out.RequestWithContext(ctx, workerPrefix+worker, format.Encode(&Notice{Call: call}, nil))
	return err == nil && string(reply.Data) == "true", err
}

type abort struct {
	Job string `json:"job"`
	Leg int    `json:"leg"`
}

// Abort tells whichever worker runs a held job to stop, if the job's Leg there is at most leg.
func (b *Bus) Abort(id string, leg int) {
	_ = b.send(abortSubject, "", &abort{id, leg}, nil)
}

// SignalHandler receives a worker's signals one at a time, in order of arrival, so an offer never
// overtakes the notification of a job that was queued before it. No method may block.
type SignalHandler interface {
	// Ring and Wake both report that a job was queued. Every worker gets Ring, to update its counts. Then one worker
	// gets Wake, to look for work.
	Ring(lane Lane)
	Wake(lane Lane)
	Offer(job *Job)
	// Abort says that a job's calls with a Leg of at most leg are no longer wanted.
	Abort(id string, leg int)
	Notice(Notice)
	RunsCall(call string) bool
	// Poll asks for a heartbeat.
	Poll()
}

// Listener is a worker's set of subscriptions.
type Listener struct {
	// forWork are the subscriptions that bring the worker new work.
	forWork, others []*nats.Subscription
	done            chan struct{}
	running         sync.WaitGroup
}

// ListenAsWorker passes a worker's signals to it.
func (b *Bus) ListenAsWorker(id string, worker SignalHandler) (*Listener, error) {
	listener := &Listener{done: make(chan struct{})}
	signals := make(chan *nats.Msg, 1<<16)
	var failed error
	subscribe := func(subject, group string) *nats.Subscription {
		sub, err := b.conn.In.ChanQueueSubscribe(subject, group, signals)
		failed = errors.Join(failed, err)
		return sub
	}
	listener.others = []*nats.Subscription{
		subscribe(queueNotify+">", ""), subscribe(workerPrefix+id, ""), subscribe(abortSubject, ""), subscribe(pollSubject, ""),
		subscribe(doneNotify+"*.*."+string(api.Cancelled), ""), subscribe(doneNotify+"*.*."+string(api.Expired), ""),
	}
	listener.forWork = []*nats.Subscription{subscribe(queueNotify+">", workersGroup), subscribe(offerSubject, workersGroup)}
	listener.running.Go(func() {
		for {
			select {
			case msg := <-signals:
				b.signal(worker, msg)
			case <-listener.done:
				return
			}
		}
	})
	if failed != nil {
		listener.Close()
		return nil, failed
	}
	_ = b.conn.In.FlushTimeout(conn.TryTimeout)
	return listener, nil
}

func (b *Bus) signal(worker SignalHandler, msg *nats.Msg) {
	switch subject := msg.Subject; {
	case subject == offerSubject:
		if job, err := decodeJob(msg.Data); err == nil {
			worker.Offer(job)
		} else if msg.Reply != "" {
			_ = b.conn.Out.Publish(msg.Reply, nil) // the edge queues it, for a worker that can read it
		}
	case strings.HasPrefix(subject, queueNotify):
		lane, ok := parseLane(subject[len(queueNotify):])
		ok = ok && !lane.Batched()
		if ok && msg.Sub.Queue != "" {
			worker.Wake(lane)
		} else if ok {
			worker.Ring(lane)
		}
	case strings.HasPrefix(subject, doneNotify):
		if _, id, ok := parseDoneNotify(subject); ok {
			worker.Abort(id, math.MaxInt)
		}
	case subject == abortSubject:
		var order abort
		if _, err := format.Decode(msg.Data, &order); err == nil {
			worker.Abort(order.Job, order.Leg)
		}
	case subject == pollSubject:
		worker.Poll()
	default:
		var notice Notice
		if _, err := format.Decode(msg.Data, &notice); err == nil && msg.Reply != "" {
			_ = b.conn.Out.Publish(msg.Reply, strconv.AppendBool(nil, worker.RunsCall(notice.Call)))
		} else if err == nil {
			worker.Notice(notice)
		}
	}
}

// StopWork leaves new work to the other workers. Offers that are on their way still arrive.
func (l *Listener) StopWork() {
	for _, sub := range l.forWork {
		_ = sub.Drain()
	}
}

// Close ends all the subscriptions.
func (l *Listener) Close() {
	for _, sub := range append(l.forWork, l.others...) {
		_ = sub.Unsubscribe()
	}
	close(l.done)
	l.running.Wait()
}
