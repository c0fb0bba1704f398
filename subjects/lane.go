package subjects

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/subjects/internal/conn"
	"github.com/sluice-llm/sluice/subjects/internal/consumer"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

var (
	// ErrLaneClosed means that a lane has no consumer yet, or that its consumer has expired.
	ErrLaneClosed = errors.New("the lane has no consumer")
	// ErrLanesTaken means that the queue has as many consumers as it may.
	ErrLanesTaken = errors.New("all lanes are taken")
)

// laneIdle is how long a lane's consumer outlives its last use.
const laneIdle = 30 * time.Second

// Consumer is the name of the lane's consumer. It is a hash, since a name stops at 255 bytes.
func (l Lane) Consumer() string {
	if l.Branch != "" {
		return DerivedID("lane", l.Quota, l.Priority, l.Tenant, l.Branch)
	}
	return DerivedID("lane", l.Quota, l.Priority, l.Tenant)
}

// OpenLane makes the lane's pull consumer, unless it exists.
func (b *Bus) OpenLane(ctx context.Context, lane Lane) error {
	ctx, cancel := context.WithTimeout(ctx, 2*conn.TryTimeout)
	defer cancel()
	_, err := b.conn.JSOut.CreateOrUpdateConsumer(ctx, queueStream, jetstream.ConsumerConfig{
		Durable: lane.Consumer(), FilterSubject: lane.subject(),
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: b.cfg.Jobs.Lease,
		// Attempts are counted with the job, so neither limit is set. MaxDeliver would strand a message,
		// and messages that wait out a delay would use up MaxAckPending.
		MaxDeliver: -1, MaxAckPending: -1,
		InactiveThreshold: laneIdle,
		// Losing a consumer loses no job, and one in memory is much cheaper to make and to ack.
		MemoryStorage: b.queue.Direct,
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
		conn.APIError
		Consumers []string `json:"consumers"`
	}
	err := b.conn.CallAPI(ctx, "CONSUMER.NAMES."+queueStream, struct{}{}, &reply)
	return reply.Consumers, err
}

// CloseLane deletes the consumer of that name. Its messages stay queued. The lane's next consumer also delivers those
// that are running now, and the check before each call rejects these duplicates.
func (b *Bus) CloseLane(ctx context.Context, name string) error {
	if err := b.conn.JSOut.DeleteConsumer(ctx, queueStream, name); !errors.Is(err, jetstream.ErrConsumerNotFound) {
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

	bus      *Bus
	msg      *nats.Msg
	storedAt time.Time
	// reconnects is the connection's count of them when the message was pulled.
	reconnects uint64
}

// Job decodes the message.
func (d *Delivery) Job() (*Job, error) { return decodeJob(d.msg.Data) }

// DropBody frees the message's bytes, after which Job cannot be called.
func (d *Delivery) DropBody() { d.msg.Data = nil }

// Renew restarts the lease.
func (d *Delivery) Renew() { _ = d.bus.conn.Out.Publish(d.msg.Reply, []byte("+WPI")) }

// Return hands the message back, to be at the head of its lane once the delay has passed. If the request
// is lost, the message comes back when its lease ends.
func (d *Delivery) Return(delay time.Duration) { consumer.Nak(d.bus.conn, d.msg, delay) }

// Done removes the message from the queue with a confirmed ack or, if the lane's consumer is gone, by deleting it.
// An ack names only a sequence, so none is sent after a reconnect: NATS may have lost power meanwhile.
func (d *Delivery) Done(ctx context.Context) error {
	if out := d.bus.conn.Out; out.Stats().Reconnects == d.reconnects {
		if _, err := out.Request(d.msg.Reply, []byte("+ACK"), conn.TryTimeout); err == nil {
			return nil
		}
	}
	return d.bus.queue.RemoveIf(ctx, d.Seq, store.StoredAt(d.storedAt))
}

// Puller takes messages from lanes, one pull at a time. Its cost does not grow with the number of lanes.
type Puller struct {
	bus    *Bus
	puller *consumer.Puller
}

// NewPuller returns a Puller, which must be closed.
func (b *Bus) NewPuller() (*Puller, error) {
	puller, err := consumer.NewPuller(b.conn, queueStream)
	if err != nil {
		return nil, err
	}
	return &Puller{bus: b, puller: puller}, nil
}

// Close ends the Puller's subscription.
func (p *Puller) Close() { p.puller.Close() }

// Pull takes up to limit messages that are ready in a lane. It does not wait for more.
func (p *Puller) Pull(lane Lane, limit int) ([]*Delivery, error) {
	var taken []*Delivery
	reconnects := p.bus.conn.Out.Stats().Reconnects
	err := p.puller.Pull(lane.Consumer(), limit, func(msg *nats.Msg, meta *nats.MsgMetadata) {
		taken = append(taken, &Delivery{
			Seq: meta.Sequence.Stream, Again: meta.NumDelivered > 1, Left: int(meta.NumPending),
			bus: p.bus, msg: msg, storedAt: meta.Timestamp, reconnects: reconnects,
		})
	})
	if errors.Is(err, consumer.ErrMissing) {
		err = ErrLaneClosed
	}
	return taken, err
}
