package release

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
	"github.com/sluice-llm/sluice/internal/lab/testbed/need"
)

// newPermissions are those that the released file lacks and only a feature added since then needs.
// NATS may refuse them. Each must be named in status when it is missing.
var newPermissions = []struct{ user, subject string }{
	{"recorder", "sluice.edge.all"}, // its report for status
	{"edge", "$JS.API.STREAM.INFO.KV_SLUICE_OWNERS"},
	{"worker", "$JS.API.STREAM.INFO.KV_SLUICE_OWNERS"},
	{"edge", "$KV.SLUICE_TENANTS.terms.probe"},
	{"worker", "$KV.SLUICE_TENANTS.use.probe"},
	{"worker", "$JS.API.DIRECT.GET.SLUICE_CHUNKS"},
}

// The release's own test of its permissions file is run on the new binary. Both come from history, so
// neither the permissions nor the list of what must work under them follows this tree.
func TestTheNewBinaryDoesAllThatTheReleaseDidUnderTheReleasedPermissions(t *testing.T) {
	t.Parallel()
	const name = "TestRolesStartedBeforeNATSDoEverythingWithTheDocumentedPermissions"
	test := exec.CommandContext(t.Context(), released(t, "cluster.test"), "-test.v", "-test.timeout=8m", "-test.run=^"+name+"$")
	test.Dir = released(t, "src/internal/e2e/cluster")
	test.Env = append(os.Environ(), testbed.BinaryVariable+"="+testbed.Binary(t), "NATS_SERVER_BINARY="+natscluster.Binary(t))
	printed, err := test.CombinedOutput()
	output := string(printed)
	if strings.Contains(output, "--- SKIP") {
		need.Missing(t, "what the release's test needs", "what it names:\n"+output)
	}
	passed := err == nil && strings.Contains(output, "--- PASS: "+name+" ")
	if !passed && !failedOnlyOnNewPermissions(output) {
		t.Fatalf("the release's test did not pass: %v\n%s", err, output)
	}
}

var testMessage = regexp.MustCompile(`(?m)^ +\w+\.go:\d+: (.*)$`)

// failedOnlyOnNewPermissions reads the output of the release's test. That test's last step, once all
// its work is done, is to fail for each refusal in the servers' logs.
func failedOnlyOnNewPermissions(output string) bool {
	var failures []string
	for _, match := range testMessage.FindAllStringSubmatch(output, -1) {
		if !strings.HasPrefix(match[1], "end of the log of ") {
			failures = append(failures, match[1])
		}
	}
	ranToItsEnd := strings.HasSuffix(output, "\nFAIL\n")
	return ranToItsEnd && len(failures) > 0 && len(slices.DeleteFunc(failures, refusesNewPermission)) == 0
}

func refusesNewPermission(line string) bool {
	for _, p := range newPermissions {
		if strings.HasSuffix(line, `user:`+p.user+`" - Publish Violation - Subject "`+p.subject+`"`) {
			return true
		}
	}
	return false
}

func TestAnyOtherFailureOfTheReleasesTestCounts(t *testing.T) {
	const (
		refusal = `    permissions_test.go:66: [ERR] cid:7 - "$G/user:recorder" - Publish Violation - Subject "sluice.edge.all"` + "\n"
		logs    = "    process.go:83: end of the log of sluice serve:\n        ready\n"
	)
	if !failedOnlyOnNewPermissions(refusal + logs + "FAIL\n") {
		t.Error("the refusal of a new permission counted")
	}
	for name, output := range map[string]string{
		"another subject": refusal + strings.Replace(refusal, "sluice.edge.all", "sluice.usage", 1) + "FAIL\n",
		"another user":    refusal + strings.Replace(refusal, "recorder", "worker", 1) + "FAIL\n",
		"a wrong answer":  refusal + "    permissions_test.go:77: a held call answered \"\"\nFAIL\n",
		"a timeout":       refusal + "panic: test timed out after 8m0s\n",
		"no reason":       logs + "FAIL\n",
	} {
		if failedOnlyOnNewPermissions(output) {
			t.Errorf("%s did not count", name)
		}
	}
}
