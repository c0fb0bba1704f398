// Package need finds the outside programs that some tests drive.
package need

import (
	"os"
	"os/exec"
	"testing"
)

// Program returns the path of a program on PATH. Without it the test is Missing.
func Program(t testing.TB, name, install string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name, install)
	}
	return path
}

// Missing skips the test and says what to install. Under CI=true it fails instead,
// so that a broken set-up cannot pass by skipping.
func Missing(t testing.TB, what, install string) {
	t.Helper()
	stop := t.Skipf
	if os.Getenv("CI") == "true" {
		stop = t.Fatalf
	}
	stop("this test needs %s: install %s", what, install)
}
