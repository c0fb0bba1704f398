package cli

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// requests makes a line for each prompt, which is also its custom_id.
func requests(prompts ...string) (text string) {
	for _, prompt := range prompts {
		text += fmt.Sprintf(`{"custom_id":%[1]q,"method":"POST","url":"/v1/chat/completions",`+
			`"body":{"model":"small","messages":[{"role":"user","content":%[1]q}]}}`+"\n", prompt)
	}
	return text
}

func inputFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "in.jsonl")
	testbed.Check(t, "write", os.WriteFile(path, []byte(text), 0o600))
	return path
}

func shout(call *testbed.Call) { call.Reply(strings.ToUpper(call.Prompt)) }

func wantAnswers(t *testing.T, input string, prompts ...string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(filepath.Dir(input), "in.results.jsonl"))
	testbed.Check(t, "read the results", err)
	got, want := map[string]string{}, map[string]string{}
	for _, line := range lines(string(text)) {
		got[gjson.Get(line, "custom_id").Str] += gjson.Get(line, "response.body.choices.0.message.content").Str
	}
	for _, prompt := range prompts {
		want[prompt] = strings.ToUpper(prompt)
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnInterruptedBatchIsPickedUp(t *testing.T) {
	provider := testbed.NewProvider(t)
	sh, _ := serve(t, testbed.OneProvider(provider.URL, "concurrency: 1"))
	input := inputFile(t, requests("one", "two", "three"))
	first := sh.begin("batch", input)
	shout(provider.Next())
	held := provider.Next()
	testbed.Check(t, "interrupt", first.Process.Signal(os.Interrupt))
	first.fails("interrupted")

	second := sh.begin("batch", input)
	provider.Handle(shout)
	shout(held)
	wantText(t, second.ok(), "3 answers in")
	wantText(t, second.errors.String(), "Picking up batch")
	wantAnswers(t, input, "one", "two", "three")

	for _, run := range []struct {
		flag  string
		calls int
	}{{"--priority=high", 3}, {"--new", 6}, {"--tenant=other", 9}} {
		sh.ok("batch", input, run.flag)
		if len(provider.Seen()) != run.calls {
			t.Errorf("after %s there were %d calls, want %d", run.flag, len(provider.Seen()), run.calls)
		}
	}
}

func TestBatchRidesOutARestart(t *testing.T) {
	provider := testbed.NewProvider(t)
	sh, sluice := serve(t, testbed.OneProvider(provider.URL, "rpm: 60000")+"jobs: {lease: 1s}\n")
	input := inputFile(t, requests("one"))
	batch := testbed.Start(t, nil, testbed.Binary(t), "batch", input, "--url", sh.url)
	provider.Next()
	batch.WaitLog("lines/")
	provider.Handle(shout)
	sluice.Restart()
	if code := batch.ExitCode(); code != 0 {
		t.Fatalf("exit status %d", code)
	}
	wantAnswers(t, input, "one")
}

func TestFailedLinesGoToTheErrorsFileUntilTheySucceed(t *testing.T) {
	provider := testbed.NewProvider(t)
	sh, _ := serve(t, testbed.OneProvider(provider.URL, "concurrency: 1"))
	input := inputFile(t, requests("bad", "good"))
	errorsPath := filepath.Join(filepath.Dir(input), "in.errors.jsonl")
	batch := sh.begin("batch", input)
	provider.Next().Status(http.StatusBadRequest, nil, `{"error": {"message": "no such tool"}}`)
	shout(provider.Next())
	batch.fails("1 of its 2 lines got no answer")
	wantAnswers(t, input, "good")
	failures, _ := os.ReadFile(errorsPath)
	wantText(t, string(failures), `"bad"`, "no such tool")

	provider.Handle(shout)
	if summary := asJSON[batchSummary](sh, "batch", input, "--new"); summary.Counts.Completed != 2 || summary.ErrorsPath != "" {
		t.Errorf("got %+v", summary)
	}
	if _, err := os.Stat(errorsPath); err == nil {
		t.Error("the earlier run's errors are still there")
	}
}

func TestCancellingABatchKeepsWhatIsDone(t *testing.T) {
	provider := testbed.NewProvider(t)
	sh, _ := serve(t, testbed.OneProvider(provider.URL, "concurrency: 1"))
	input := inputFile(t, requests("one", "two", "three"))
	sh.begin("batch", input, "--cancel").fails("no batch of this file")
	batch := sh.begin("batch", input, "--output", filepath.Join(t.TempDir(), "other.jsonl"))
	shout(provider.Next())
	provider.Next()
	testbed.Eventually(t, "the first answer", func() bool { return len(lines(sh.ok("jobs", "--status", "succeeded"))) == 2 })
	sh.ok("batch", input, "--cancel")
	wantAnswers(t, input, "one")
	batch.fails("is cancelled, and 2 of its 3 lines")
}

func TestBatchFilesAsPeopleSaveThem(t *testing.T) {
	provider := testbed.NewProvider(t)
	provider.Handle(shout)
	sh, _ := serve(t, testbed.OneProvider(provider.URL, "rpm: 60000"))
	untidy := "\r\n" + strings.TrimSpace(strings.ReplaceAll(requests("one", "café"), "\n", "\r\n\r\n"))
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(untidy)
	testbed.Check(t, "encode", err)
	for _, text := range []string{"\uFEFF" + untidy, wide} {
		input := inputFile(t, text)
		sh.ok("batch", input)
		wantAnswers(t, input, "one", "café")
	}
}

func TestABrokenLineIsReportedWithItsNumber(t *testing.T) {
	sh, _ := serve(t, simulated(t))
	for text, want := range map[string]string{
		requests("one") + "\n{broken\n": "in.jsonl:3:",
		requests("one", "one"):          "in.jsonl:2:",
		"\n[\n":                         "in.jsonl:2: this is a JSON array",
		"custom_id,prompt\n":            "in.jsonl:1: each line must be one whole JSON object",
		`{"custom_id": "one"}`:          `in.jsonl:1: the line needs a "url"`,
		"\r\n":                          "has no requests",
	} {
		sh.begin("batch", inputFile(t, text)).fails(want)
	}
}

func TestBatchChecksItsPathsFirst(t *testing.T) {
	sh, input := nowhere(t), inputFile(t, requests("one"))
	sh.begin("batch", input, "--output", input).fails("three different files")
	sh.begin("batch", input, "--errors", input).fails("three different files")
	sh.begin("batch", input, "--output", filepath.Join(t.TempDir(), "missing", "out")).fails("the folder for")
	sh.begin("batch", input, "--output", t.TempDir()).fails("regular file")
	sh.begin("batch", t.TempDir()).fails("regular file")
}
