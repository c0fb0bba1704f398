package llama

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/need"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// Both names lead to one server, through a provider of that API. A call in the other API is translated.
const viaOpenAI, viaAnthropic = "via-openai", "via-anthropic"

var models = []string{viaOpenAI, viaAnthropic}

func sluiceBefore(t *testing.T, server string) *testbed.Sluice {
	t.Helper()
	return testbed.Serve(t, fmt.Sprintf(`
providers:
  openai: {base_url: "%[1]s/v1", limits: {concurrency: 1}}
  anthropic: {api: anthropic, base_url: "%[1]s", limits: {concurrency: 1}}
models:
  via-openai: [{provider: openai, model: tiny}]
  via-anthropic: [{provider: anthropic, model: tiny}]`, server))
}

// python runs a script of testdata, and returns what it prints.
func python(t *testing.T, packages []string, script string, args ...string) []byte {
	t.Helper()
	program := need.Python(t, packages...)
	var complaints bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, append([]string{filepath.Join("testdata", script)}, args...)...)
	cmd.Env, cmd.Stderr = testbed.Environ(), &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, &complaints)
	}
	return output
}

func pythonSDKs[T any](t *testing.T, script string, urls ...string) (printed T) {
	t.Helper()
	testbed.Check(t, "read what "+script+" printed", json.Unmarshal(python(t, []string{"openai", "anthropic"}, script, urls...), &printed))
	return printed
}

// startLlama serves a model of random weights. With no sampling and no cache, a request always gets the same answer.
func startLlama(t *testing.T) (url string) {
	t.Helper()
	return serveModel(t, tinyModel(t), "--embeddings", "--pooling", "mean", "--no-cache-prompt", "--ctx-size", "512", "--parallel", "1")
}

func tinyModel(t *testing.T) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "tiny.gguf")
	python(t, []string{"gguf", "numpy"}, "tiny_model.py", path)
	return path
}

func serveModel(t *testing.T, model string, flags ...string) (url string) {
	t.Helper()
	program, address := need.Program(t, "llama-server", "llama.cpp"), testbed.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	flags = append([]string{
		"--model", model, "--alias", "tiny", "--host", host, "--port", port, "--offline",
		"--chat-template", "chatml", "--temp", "0", "--threads", "1",
	}, flags...)
	testbed.Start(t, nil, program, flags...).WaitReady("http://" + address + "/health")
	return "http://" + address
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		testbed.Check(t, "call", err)
		return value
	}
}
