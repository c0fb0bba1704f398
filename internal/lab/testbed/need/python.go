package need

import (
	"os/exec"
	"strings"
	"testing"
)

// Python returns the path of a Python that has these packages. Without one the test is Missing.
func Python(t testing.TB, packages ...string) string {
	t.Helper()
	program := Program(t, "python", "Python 3")
	const findAll = "import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))"
	if exec.Command(program, append([]string{"-c", findAll}, packages...)...).Run() != nil {
		Missing(t, "Python packages", strings.Join(packages, " and "))
	}
	return program
}
