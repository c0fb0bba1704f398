package access

import (
	"cmp"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// minDeadline gives a deadline of "0 seconds" the time that a free worker takes to pick a job up.
const minDeadline = 50 * time.Millisecond

// NewJob reads what a request's headers ask of its job, within the caller's rights.
func (who Caller) NewJob(c *web.Ctx, service *jobs.Service) (*jobs.Request, error) {
	if c.Stopping {
		return nil, web.ErrShuttingDown
	}
	priority, err := who.Priority(c.Config, service, c.Get(api.HeaderPriority))
	if err != nil {
		return nil, err
	}
	q := c.NewQuery()
	deadline := func(name string) time.Duration {
		if text := c.Get(name); text != "" {
			return max(q.Seconds(name, text), minDeadline)
		}
		return 0
	}
	request := &jobs.Request{
		Config: c.Config, Tenant: who.Tenant(), Feature: c.Get(api.HeaderFeature), Priority: priority, Models: who.Models(),
		Header: forwardedHeaders(c), IdempotencyKey: c.Get(api.HeaderIdempotencyKey),
		MaxWait: deadline(api.HeaderMaxWait), ExpiresIn: deadline(api.HeaderExpiresIn),
		NoFallback: strings.EqualFold(c.Get(api.HeaderFallback), "none"),
		Session:    jobs.Session{Name: c.Get(api.HeaderSession), Client: clientSession(c)},
	}
	if !request.NoFallback && c.Get(api.HeaderFallback) != "" {
		q.Refuse(api.HeaderFallback, `can only be "none"`)
	}
	return request, q.Err()
}

// Priority returns the priority of new work. One that was asked for must be within the key's
// maximum; a default is lowered to it.
func (who Caller) Priority(cfg *config.Config, service *jobs.Service, asked string) (string, error) {
	priority := asked
	if asked == "" {
		priority = cfg.RunsAt(cmp.Or(who.key.Priority, service.Plans.Of(who.Tenant()).Priority)).Name
	} else if err := jobs.CheckPriority(cfg, asked); err != nil {
		return "", err
	}
	if who.key.MaxPriority == "" {
		return priority, nil
	}
	highest := cfg.RunsAt(who.key.MaxPriority).Name
	rank, _ := cfg.Rank(priority)
	switch most, _ := cfg.Rank(highest); {
	case rank >= most:
		return priority, nil
	case asked == "":
		return highest, nil
	default:
		return "", api.ForbiddenPriority.Refuse("the priority %q is above this key's maximum, %q", asked, highest)
	}
}

// clientSession is the id that Claude Code or Codex sends with every turn. A subagent has a prompt of its own, and
// so counts as another conversation.
func clientSession(c *web.Ctx) string {
	if session := c.Get("X-Claude-Code-Session-Id"); session != "" {
		return session + c.Get("X-Claude-Code-Agent-Id")
	}
	return cmp.Or(c.Get("Thread-Id"), c.Get("Session-Id"), c.Get("Session_id"))
}

func forwardedHeaders(c *web.Ctx) map[string]string {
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
