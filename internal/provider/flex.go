package provider

import (
	"context"
	"time"
)

// watchdogFor gives a call on the flex tier at least timeouts.flex for each time-out. The provider may queue it for many
// minutes, even after a stream's first event.
func (c *Client) watchdogFor(ctx context.Context, call *Call) *watchdog {
	if !call.Flex {
		return startWatchdog(ctx, c.timeouts)
	}
	t := c.timeouts
	var raised []string
	for setting, timeout := range map[string]*time.Duration{"timeouts.first_byte": &t.FirstByte, "timeouts.silence": &t.Silence, "timeouts.call": &t.Call} {
		if *timeout < t.Flex {
			*timeout, raised = t.Flex, append(raised, setting)
		}
	}
	w := startWatchdog(ctx, t)
	w.raised = raised
	return w
}

func onFlexTarget(r *errorReply) bool { return r.call.Flex }

func namesServiceTier(r *errorReply) bool { return r.Param == "service_tier" }
