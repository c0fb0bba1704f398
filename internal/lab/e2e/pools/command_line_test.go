package pools

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// wantOutput runs a command that must end with that code, and print the text.
func wantOutput(t *testing.T, code int, text string, args ...string) {
	t.Helper()
	process := testbed.Start(t, nil, testbed.Binary(t), args...)
	if got := process.ExitCode(); got != code || !strings.Contains(process.Logs(), text) {
		t.Errorf("got exit code %d and %q, want %q", got, process.Logs(), text)
	}
}

func TestRepeatedUpstreamsAreAPoolInWhichEachHasTheKeyAndTheLimits(t *testing.T) {
	t.Parallel()
	first, second, address := testbed.NewProvider(t), testbed.NewProvider(t), testbed.FreeAddress(t)
	testbed.Start(t, []string{"SLUICE_UPSTREAM_KEY=made-up"}, testbed.Binary(t), "serve", "--listen", address,
		"--upstream", first.URL+"/v1", "--upstream", second.URL+"/v1?tags=x,y", "--concurrency", "2").WaitReady("http://" + address + "/readyz")
	client := testbed.NewClient(t, "http://"+address)
	for range 4 {
		client.Submit("fills a slot")
	}
	calls := []*testbed.Call{first.Next(), first.Next(), second.Next(), second.Next()}
	for _, call := range calls {
		if key := call.Header.Get("Authorization"); key != "Bearer made-up" {
			t.Errorf("a server got the key %q", key)
		}
	}
	fifth := client.Submit("waits").ID
	if queuedFor := client.Job(fifth).Provider; queuedFor != "@upstream" {
		t.Errorf("the fifth job is at %q", queuedFor)
	}
	calls[3].Reply("ok")
	second.Next().Reply("ok")
	if member := endedOn(client, fifth); member != "upstream-2" || len(first.Seen()) != 2 {
		t.Errorf("it ended on %q, and the first server had %d calls", member, len(first.Seen()))
	}
}

func TestAMistakeInRepeatedUpstreamsIsNamed(t *testing.T) {
	t.Parallel()
	server := testbed.NewProvider(t).URL + "/v1"
	for second, said := range map[string]string{
		server + "/": "upstreams 1 and 2 have the same URL",
		"":           "upstream 2 is empty",
		"no-scheme":  "upstream-2.base_url: must be a URL",
	} {
		wantOutput(t, 1, said, "serve", "--listen", testbed.FreeAddress(t), "--upstream", server, "--upstream", second)
	}
}

func TestCheckCountsPoolsAndNamesTheirMistakesByLine(t *testing.T) {
	t.Parallel()
	const head = "providers: {east: {}, west: {}}\nmodels: {m: [{pool: fleet}]}\npools:\n  fleet:\n    members:"
	check := func(code int, members, said string) {
		t.Helper()
		path := filepath.Join(t.TempDir(), "sluice.yaml")
		testbed.Check(t, "write a configuration", os.WriteFile(path, []byte(head+strings.ReplaceAll(members, "\n", "\n      ")), 0o600))
		wantOutput(t, code, said, "check", "--config", path)
	}
	check(0, "\n- provider: east\n- {provider: east, model: other}", "is valid (providers: 2, pools: 1, model names: 1)")
	check(1, " []", "sluice.yaml:4: pools.fleet: the pool is empty")
	check(1, "", "sluice.yaml:4: pools.fleet: the pool is empty")
	check(1, "\n- provider: east\n- provider: wset", `sluice.yaml:7: pools.fleet.members[1].provider: `)
	check(1, "\n- provider: east\n- provider: west\n- provider: east", `sluice.yaml:8: pools.fleet.members[2]: the member "east" is repeated`)
	check(1, "\n- {provider: east, overflow_after: 0s}\n- {provider: west, overflow_after: 5s}", "sluice.yaml:5: pools.fleet.members: has only overflow members")
}
