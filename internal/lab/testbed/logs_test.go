package testbed

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/simulator"
)

// namedTest makes a Run look like a test.
type namedTest struct{ TB }

func (namedTest) Name() string { return "TestOuter/inner case" }

func wantFile(t *testing.T, pattern, want string) (path string) {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) != 1 {
		t.Fatalf("%s matches %q, want one file", pattern, paths)
	}
	if got, err := os.ReadFile(paths[0]); !strings.Contains(string(got), want) {
		t.Errorf("%s holds %q, %v; want %q in it", paths[0], got, err, want)
	}
	return paths[0]
}

func wantEmpty(t *testing.T, folder string) {
	t.Helper()
	if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
		t.Errorf("a passing run left %v, %v", left, err)
	}
}

func TestOnlyAFailedTestKeepsItsLogs(t *testing.T) {
	root := t.TempDir()
	t.Setenv(logsVariable, root)
	play := func(firstPrints string) error {
		return Run(io.Discard, func(t TB) {
			t = namedTest{t}
			Start(t, nil, "echo", firstPrints).ExitCode()
			Start(t, nil, "echo", "second").ExitCode()
			NewClient(t, Simulate(t, simulator.Options{}).URL).Get("/v1/models")
		})
	}
	Check(t, "play a passing test", play("all is well"))
	wantEmpty(t, root)

	// The first process is cleaned up last, so the test fails only after the others have ended.
	if play("WARNING: DATA RACE") == nil {
		t.Fatal("a data race did not fail the test")
	}
	folder := filepath.Join(root, "TestOuter_inner_case-*")
	wantFile(t, filepath.Join(folder, "1-echo.log"), "DATA RACE")
	wantFile(t, filepath.Join(folder, "2-echo.log"), "second")
	wantFile(t, filepath.Join(folder, "3-server.log"), "path=/v1/models")
}

func TestOnlyAFailedRunKeepsItsOutput(t *testing.T) {
	script, err := filepath.Abs("keep-logs.sh")
	Check(t, "find the script", err)
	root := t.TempDir()
	run := func(exit string) *Process {
		return Start(t, nil, "sh", script, root, "sh", "-c", `echo out; echo err >&2; echo kept >"$`+logsVariable+`/log"; exit `+exit)
	}
	if passed := run("0"); passed.ExitCode() != 0 || passed.Logs() != "out\nerr\n" {
		t.Errorf("a passing run exited with %d and printed %q", passed.ExitCode(), passed.Logs())
	}
	wantEmpty(t, root)

	failed := run("3")
	if code := failed.ExitCode(); code != 3 {
		t.Errorf("exit code %d, want 3", code)
	}
	wantFile(t, filepath.Join(root, "*", "log"), "kept")
	folder := filepath.Dir(wantFile(t, filepath.Join(root, "*", "go-test.log"), "out\nerr\n"))
	if !strings.Contains(failed.Logs(), folder) {
		t.Errorf("the run does not name %s: %s", folder, failed.Logs())
	}
}
