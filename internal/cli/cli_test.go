package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// shell runs the built binary's commands against one URL.
type shell struct {
	t               *testing.T
	url, key, stdin string
}

func serve(t *testing.T, config string) (shell, *testbed.Sluice) {
	t.Parallel()
	sluice := testbed.Serve(t, config)
	return shell{t: t, url: sluice.URL}, sluice
}

func simulated(t *testing.T) string {
	return testbed.OneProvider(testbed.Simulate(t, simulator.Options{}).URL, "rpm: 60000")
}

// nowhere has the URL of a port that nothing listens on.
func nowhere(t *testing.T) shell { return shell{t: t, url: "http://" + testbed.FreeAddress(t)} }

func (s shell) command(args ...string) *exec.Cmd {
	binary := testbed.Binary(s.t)
	ctx, cancel := context.WithTimeout(s.t.Context(), testbed.Patience)
	s.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = append(testbed.Environ(), "SLUICE_URL="+s.url, "SLUICE_KEY="+s.key)
	cmd.Stdin = strings.NewReader(s.stdin)
	return cmd
}

// running is a command whose output can be read as it comes.
type running struct {
	*exec.Cmd
	t      *testing.T
	out    io.Reader
	errors bytes.Buffer
}

func (s shell) begin(args ...string) *running {
	s.t.Helper()
	r := &running{Cmd: s.command(args...), t: s.t}
	r.Stderr = &r.errors
	out, err := r.StdoutPipe()
	r.out = out
	testbed.Check(s.t, "start", errors.Join(err, r.Start()))
	return r
}

// ok returns the rest of standard output.
func (r *running) ok() string {
	r.t.Helper()
	out, _ := io.ReadAll(r.out)
	if err := r.Wait(); err != nil {
		r.t.Fatalf("%q: %v\n%s%s", r.Args[1:], err, out, &r.errors)
	}
	return string(out)
}

// fails checks that the command fails, and that standard error has each text.
func (r *running) fails(texts ...string) {
	r.t.Helper()
	out, _ := io.ReadAll(r.out)
	_ = r.Wait()
	if r.ProcessState.ExitCode() <= 0 {
		r.t.Fatalf("%q ended with %v\n%s%s", r.Args[1:], r.ProcessState, out, &r.errors)
	}
	wantText(r.t, r.errors.String(), texts...)
}

func (s shell) ok(args ...string) string {
	s.t.Helper()
	return s.begin(args...).ok()
}

func asJSON[T any](s shell, args ...string) (value T) {
	s.t.Helper()
	out := s.ok(append(args, "--json")...)
	testbed.Check(s.t, "decode "+out, json.Unmarshal([]byte(out), &value))
	return value
}

// wantText ignores the width of columns.
func wantText(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(got), " "), text) {
			t.Errorf("no %q in:\n%s", text, got)
		}
	}
}

func TestMistakesAreNamedBeforeAnyRequest(t *testing.T) {
	sh := nowhere(t)
	for line, want := range map[string]string{
		"limits main --rpm=-1":          `"--rpm" flag: must not be negative`,
		"limits main --tpm=lots":        `"--tpm" flag: must be a number`,
		"limits main --input-tpm=NaN":   `"--input-tpm" flag: must be a number`,
		"limits main --output-tpm=Inf":  `"--output-tpm" flag: must be a number`,
		"limits main --rpd=1.5":         `"--rpd" flag: must be a whole number`,
		"limits main --concurrency=-2":  `"--concurrency" flag: must not be negative`,
		"limits main --burst=-1s":       `"--burst" flag: must not be negative`,
		"limits --rpm=5":                "name the quota",
		"pause --tenant=":               "--tenant is empty",
		"jobs cancel --tenant= --all":   "--tenant is empty",
		"jobs cancel":                   "--all",
		"jobs retry":                    "--all",
		"jobs cancel job_1 --dry-run":   "do not go with a job's id",
		"jobs --limit=-1":               "--limit",
		"jobs wait job_1 --timeout=-1s": "--timeout",
		"jobs cancle":                   "cancle",
		"usage --csv --json":            "not both",
		"keys create":                   "tenant",
		"tenants set acme":              "plan",
		"ask":                           "no prompt",
		"ask --tenant=a\x1bb hello":     "control character",
		"status --url=localhost":        "--url or SLUICE_URL must be like",
	} {
		sh.begin(strings.Split(line, " ")...).fails(want)
	}
}

func TestARefusedConnectionSaysWhatToDo(t *testing.T) {
	sh := nowhere(t)
	for _, line := range []string{"status", "ask hello", "jobs wait job_1"} {
		sh.begin(strings.Fields(line)...).fails(sh.url, "sluice serve", "--url")
	}
}

func TestAnotherServersReplyIsAnError(t *testing.T) {
	for status, want := range map[int]string{http.StatusOK: "check the URL", http.StatusBadGateway: "502 Bad Gateway"} {
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "<html>")
		}))
		defer other.Close()
		shell{t: t, url: other.URL}.begin("status").fails(want)
	}
}

func TestTheURLFlagWinsAndMayEndInV1(t *testing.T) {
	sh, sluice := serve(t, simulated(t))
	sh.url = nowhere(t).url
	wantText(t, sh.ok("status", "--url", sluice.URL+"/v1/"), "Nothing is queued")
}

func lines(text string) []string { return slices.Collect(strings.Lines(text)) }
