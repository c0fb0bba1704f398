package subjects

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var (
	// ErrLaneClosed means that a lane has no consumer yet, or that it has lapsed.
	ErrLaneClosed = errors.New("the lane has no consumer")
	// ErrLanesTaken means that the queue has as many consumers as it may.
	ErrLanesTaken = errors.New("all lanes are taken")
)

const (
	// laneIdle is how long a lane's consumer outlives its last use.
	laneIdle   = 30 * time.Second
	pullExpiry = 100 * time.Millisecond
)

// Consumer is the name of the lane's consumer. It is a hash, since a name stops at 255 bytes.
func (l Lane) Consumer() string { return DerivedID("lane", l.Quota, l.Priority, l.Tenant) }

// OpenLane makes the lane's pull consumer, unless it exists.
func (b *Bus) OpenLane(ctx context.Context, lane Lane) error {
	ctx, cancel := context.WithTimeout(ctx, 2*tryTimeout)
	defer cancel()
	_, err := b.jsOut.CreateOrUpdateConsumer(ctx, queueStream, jetstream.ConsumerConfig{
		Durable: lane.Consumer(), FilterSubject: lane.subject(),
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: b.cfg.Jobs.Lease,
		// Attempts are counted with the job. MaxDeliver would strand a message, and a message that
		// waits out a delay counts against MaxAckPending.
		MaxDeliver: -1, MaxAckPending: -1,
		InactiveThreshold: laneIdle,
		// Losing a consumer loses no job, and one in memory is much cheaper to make and to ack.
		MemoryStorage: b.queue.direct,
	})
	var refusal *jetstream.APIError
	if errors.As(err, &refusal) && refusal.ErrorCode == jetstream.JSErrCodeMaximumConsumersLimit {
		return ErrLanesTaken
	}
	return err
}

// LaneConsumers names the consumers that the queue has now.
func (b *Bus) LaneConsumers(ctx context.Context) ([]string, error) {
	var reply struct {
		apiError
		Consumers []string `json:"consumers"`
	}
	err := b.callAPI(ctx, "CONSUMER.NAMES."+queueStream, struct{}{}, &reply)
	return reply.Consumers, err
}

// CloseLane deletes a consumer. Its messages stay queued, and those that were taken are delivered
// again by its successor, which the check before a call turns away.
func (b *Bus) CloseLane(ctx context.Context, consumer string) error {
	if err := b.jsOut.DeleteConsumer(ctx, queueStream, consumer); !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	return nil
}

// Delivery is a queue message that a worker has taken, for as long as it renews the lease.
type Delivery struct {
	Seq uint64
	// Again is set if the lane delivered the message before: it was handed back, or a lease ran out.
	Again bool
	// Left counts the messages that the lane had not delivered yet.
	Left int

	bus *Bus
	msg *nats.Msg
}

// Job decodes the message.
func (d *Delivery) Job() (*Job, error) { return decodeJob(d.msg.Data) }

// Renew starts the lease anew.
func (d *Delivery) Renew() { _ = d.bus.out.Publish(d.msg.Reply, []byte("+WPI")) }

// Return hands the message back, at the head of its lane once the delay has passed.
// If that is lost, the lease's end does the same.
func (d *Delivery) Return(delay time.Duration) {
	nak := "-NAK"
	if delay > 0 {
		nak = fmt.Sprintf(`-NAK {"delay": %d}`, delay.Nanoseconds())
	}
	_, _ = d.bus.out.Request(d.msg.Reply, []byte(nak), tryTimeout)
}

// Done removes the message from the queue, with a confirmed ack or, if the lane is gone, by hand.
func (d *Delivery) Done(ctx context.Context) error {
	if _, err := d.bus.out.Request(d.msg.Reply, []byte("+ACK"), tryTimeout); err == nil {
		return nil
	}
	return d.bus.Dequeue(ctx, d.Seq)
}

// Puller takes messages from lanes, one pull at a time. Unlike nats.go's Fetch it keeps a single
// subscription for all pulls and needs no handle per consumer, so its cost is flat in the lanes.
type Puller struct {
	bus   *Bus
	inbox string
	sub   *nats.Subscription
	pulls uint64
}

// NewPuller returns a Puller, which must be closed.
func (b *Bus) NewPuller() (*Puller, error) {
	inbox := b.in.NewInbox()
	sub, err := b.in.SubscribeSync(inbox + ".*")
	if err != nil {
		return nil, err
	}
	return &Puller{bus: b, inbox: inbox, sub: sub}, sub.SetPendingLimits(-1, -1)
}

// Close ends the Puller's subscription.
func (p *Puller) Close() { _ = p.sub.Unsubscribe() }

// Pull takes up to limit messages that are ready in a lane. It does not wait for more.
func (p *Puller) Pull(lane Lane, limit int) ([]*Delivery, error) {
	p.pulls++
	consumer, reply := lane.Consumer(), p.inbox+"."+strconv.FormatUint(p.pulls, 10)
	subject := jetstream.DefaultAPIPrefix + "CONSUMER.MSG.NEXT." + queueStream + "." + consumer
	// With no_wait alone the server answers from a count that lags behind the bell, and misses about
	// one new message in twenty. With an expiry as well, it looks in the stream and then answers.
	request := fmt.Appendf(nil, `{"batch":%d,"no_wait":true,"expires":%d}`, limit, pullExpiry)
	if err := p.bus.in.PublishRequest(subject, reply, request); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	var taken []*Delivery
	for len(taken) < limit {
		msg, err := p.sub.NextMsg(tryTimeout)
		switch {
		case errors.Is(err, nats.ErrNoResponders):
			return taken, ErrLaneClosed
		case err != nil:
			return taken, fmt.Errorf("%w: %w", ErrUnavailable, err)
		case msg.Reply == "" && msg.Subject == reply: // the status that ends this pull
			return taken, pullEnding(msg.Header)
		}
		meta, err := msg.Metadata()
		if err != nil {
			continue // the status of a pull that timed out
		}
		delivery := &Delivery{Seq: meta.Sequence.Stream, Again: meta.NumDelivered > 1, Left: int(meta.NumPending), bus: p.bus, msg: msg}
		if meta.Consumer != consumer {
			go delivery.Return(0) // a late answer to a pull that timed out
			continue
		}
		taken = append(taken, delivery)
	}
	return taken, nil
}

// pullEnding tells a lane that is empty from one that cannot deliver, as after a change of its leader.
func pullEnding(status nats.Header) error {
	switch why := status.Get("Description"); {
	case strings.Contains(why, "Deleted"):
		return ErrLaneClosed
	case status.Get("Status") == "409":
		return fmt.Errorf("%w: %s", ErrUnavailable, why)
	default:
		return nil
	}
}
