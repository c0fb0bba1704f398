package cluster

import (
	"sync/atomic"
	"time"
)

// Clock tells the time of the NATS server, so that workers whose own clocks disagree still agree on when
// a permit starts.
type Clock struct {
	offset atomic.Int64
}

// Now returns the server's time.
func (c *Clock) Now() time.Time {
	return time.Now().Add(time.Duration(c.offset.Load())).UTC()
}

// Adjust takes the server's time from the reply to a request that was sent at asked. The server read its
// clock at some point between then and now, so the offset moves only if it lies outside that range.
func (c *Clock) Adjust(server, asked time.Time) {
	if server.IsZero() {
		return
	}
	least, most := server.Sub(time.Now().UTC()), server.Sub(asked.UTC())
	c.offset.Store(min(max(c.offset.Load(), int64(least)), int64(most)))
}
