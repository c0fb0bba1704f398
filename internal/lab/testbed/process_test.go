package testbed

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
)

func TestProcessIsSteeredAndDiesWithItsRun(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "real")
	var child *Process
	var log strings.Builder
	err := Run(&log, func(t TB) {
		script := `trap 'exit 3' TERM; echo "up $GREETING$OPENAI_API_KEY."; while :; do sleep 0.01; done`
		child = Start(t, []string{"GREETING=here"}, "sh", "-c", script)
		child.WaitLog("up here.")
		child.Freeze()
		child.Thaw()
		if rss, cpu := child.RSS(), child.CPUTime(); rss <= 0 || cpu < 0 {
			t.Errorf("RSS %d, CPU time %v", rss, cpu)
		}
		if code := child.Stop(); code != 3 {
			t.Errorf("exit code %d, want 3", code)
		}
		child.Restart()
		child.WaitLog("up here.\nup here.")
		t.Fatalf("on purpose")
	})
	if err == nil || err.Error() != "on purpose" {
		t.Fatalf("the run failed with %v", err)
	}
	if child.Running() || !strings.Contains(log.String(), "up here.") {
		t.Errorf("running: %v; the failed run logged %q", child.Running(), log.String())
	}
}

func TestProcessThatExitsIsNotWaitedFor(t *testing.T) {
	err := Run(io.Discard, func(t TB) { Start(t, nil, "sh", "-c", "exit 2").WaitReady("http://" + FreeAddress(t)) })
	if err == nil || !strings.Contains(err.Error(), "exited with code 2") {
		t.Errorf("the run failed with %v", err)
	}
}

func TestFreeAddressesNeverRepeat(t *testing.T) {
	// By chance alone, 500 draws would repeat about ten times.
	seen := map[string]bool{}
	for range 500 {
		address := FreeAddress(t)
		if seen[address] {
			t.Fatalf("%s was given twice", address)
		}
		seen[address] = true
	}
	listener, err := net.Listen("tcp", FreeAddress(t))
	Check(t, "listen", err)
	listener.Close()
}

func TestConfigurationKeepsWhatTheTestWrote(t *testing.T) {
	s := &Sluice{ConfigPath: filepath.Join(t.TempDir(), "sluice.yaml"), listen: "127.0.0.1:1", embeds: "127.0.0.1:2"}
	s.write(t, OneProvider("http://127.0.0.1:3", "rpm: 60")+"nats: {sync: always}\nadmin_key: ${KEY}\n")
	text, err := os.ReadFile(s.ConfigPath)
	Check(t, "read", err)
	asJSON, err := yaml.YAMLToJSON(text)
	Check(t, "convert", err)
	for path, want := range map[string]string{
		"listen": "127.0.0.1:1", "nats.listen": "127.0.0.1:2", "nats.sync": "always", "admin_key": "${KEY}",
		"providers.main.limits.rpm": "60", `models.\*.0.provider`: "main",
	} {
		if got := (Reply{Body: asJSON}).Get(path).String(); got != want {
			t.Errorf("%s is %q, want %q in\n%s", path, got, want, text)
		}
	}
}
