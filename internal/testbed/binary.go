package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
)

// BinaryVariable names the environment variable that points to a binary built beforehand.
const BinaryVariable = "SLUICE_BINARY"

// Binary returns the path of the sluice binary, which is built once for this process.
func Binary(t TB) string {
	t.Helper()
	path, err := binary()
	Check(t, "build sluice", err)
	return path
}

// Main is the whole of a TestMain: it runs the tests, removes the built binary and exits.
func Main(m interface{ Run() int }) {
	code := m.Run()
	RemoveBinary()
	os.Exit(code)
}

// RemoveBinary removes the binary if this process built it.
func RemoveBinary() {
	if buildDir != "" {
		os.RemoveAll(buildDir)
	}
}

var buildDir string

var binary = sync.OnceValues(func() (path string, err error) {
	if given := os.Getenv(BinaryVariable); given != "" {
		return filepath.Abs(given)
	}
	if buildDir, err = os.MkdirTemp("", "sluice-binary-"); err != nil {
		return "", err
	}
	race, cgo := "-race=false", "CGO_ENABLED=0"
	if raceBuilt() {
		race, cgo = "-race", "CGO_ENABLED=1"
	}
	path = filepath.Join(buildDir, "sluice")
	// Leaving out the debugger's tables shortens the link; stack traces and profiles keep their names.
	build := exec.Command("go", "build", race, "-buildvcs=false", "-ldflags=-w", "-o", path, "github.com/sluice-llm/sluice/cmd/sluice")
	build.Env = append(os.Environ(), cgo)
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})

func raceBuilt() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
