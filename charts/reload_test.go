package charts_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/sluice-llm/sluice/internal/config"
)

// replaced returns the roles whose pods an upgrade from one release to the other replaces.
func replaced(t *testing.T, before, after release) []string {
	t.Helper()
	return slices.DeleteFunc(slices.Clone(roles), func(role string) bool {
		return reflect.DeepEqual(before.pod(t, role), after.pod(t, role))
	})
}

func TestAReloadableChangeKeepsThePods(t *testing.T) {
	before := render(t, everything)
	after := render(t, everything,
		"--set=config.jobs.retention=1h,config.timeouts.call=1m,config.log.level=debug,config.plans.added.max_queued=5",
		"--set-json", `config.providers.added={"base_url": "http://vllm:8000/v1", "limits": {"rpm": 5}}`,
		"--set-json", `config.models.added=[{"provider": "added"}]`)
	if got := replaced(t, before, after); len(got) > 0 || before.config(t) == after.config(t) {
		t.Errorf("the pods of %v are replaced, and the ConfigMap is\n%s", got, after.config(t))
	}
	for _, role := range roles {
		for _, mount := range after.pod(t, role).Spec.Containers[0].VolumeMounts {
			if mount.SubPath != "" {
				t.Errorf("the %s would never see a change in %s", role, mount.MountPath)
			}
		}
	}
}

func TestEachSettingThatNeedsARestartReplacesThePods(t *testing.T) {
	changes := map[string]string{
		"nats": "nats.replicas=1", "database": "database.secretKey=other", "log.format": "config.log.format=text",
		"jobs.lease": "config.jobs.lease=5s", "jobs.max_queued": "config.jobs.max_queued=7", "jobs.max_lanes": "config.jobs.max_lanes=7",
		"jobs.max_response_ids": "config.jobs.max_response_ids=7",
		"usage.max_buffer":      "config.usage.max_buffer=2GiB",
	}
	before := render(t)
	for _, setting := range config.RestartOnly {
		if setting == "listen" || setting == "data_dir" { // no value changes these
			continue
		}
		want := roles
		if setting == "database" {
			want = []string{"edge", "recorder"}
		}
		if got := replaced(t, before, render(t, "--set="+changes[setting])); !slices.Equal(got, want) {
			t.Errorf("a change of %s replaces the pods of %v, want %v", setting, got, want)
		}
	}
}

func TestANewVariableReplacesThePodsThatReadIt(t *testing.T) {
	before := render(t, everything)
	for change, want := range map[string][]string{
		`config.providers.added={"api_key": "${NEW}"}`:         {"worker"},
		`config.keys=[{"key": "${NEW}"}]`:                      {"edge"},
		`config.providers.added={"limits": {"rpm": "${NEW}"}}`: roles,
	} {
		if got := replaced(t, before, render(t, everything, "--set-json", change)); !slices.Equal(got, want) {
			t.Errorf("%s replaces the pods of %v, want %v", change, got, want)
		}
	}
}
