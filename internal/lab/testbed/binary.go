package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// BinaryVariable names the environment variable that points to a binary built beforehand.
const BinaryVariable = "SLUICE_BINARY"

// Binary returns the path of the sluice binary.
var Binary = Program(BinaryVariable, "github.com/sluice-llm/sluice/cmd/sluice", raceBuilt())

// Main is the whole of a TestMain: it runs the tests, removes what they built and exits.
func Main(m interface{ Run() int }) {
	code := m.Run()
	RemoveBinaries()
	os.Exit(code)
}

var buildDirs sync.Map

// RemoveBinaries removes the programs that this process built.
func RemoveBinaries() {
	for dir := range buildDirs.Range {
		os.RemoveAll(dir.(string))
	}
}

// Program returns a function that gives the path in an environment variable or, without one, builds
// the package once.
func Program(variable, pkg string, race bool) func(TB) string {
	locate := sync.OnceValues(func() (string, error) {
		if given := os.Getenv(variable); given != "" {
			return filepath.Abs(given)
		}
		return build(pkg, race)
	})
	return func(t TB) string {
		t.Helper()
		path, err := locate()
		Check(t, "build "+pkg, err)
		return path
	}
}

func build(pkg string, race bool) (string, error) {
	dir, err := os.MkdirTemp("", "sluice-binary-")
	if err != nil {
		return "", err
	}
	buildDirs.Store(dir, nil)
	path, cgo := filepath.Join(dir, filepath.Base(strings.TrimSuffix(pkg, "/v2"))), "CGO_ENABLED=0"
	if race {
		cgo = "CGO_ENABLED=1"
	}
	// Leaving out the debugger's tables shortens the link; stack traces and profiles keep their names.
	command := exec.Command("go", "build", fmt.Sprint("-race=", race), "-buildvcs=false", "-ldflags=-w", "-o", path, pkg)
	command.Env = append(os.Environ(), cgo)
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
}

func raceBuilt() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
