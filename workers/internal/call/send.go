package call

import (
	"time"

	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

func (c *Call) send(body []byte) provider.Result {
	name, metrics := c.provider(), c.node.Metrics
	c.startedAt = c.node.Clock.Now()
	metrics.QueueWait.WithLabelValues(c.cfg.RunsAt(c.job.Priority).Name).Observe(time.Since(c.job.QueuedAt).Seconds())
	header, endSpan := c.node.Tracer.CallTo(c.job, c.cfg.Providers[name])
	c.request.Set(c.runner.requestCopies(c.job) * int64(len(body)))
	stream := &streamSink{call: c}
	result := c.cfg.Client(name).Do(c.ctx, provider.Call{
		Endpoint: wire.Endpoint(c.job.Endpoint), Model: c.job.Current().Model, Body: body, Stream: c.job.Stream,
		Tenant: c.job.Tenant, Query: c.job.Query, Header: header, InputEstimate: c.job.InputTokens, Reserve: c.reserveAnswer, OnStored: c.storeOwners,
		Drop: c.job.Listed().Drop.List(), Set: c.job.Listed().Set, Flex: c.job.OnFlex(), BesideRelease: c.node.Jobs.BesideRelease,
		OnBodyDropped: c.handOverBody(len(body)),
		OnHeaders: func(limits wire.RateLimits) {
			stream.limits = limits
			c.limiter.Learn(limits, false)
		},
	}, stream)
	c.endedAt = c.node.Clock.Now()
	c.request.Release()
	c.answer.Set(int64(cap(result.Body)))
	if result.Kind == provider.Answered && !c.streamed {
		c.limiter.Learn(stream.limits, true)
	}
	if result.Kind == provider.Answered {
		c.limiter.LearnCounting(c.job, stream.limits)
	}
	endSpan(result.Usage, result.Code)
	metrics.Calls.WithLabelValues(name, result.Kind.String()).Inc()
	metrics.CallDuration.WithLabelValues(name).Observe(c.endedAt.Sub(c.startedAt).Seconds())
	return result
}

// streamSink passes a stream on to the job's owner. The start of a stream already shows that the provider
// answers, so the limiter and the health are told then, and other jobs need not wait for its end.
type streamSink struct {
	call *Call
	// limits are those that the reply's headers stated.
	limits wire.RateLimits
}

func (s *streamSink) Start(header map[string]string) error {
	c := s.call
	c.streamed, c.streamHeader = true, header
	c.node.Metrics.FirstToken.WithLabelValues(c.provider()).Observe(c.node.Clock.Now().Sub(c.startedAt).Seconds())
	c.limiter.Learn(s.limits, true)
	probe := c.probe.Swap(nil)
	if probe != nil {
		c.responded()
	}
	return c.owner.Start(header)
}

// Events may wait for a slow reader, which is not the provider's silence.
func (s *streamSink) Events(sse []byte) error {
	s.call.endSilence(true)
	defer s.call.silence.begin()
	return s.call.owner.Events(sse)
}
