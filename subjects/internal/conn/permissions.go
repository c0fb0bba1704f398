package conn

import (
	"errors"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// MayPublish finds out whether NATS lets this user publish to a subject. A refused request would only time out.
// It sends an empty message that no stream stores. Call it while nothing else uses the connection.
func (c *Conn) MayPublish(subject string) (bool, error) {
	err := c.Out.PublishMsg(&nats.Msg{Subject: subject, Header: nats.Header{jetstream.ExpectedStreamHeader: {"none"}}})
	if err == nil {
		err = c.Out.FlushTimeout(TryTimeout) // a refusal comes before the reply to this
	}
	if err != nil {
		return false, c.Unavailable(err)
	}
	return !c.Refused(subject), nil
}

// Refused reports whether the connection's last error is that it may not publish to the subject.
func (c *Conn) Refused(subject string) bool {
	last := c.Out.LastError()
	return errors.Is(last, nats.ErrPermissionViolation) && strings.Contains(last.Error(), strconv.Quote(subject))
}
