package workers

import (
	"errors"
	"time"
)

var errLeaseLost = errors.New("the call's lease could not be renewed")

// keepLease renews the call's lease until stop is called. A call that cannot for a whole lease stops,
// since its job and its slot are another worker's by then.
func (c *call) keepLease() (stop func()) {
	length, renewed := c.w.Settings.Current().Jobs.Lease, time.Now()
	ready := make(chan struct{})
	c.lease = time.AfterFunc(length/3, func() {
		<-ready
		began := time.Now()
		if c.delivery != nil && !c.closed.Load() {
			c.delivery.Renew()
		}
		if c.probing.Load() {
			c.w.holdProbe(c.provider, length)
		}
		var err error
		if c.claimed.Load() {
			err = c.courier.beat()
		}
		switch {
		case err == nil:
			renewed = began
		case errors.Is(err, errUnwanted):
			c.abort(err)
		case time.Since(renewed) >= length:
			c.abort(errLeaseLost)
		}
		if !c.closed.Load() {
			c.lease.Reset(max(0, length/3-time.Since(began)))
		}
	})
	close(ready)
	return func() {
		c.closed.Store(true)
		c.lease.Stop()
	}
}
