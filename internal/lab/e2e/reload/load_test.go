package reload

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// callers make held calls, each with a prompt of its own, until they are stopped.
type callers struct {
	// started numbers the prompts.
	started, answered atomic.Int64
	stop              func()
}

func startCallers(t *testing.T, client *testbed.Client, count int) *callers {
	var running sync.WaitGroup
	ctx, cancel := context.WithTimeout(t.Context(), 3*testbed.Patience)
	c := &callers{stop: func() { cancel(); running.Wait() }}
	t.Cleanup(c.stop)
	for range count {
		running.Go(func() {
			for ctx.Err() == nil {
				prompt := fmt.Sprint(c.started.Add(1))
				reply, err := client.Try(t.Context(), http.MethodPost, testbed.ChatPath, client.ChatBody(prompt))
				if err != nil || reply.Status != http.StatusOK || reply.Text() != prompt {
					t.Errorf("call %s failed: %v, %d, %s", prompt, err, reply.Status, reply.Body)
					return
				}
				c.answered.Add(1)
			}
		})
	}
	return c
}

func (c *callers) awaitMore(t *testing.T) {
	t.Helper()
	enough := c.answered.Load() + 200
	testbed.Eventually(t, "200 more answers", func() bool { return c.answered.Load() >= enough })
}

func TestNoCallFailsOrIsRepeatedAcrossANewAddressAndABrokenFile(t *testing.T) {
	t.Parallel()
	for name, roles := range map[string]string{"one process": "all", "edge and worker apart": "edge"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			old, next := echoing(t), echoing(t)
			processes := []*testbed.Sluice{testbed.Serve(t, testbed.OneProvider(old.URL, unlimited), testbed.Roles(roles))}
			if roles == "edge" {
				processes = append(processes, processes[0].Join("worker"))
			}
			load := startCallers(t, processes[0].Client(), 20)
			load.awaitMore(t)

			reload(t, testbed.OneProvider(next.URL, unlimited), processes...)
			lastBeforeReload := load.started.Load()
			load.awaitMore(t)

			for _, process := range processes {
				// Applying any of this file would send calls back to the old address.
				process.Reconfigure(testbed.OneProvider(old.URL, unlimited))
				mistake := breakFile(t, process)
				hangUp(t, process, "failed")
				process.WaitLog(mistake)
				wantMetric(t, process.Client(), "sluice_config_reload_failed", 1)
			}
			load.awaitMore(t)
			load.stop()

			atOld, atNext := countPrompts(old), countPrompts(next)
			for number := int64(1); number <= load.started.Load(); number++ {
				prompt := fmt.Sprint(number)
				if atOld[prompt]+atNext[prompt] != 1 || number > lastBeforeReload && atOld[prompt] > 0 {
					t.Fatalf("call %d went %d times to the old address and %d times to the new; the reload followed call %d",
						number, atOld[prompt], atNext[prompt], lastBeforeReload)
				}
			}
		})
	}
}

func countPrompts(provider *testbed.Provider) map[string]int {
	counts := map[string]int{}
	for _, call := range provider.Seen() {
		counts[call.Prompt]++
	}
	return counts
}
