package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

type composeFile struct {
	Services map[string]struct {
		Command     []string
		Environment map[string]string
		Configs     []struct{ Source, Target string }
		Grace       time.Duration `yaml:"stop_grace_period"`
	}
	Configs map[string]struct{ Content string }
}

// readCompose fills in the variables as Compose does when only the required ones are set.
func readCompose(t *testing.T) (compose composeFile) {
	text, err := os.ReadFile("../../../compose.yaml")
	testbed.Check(t, "read", err)
	filled := os.Expand(string(text), func(reference string) string {
		_, fallback, _ := strings.Cut(reference, ":-")
		switch {
		case reference == "$":
			return "$"
		case strings.Contains(reference, ":?"):
			return "given"
		}
		return fallback
	})
	testbed.Check(t, "decode", yaml.Unmarshal([]byte(filled), &compose))
	return compose
}

func TestComposeGivesEachRoleWhatItNeeds(t *testing.T) {
	compose := readCompose(t)
	for role, secrets := range map[string]int{"edge": 2, "worker": 2, "recorder": 1} {
		service := compose.Services[role]
		mounted := service.Configs[0]
		if want := []string{"serve", "--roles", role, "--config", mounted.Target}; !slices.Equal(service.Command, want) {
			t.Errorf("%s runs %q, want %q", role, service.Command, want)
		}
		roles, err := config.ParseRoles(role)
		testbed.Check(t, role, err)
		read := map[string]bool{}
		cfg, err := config.Parse(role, []byte(compose.Configs[mounted.Source].Content), roles, func(name string) (string, bool) {
			value, ok := service.Environment[name]
			read[name] = true
			return value, ok
		})
		testbed.Check(t, role, err)
		if len(read) != secrets || len(service.Environment) != secrets {
			t.Errorf("%s is given %v and reads %v, want %d of each", role, service.Environment, read, secrets)
		}
		if service.Grace <= cfg.Timeouts.Shutdown+10*time.Second {
			t.Errorf("%s is killed after %v, but may drain for %v", role, service.Grace, cfg.Timeouts.Shutdown)
		}
	}
}

func TestComposeNATSSyncsEverySecond(t *testing.T) {
	path := filepath.Join(t.TempDir(), "nats.conf")
	testbed.Check(t, "write", os.WriteFile(path, []byte(readCompose(t).Configs["nats"].Content), 0o600))
	options, err := server.ProcessConfigFile(path)
	testbed.Check(t, "read NATS's configuration", err)
	if !options.JetStream || options.StoreDir != "/data" || options.SyncInterval != time.Second {
		t.Errorf("JetStream %v in %q, synced every %v", options.JetStream, options.StoreDir, options.SyncInterval)
	}
}

func TestImageIsBuiltFromEveryPackageOfTheProgram(t *testing.T) {
	ignore, err := os.ReadFile("../../../.dockerignore")
	testbed.Check(t, "read", err)
	packages, err := exec.Command("go", "list", "-deps", mainPackage).Output()
	testbed.Check(t, "list the packages", err)
	for _, match := range regexp.MustCompile(`(?m)^github.com/sluice-llm/sluice/(\w+)`).FindAllSubmatch(packages, -1) {
		if folder := string(match[1]); !slices.Contains(strings.Fields(string(ignore)), "!"+folder) {
			t.Fatalf(".dockerignore leaves out %s", folder)
		}
	}
}
