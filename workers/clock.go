package workers

import (
	"sync/atomic"
	"time"
)

// serverClock tells the time of the NATS server, so that workers whose own clocks disagree still
// agree on when a permit starts.
type serverClock struct {
	offset atomic.Int64
}

func (c *serverClock) now() time.Time {
	return time.Now().Add(time.Duration(c.offset.Load())).UTC()
}

// adjust takes in the server's time from a reply. The clock moves only if it must: the server read its
// time at some point between the request and now.
func (c *serverClock) adjust(server, asked time.Time) {
	if server.IsZero() {
		return
	}
	least, most := server.Sub(time.Now().UTC()), server.Sub(asked.UTC())
	c.offset.Store(min(max(c.offset.Load(), int64(least)), int64(most)))
}
