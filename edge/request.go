package edge

import (
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// newRequest reads what a request's headers ask of its job.
func (e *Edge) newRequest(c *fiber.Ctx, who caller) (*jobs.Request, error) {
	if e.admitting.Err() != nil {
		return nil, errShuttingDown
	}
	priority, err := e.priorityFor(who, c.Get(api.HeaderPriority))
	if err != nil {
		return nil, err
	}
	q := query{c: c}
	deadline := func(name string) time.Duration {
		if text := c.Get(name); text != "" {
			return atLeastAnInstant(q.seconds(name, text))
		}
		return 0
	}
	request := &jobs.Request{
		Tenant: who.tenant(), Feature: c.Get(api.HeaderFeature), Priority: priority,
		Header: forwardedHeaders(c), IdempotencyKey: c.Get(api.HeaderIdempotencyKey),
		MaxWait: deadline(api.HeaderMaxWait), ExpiresIn: deadline(api.HeaderExpiresIn),
		NoFallback: strings.EqualFold(c.Get(api.HeaderFallback), "none"),
	}
	if !request.NoFallback && c.Get(api.HeaderFallback) != "" {
		q.refuse(api.HeaderFallback, `can only be "none"`)
	}
	return request, q.err
}

// atLeastAnInstant gives "0 seconds" the time that it takes a free worker to pick a job up.
func atLeastAnInstant(d time.Duration) time.Duration { return max(d, 50*time.Millisecond) }

func forwardedHeaders(c *fiber.Ctx) map[string]string {
	var forwarded map[string]string
	for key, value := range c.Request().Header.All() {
		name := strings.ToLower(string(key))
		if !wire.Forwarded(name) && name != "traceparent" && name != "tracestate" {
			continue
		}
		if forwarded == nil {
			forwarded = map[string]string{}
		}
		if earlier, repeated := forwarded[name]; repeated {
			forwarded[name] = earlier + "," + string(value)
		} else {
			forwarded[name] = string(value)
		}
	}
	return forwarded
}
