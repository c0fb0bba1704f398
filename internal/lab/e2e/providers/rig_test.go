package providers

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestMain(m *testing.M) {
	testbed.Patience = 3 * time.Minute // one stream is quiet for a whole minute
	testbed.Main(m)
}

const (
	mainKey, backupKey = "key-of-main", "key-of-backup"
	messagesPath       = "/v1/messages"
	overloaded         = `{"error":{"message":"Overloaded","type":"server_error"}}`
	badRequest         = `{"error": {"message":"No such tool","type":"invalid_request_error","param":"tools","code":null}, "extra":1.50}`
)

// rig is a Sluice with two scripted providers of one slot each: main speaks OpenAI's API and backup
// Anthropic's. Its client asks for "smart", which has both.
type rig struct {
	*testbed.Client
	sluice       *testbed.Sluice
	main, backup *testbed.Provider
}

func start(t *testing.T, moreConfig ...string) rig {
	t.Helper()
	r := rig{main: testbed.NewProvider(t), backup: testbed.NewProvider(t)}
	r.sluice = testbed.Serve(t, fmt.Sprintf(`
providers:
  main: {base_url: "%s/v1", api_key: %s, limits: {concurrency: 1}}
  backup: {api: anthropic, base_url: "%s", api_key: %s, limits: {concurrency: 1}}
models:
  gpt: [{provider: main}]
  claude: [{provider: backup}]
  smart: [{provider: main, model: gpt}, {provider: backup, model: claude}]
  thrifty: [{provider: main, model: gpt}, {provider: backup, model: claude, priorities: [urgent]}]
retry: {max_attempts: 3, base: 1ms, cap: 10ms}
`, r.main.URL, mainKey, r.backup.URL, backupKey)+strings.Join(moreConfig, "\n"))
	r.Client = r.sluice.Client().Model("smart")
	return r
}

// outcome is what held calls and kept jobs alike tell of their end.
type outcome struct {
	Provider   string
	Attempts   int
	Text, Code string
}

// asker sends a prompt, and returns what waits for its outcome.
type asker func(c *testbed.Client, prompt string) func() outcome

func held(c *testbed.Client, prompt string) func() outcome {
	pending := c.BeginChat(prompt)
	return func() outcome {
		reply := pending.Reply()
		attempts, _ := strconv.Atoi(reply.Header.Get(api.HeaderAttempts))
		return outcome{reply.Header.Get(api.HeaderProvider), attempts, reply.Text(), reply.ErrorCode()}
	}
}

func kept(c *testbed.Client, prompt string) func() outcome {
	id := c.Submit(prompt).ID
	return func() outcome {
		c.Wait(id)
		job := c.Job(id)
		got := outcome{Provider: job.Provider, Attempts: job.Attempts, Text: c.Result(id).Text()}
		if job.Error != nil {
			got.Code = job.Error.Code
		}
		return got
	}
}

func heldAndKept(t *testing.T, test func(*testing.T, asker)) {
	t.Parallel()
	for name, ask := range map[string]asker{"held": held, "kept": kept} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, ask)
		})
	}
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %+v, want %+v", what, got, wanted)
	}
}

func answerWith(text string) func(*testbed.Call) { return func(c *testbed.Call) { c.Reply(text) } }

func unavailable(c *testbed.Call) { c.Status(http.StatusServiceUnavailable, nil, overloaded) }

func (r rig) awaitDepth(t *testing.T, depth int) {
	t.Helper()
	testbed.Eventually(t, fmt.Sprint(depth, " queued jobs"), func() bool { return r.Depth() == depth })
}

// booked waits for that many requests, and counts them by one group.
func (r rig) booked(requests int, group string) string {
	counts := map[string]int64{}
	for _, row := range r.Usage(requests, group) {
		counts[row.Group(group)] = row.Requests
	}
	return fmt.Sprint(counts)
}

func messagesBody(model, prompt string, stream bool) string {
	return fmt.Sprintf(`{"model":%q,"max_tokens":50,"stream":%t,"messages":[{"role":"user","content":%q}]}`, model, stream, prompt)
}
