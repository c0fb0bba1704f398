package call

import (
	"errors"
	"time"
)

var errLeaseLost = errors.New("the call's lease could not be renewed")

// keepLease renews the call's message, probe and claim until stop is called. A call that cannot confirm its
// claim for a whole lease is aborted, since another worker has its job and its slot by then.
func (c *Call) keepLease() (stop func()) {
	length, renewed := c.node.Lease(), time.Now()
	var timer *time.Timer
	timerSet := make(chan struct{})
	timer = time.AfterFunc(length/3, func() {
		defer c.runner.Recover(func() { c.abort(errPanicked) })
		<-timerSet
		began := time.Now()
		if c.message != nil && !c.closed.Load() {
			c.message.Renew()
		}
		if probe := c.probe.Load(); probe != nil {
			probe.Renew()
		}
		var err error
		if c.claimed.Load() {
			err = c.owner.confirm()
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
			timer.Reset(max(0, length/3-time.Since(began)))
		}
	})
	close(timerSet)
	return func() {
		c.closed.Store(true)
		timer.Stop()
	}
}
