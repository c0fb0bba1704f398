package call

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/provider"
)

const (
	// readerPatience is how long a stream may wait for its caller, in all, before it must give its slot to another tenant.
	readerPatience = 3 * time.Second
	readerCheck    = 250 * time.Millisecond
)

var errUnread = api.StreamInterrupted.Refuse("the stream was not being read, and another tenant was waiting for its slot")

func (c *Call) sendInSlot(body []byte, loading time.Duration) provider.Result {
	defer c.Dispatcher.Occupy(c.message, loading)()
	c.permit.Start()
	c.silence.endpoint = c.job.Destination()
	c.silence.begin()
	result := c.send(body)
	c.endSilence(result.Kind == provider.Answered)
	return result
}

// awaitReader waits for the caller to read more, or for a short time.
func (h *heldJob) awaitReader(ctx context.Context) error {
	began := time.Now()
	select {
	case <-h.readMore:
	case <-time.After(readerCheck):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	h.stalled += time.Since(began)
	if h.streamed && h.stalled > readerPatience && h.Dispatcher.SlotWanted(h.job.Tenant) {
		h.abort(errUnread)
		return errUnread
	}
	return nil
}
