package subjects

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
)

// besideReleasedEdge reports whether an edge of the first release may be connected. Such an edge announces nothing,
// but it alone listens for every job's readiness. So NATS answers "no responders" exactly when there is none.
func (b *Bus) besideReleasedEdge(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := b.conn.Out.RequestWithContext(ctx, readyNotify+"probe", nil)
	return !errors.Is(err, nats.ErrNoResponders)
}
