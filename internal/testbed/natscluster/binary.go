package natscluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/sluice-llm/sluice/internal/testbed"
)

// BinaryVariable names the environment variable that points to a nats-server built beforehand.
const BinaryVariable = "NATS_SERVER_BINARY"

// Binary returns the path of nats-server at the version in go.mod, which is built once for this process.
func Binary(t testbed.TB) string {
	t.Helper()
	path, err := binary()
	testbed.Check(t, "build nats-server", err)
	return path
}

// Main stands in for testbed.Main, and removes the built nats-server too.
func Main(m interface{ Run() int }) {
	code := m.Run()
	RemoveBinary()
	testbed.RemoveBinary()
	os.Exit(code)
}

// RemoveBinary removes nats-server if this process built it.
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
	if buildDir, err = os.MkdirTemp("", "sluice-nats-server-"); err != nil {
		return "", err
	}
	path = filepath.Join(buildDir, "nats-server")
	build := exec.Command("go", "build", "-race=false", "-buildvcs=false", "-ldflags=-w", "-o", path, "github.com/nats-io/nats-server/v2")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})
