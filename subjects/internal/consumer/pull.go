package consumer

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/subjects/internal/conn"
)

// ErrMissing means that a consumer does not exist, or was deleted during the pull.
var ErrMissing = errors.New("no such consumer")

const pullExpiry = 100 * time.Millisecond

// Puller takes messages from a stream's consumers, one pull at a time. Unlike nats.go's Fetch, it keeps
// one subscription for all pulls and needs no handle per consumer.
type Puller struct {
	conn   *conn.Conn
	stream string
	inbox  string
	sub    *nats.Subscription
	pulls  uint64
}

// NewPuller returns a Puller, which must be closed.
func NewPuller(c *conn.Conn, stream string) (*Puller, error) {
	inbox := c.In.NewInbox()
	sub, err := c.In.SubscribeSync(inbox + ".*")
	if err != nil {
		return nil, err
	}
	return &Puller{conn: c, stream: stream, inbox: inbox, sub: sub}, sub.SetPendingLimits(-1, -1)
}

// Close ends the Puller's subscription.
func (p *Puller) Close() { _ = p.sub.Unsubscribe() }

// Pull passes to take up to limit messages that the named consumer has ready. It does not wait for more.
func (p *Puller) Pull(name string, limit int, take func(*nats.Msg, *nats.MsgMetadata)) error {
	p.pulls++
	reply := p.inbox + "." + strconv.FormatUint(p.pulls, 10)
	subject := jetstream.DefaultAPIPrefix + "CONSUMER.MSG.NEXT." + p.stream + "." + name
	// With no_wait alone, the server answers from a count that lags behind the stream's notification, and
	// misses about one new message in twenty. With an expiry as well, it looks in the stream first.
	request := fmt.Appendf(nil, `{"batch":%d,"no_wait":true,"expires":%d}`, limit, pullExpiry)
	if err := p.conn.In.PublishRequest(subject, reply, request); err != nil {
		return fmt.Errorf("%w: %w", conn.ErrUnavailable, err)
	}
	for taken := 0; taken < limit; {
		msg, err := p.sub.NextMsg(conn.TryTimeout)
		switch {
		case errors.Is(err, nats.ErrNoResponders):
			return ErrMissing
		case err != nil:
			return fmt.Errorf("%w: %w", conn.ErrUnavailable, err)
		case msg.Reply == "" && msg.Subject == reply: // the status that ends this pull
			return statusError(msg.Header)
		}
		meta, err := msg.Metadata()
		if err != nil {
			continue // the status of an earlier pull that timed out
		}
		if meta.Consumer != name {
			go Nak(p.conn, msg, 0) // a late answer to an earlier pull that timed out
			continue
		}
		take(msg, meta)
		taken++
	}
	return nil
}

// statusError is nil for a consumer that is empty, and an error for one that cannot deliver, as after
// a change of its leader.
func statusError(status nats.Header) error {
	switch why := status.Get("Description"); {
	case strings.Contains(why, "Deleted"):
		return ErrMissing
	case status.Get("Status") == "409":
		return fmt.Errorf("%w: %s", conn.ErrUnavailable, why)
	default:
		return nil
	}
}

// Nak has a pulled message delivered again after a delay, and waits for the server to confirm that.
func Nak(c *conn.Conn, msg *nats.Msg, delay time.Duration) {
	nak := "-NAK"
	if delay > 0 {
		nak = fmt.Sprintf(`-NAK {"delay": %d}`, delay.Nanoseconds())
	}
	_, _ = c.Out.Request(msg.Reply, []byte(nak), conn.TryTimeout)
}
