package pools

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// rig is Sluice with the providers a, b, c and backup. Each has the same limits, and holds its calls until told otherwise.
type rig struct {
	*testbed.Client
	t               *testing.T
	sluice          *testbed.Sluice
	limits          string
	a, b, c, backup *testbed.Provider
}

const (
	threeMembers = "pools: {fleet: {members: [{provider: a}, {provider: b}, {provider: c}]}}\n"
	onlyThePool  = "models: {'*': [{pool: fleet}]}\n"
	thenBackup   = "models: {'*': [{pool: fleet}, {provider: backup}]}\n"
)

func start(t *testing.T, limits, config string) *rig {
	t.Parallel()
	r := &rig{t: t, limits: limits, a: testbed.NewProvider(t), b: testbed.NewProvider(t), c: testbed.NewProvider(t), backup: testbed.NewProvider(t)}
	r.sluice = testbed.Serve(t, r.config(config))
	r.Client = r.sluice.Client()
	return r
}

func (r *rig) config(rest string) string {
	var text strings.Builder
	text.WriteString("providers:\n")
	for name, provider := range r.providers() {
		fmt.Fprintf(&text, "  %s: {base_url: %s/v1, limits: {%s}}\n", name, provider.URL, r.limits)
	}
	return text.String() + rest
}

func (r *rig) providers() map[string]*testbed.Provider {
	return map[string]*testbed.Provider{"a": r.a, "b": r.b, "c": r.c, "backup": r.backup}
}

// handle gives the calls of these providers to one handler.
func handle(handler func(*testbed.Call), providers ...*testbed.Provider) {
	for _, provider := range providers {
		provider.Handle(handler)
	}
}

func answer(call *testbed.Call) { call.Reply("ok") }

func fail(call *testbed.Call) {
	call.Status(http.StatusInternalServerError, nil, `{"error":{"message":"oops"}}`)
}

// ending is what a caller learns of how a job ended.
type ending struct {
	provider, code string
	attempts       int
}

// asker starts a job, and returns a function that waits for its end.
type asker func(client *testbed.Client, prompt string) func() ending

func held(client *testbed.Client, prompt string) func() ending {
	pending := client.BeginChat(prompt)
	return func() (end ending) {
		reply := pending.Reply()
		_, _ = fmt.Sscan(reply.Header.Get(api.HeaderAttempts), &end.attempts)
		end.provider = reply.Header.Get(api.HeaderProvider)
		if reply.Status != http.StatusOK {
			end.code = fmt.Sprint(reply.Status, reply.ErrorCode())
		}
		return end
	}
}

func kept(client *testbed.Client, prompt string) func() ending {
	id := client.Submit(prompt).ID
	return func() ending {
		client.Wait(id)
		job := client.Job(id)
		end := ending{provider: job.Provider, attempts: job.Attempts}
		if job.Error != nil {
			end.code = job.Error.Code
		}
		return end
	}
}

func heldAndKept(t *testing.T, test func(*testing.T, asker)) {
	t.Parallel()
	t.Run("held", func(t *testing.T) { test(t, held) })
	t.Run("kept", func(t *testing.T) { test(t, kept) })
}
