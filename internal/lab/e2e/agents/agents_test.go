package agents

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/wiretest"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// agent is a program, and the call of one of its tools that reads a file.
type agent struct {
	tool, arguments string // arguments has a %s for the file
	command         func(url, model string) (args, env []string)
}

var claudeCode = agent{"Read", `{"file_path":"%s"}`, func(url, model string) (args, env []string) {
	return []string{"claude", "-p", "What is the word?", "--model", model, "--allowedTools", "Read"}, []string{
		"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_AUTH_TOKEN=unused",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1", "DISABLE_AUTOUPDATER=1", "CLAUDE_CODE_MAX_RETRIES=0",
	}
}}

// codex gives up on a stream that has no event for 12 s, in place of the usual 300.
var codex = agent{"exec_command", `{"cmd":"cat %s"}`, func(url, model string) (args, env []string) {
	provider := fmt.Sprintf(`{name="Sluice",base_url="%s/v1",env_key="SLUICE_KEY",stream_idle_timeout_ms=12000,stream_max_retries=0,request_max_retries=0}`, url)
	return []string{
		"codex", "exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", "--model", model,
		"-c", "model_provider=sluice", "-c", "model_providers.sluice=" + provider,
		"-c", "analytics.enabled=false", "-c", "feedback.enabled=false", "-c", "check_for_update_on_startup=false", "What is the word?",
	}, []string{"SLUICE_KEY=unused"}
}}

func TestEachAgentFinishesATurnWithAToolCallOnEachDialect(t *testing.T) {
	for name, agent := range map[string]agent{"Claude Code": claudeCode, "Codex": codex} {
		for _, dialect := range []string{"chat", "responses", "messages"} {
			t.Run(name+" on "+dialect, func(t *testing.T) { agent.finishTurn(t, dialect, 0) })
		}
	}
}

func TestCodexWaitsLongerThanItsIdleTimer(t *testing.T) { codex.finishTurn(t, "chat", 30*time.Second) }

// finishTurn has the agent read a word that the model can learn only from the tool's result. The first answer comes after a delay.
func (a agent) finishTurn(t *testing.T, dialect string, delay time.Duration) {
	programs := os.Getenv("SLUICE_AGENTS")
	if programs == "" {
		t.Skip("make agents runs this test")
	}
	requireOnlyLoopback(t)
	folder, word := t.TempDir(), rand.Text()
	file := filepath.Join(folder, "word.txt")
	testbed.Check(t, "write the word", os.WriteFile(file, []byte(word), 0o600))

	provider := testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) {
		switch body := string(call.Body); {
		case strings.Contains(body, word):
			call.Reply("The model has read ", word)
		case strings.Contains(call.Get("tools").Raw, strconv.Quote(a.tool)):
			time.Sleep(delay)
			events, _ := wire.Replay(wire.Endpoint(call.Path), []byte(toolCall(dialect, a.tool, fmt.Sprintf(a.arguments, file))))
			call.Raw(string(events))
			call.Close()
		default:
			call.Reply("A title")
		}
	})
	args, env := a.command(testbed.Serve(t, fmt.Sprintf(wiretest.EachDialect, provider.URL)).URL, dialect)

	node, err := exec.LookPath("node")
	testbed.Check(t, "find Node.js", err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	program := exec.CommandContext(ctx, filepath.Join(programs, args[0]), args[1:]...)
	program.Dir, program.Env = folder, append(env, "HOME="+t.TempDir(), "PATH="+filepath.Dir(node)+":/usr/bin:/bin")
	said, err := program.CombinedOutput()
	if err != nil || !strings.Contains(string(said), "The model has read "+word) {
		t.Errorf("after %d calls, with the error %v, it said:\n%s", len(provider.Seen()), err, said)
	}
}

func requireOnlyLoopback(t *testing.T) {
	interfaces, err := net.Interfaces()
	testbed.Check(t, "list the network's interfaces", err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("the agents could reach other hosts through %s", i.Name)
		}
	}
}

func toolCall(dialect, name, arguments string) string {
	switch dialect {
	case "chat":
		return fmt.Sprintf(`{"id":"c1","object":"chat.completion","model":"m","choices":[{"index":0,"finish_reason":"tool_calls","message":{"role":"assistant",`+
			`"reasoning_content":"Hm","tool_calls":[{"id":"call_1","type":"function","function":{"name":%q,"arguments":%q}}]}}],"usage":{"prompt_tokens":9,"completion_tokens":9}}`, name, arguments)
	case "responses":
		return fmt.Sprintf(`{"id":"resp_1","object":"response","model":"m","status":"completed","output":[{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"secret"},`+
			`{"type":"function_call","id":"fc_1","call_id":"call_1","name":%q,"arguments":%q}],"usage":{"input_tokens":9,"output_tokens":9,"total_tokens":18}}`, name, arguments)
	}
	return fmt.Sprintf(`{"id":"msg_1","type":"message","role":"assistant","model":"m","stop_reason":"tool_use","content":[{"type":"thinking","thinking":"Hm","signature":"c2ln"},`+
		`{"type":"tool_use","id":"toolu_1","name":%q,"input":%s}],"usage":{"input_tokens":9,"output_tokens":9}}`, name, arguments)
}
