package call

import (
	"context"
	"errors"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/provider"
)

// Refuse ends the job without a call, and closes the call.
func (c *Call) Refuse(why *api.Refusal) {
	defer c.Close()
	defer c.keepLease()()
	defer c.runner.Recover(c.failAfterPanic)
	claimed := c.claim()
	if claimed {
		c.follow(lifecycle.Stopped{Why: why}, nil)
	}
}

// closePass charges the tenant for the call that has just ended.
func (c *Call) closePass(result *provider.Result) {
	switch {
	case c.Pass == nil:
	case result.Kind == provider.Aborted && errors.Is(context.Cause(c.ctx), errLeaseLost):
		c.Pass.Return() // to the others this worker was dead, and the provider may have finished the call
	default:
		c.Pass.Finish(result, c.endingWith(*result).Usage)
	}
}
