package natscli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/need"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// blocks returns the page's fenced blocks of one language, joined.
func blocks(t *testing.T, language string) (text string) {
	page, err := os.ReadFile("../../../../docs/nats.md")
	testbed.Check(t, "read the page", err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\r?\n(.*?)```").FindAllSubmatch(page, -1) {
		text += string(match[1])
	}
	return text
}

// reader types the page's commands into a shell, one after another.
type reader struct {
	t        *testing.T
	dir      string
	env      []string
	commands []string
}

// run takes the next command, which must start that way and show all that is wanted.
func (r *reader) run(start string, wanted ...string) string {
	r.t.Helper()
	if len(r.commands) == 0 || !strings.HasPrefix(r.commands[0], start) {
		r.t.Fatalf("the page goes on with %q, want %s", r.commands, start)
	}
	command := exec.CommandContext(r.t.Context(), "sh", "-c", r.commands[0])
	command.Dir, command.Env, r.commands = r.dir, r.env, r.commands[1:]
	output, err := command.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", command, err, output)
	}
	for _, text := range wanted {
		if !strings.Contains(string(output), text) {
			r.t.Errorf("%s does not show %s:\n%s", command, text, output)
		}
	}
	return string(output)
}

func TestDocumentedCommandsShowSluiceLegibly(t *testing.T) {
	t.Parallel()
	need.Program(t, "nats", "go install github.com/nats-io/natscli/nats@v0.5.0")
	need.Program(t, "sh", "a POSIX shell")
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "rpm: 600, concurrency: 1"))
	client, dir := sluice.Client().Tenant("acme"), t.TempDir()
	r := &reader{t: t, dir: dir, commands: strings.Split(strings.TrimSpace(blocks(t, "sh")), "\n"), env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "NATS_URL=" + sluice.NATSURL, "NATS_TIMEOUT=" + testbed.Patience.String(),
	}}

	r.run("nats publish", "SLUICE_INTAKE")
	provider.Next().Simulate()
	r.run("nats consumer add")
	outcome := gjson.Parse(r.run("nats consumer next", `"status":"succeeded"`, `"metadata":{"note_id":91}`))
	r.env = append(r.env, "KEY="+outcome.Get("response.key").Str, "JOB="+outcome.Get("id").Str)
	r.run("nats kv get", string(client.Result(outcome.Get("id").Str).Body))

	large := client.Submit("say much")
	provider.Next().Reply(strings.Repeat("much ", 200_000))
	client.Wait(large.ID)
	r.env = append(r.env, "BLOB="+outcomeOf(t, sluice, large).Get("response.blob").Str)
	r.run("nats object get")
	if saved, err := os.ReadFile(filepath.Join(dir, "answer.json")); err != nil || string(saved) != string(client.Result(large.ID).Body) {
		t.Errorf("the saved answer of %d bytes is not the job's result: %v", len(saved), err)
	}

	client.Submit("running")
	provider.Next()
	queued := client.Priority("low").Submit("Wait your turn")
	r.run("nats stream subjects", "sluice.queue.main.normal.acme", "sluice.queue.main.low.acme")
	r.run("nats stream get SLUICE_QUEUE", queued.ID, `"content":"Wait your turn"`)
	r.run("nats stream get SLUICE_OUTCOMES", `"status":"succeeded"`, `"note_id":91`, `"provider":"main"`)
	r.run("nats kv ls", "quota.main")
	r.run("nats kv get", `"spent":{"requests":`, `"slots":{`, `"count":1`)
	r.run("nats stream ls", "One message per queued or running job", "KV_SLUICE_QUOTAS")
	if len(r.commands) > 0 {
		t.Errorf("these commands were not run: %q", r.commands)
	}
}

func outcomeOf(t *testing.T, sluice *testbed.Sluice, job api.Job) gjson.Result {
	stream, err := testbed.JetStream(t, sluice.NATSURL).Stream(t.Context(), "SLUICE_OUTCOMES")
	testbed.Check(t, "open the outcomes", err)
	msg, err := stream.GetLastMsgForSubject(t.Context(), "sluice.done.*."+job.ID+".*")
	testbed.Check(t, "read an outcome", err)
	return gjson.ParseBytes(msg.Data)
}
