package containment

import (
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// answer is what held calls and kept jobs alike tell of their end.
type answer struct{ Provider, Text, Code string }

// asker sends a prompt, and returns what waits for its answer.
type asker func(c *testbed.Client, prompt string, fields ...string) func() answer

func askHeld(c *testbed.Client, prompt string, fields ...string) func() answer {
	pending := c.BeginChat(prompt, fields...)
	return func() answer {
		reply := pending.Reply()
		return answer{reply.Header.Get(api.HeaderProvider), reply.Text(), reply.ErrorCode()}
	}
}

func askKept(c *testbed.Client, prompt string, fields ...string) func() answer {
	id := c.Submit(prompt, fields...).ID
	return func() answer {
		c.Wait(id)
		job := c.Job(id)
		got := answer{Provider: job.Provider, Text: c.Result(id).Text()}
		if job.Error != nil {
			got.Code = job.Error.Code
		}
		return got
	}
}

func forHeldAndKept(t *testing.T, test func(*testing.T, asker)) {
	for name, ask := range map[string]asker{"held": askHeld, "kept": askKept} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, ask)
		})
	}
}

func replyWith(text string) func(*testbed.Call) { return func(c *testbed.Call) { c.Reply(text) } }

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
