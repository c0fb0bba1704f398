package charts_test

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	policy "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

var setups = map[string]string{
	"defaults": "--set=", "everything": everything, "password": "--set=nats.auth=password", "token": "--set=nats.auth=token",
}

// secretKeys is what an operator has put in the Secrets that are read whole.
var secretKeys = map[string][]string{
	"sluice-keys": {"SLUICE_ADMIN_KEY", "ACME_KEY"}, "sluice-providers": {"OPENAI_API_KEY", "ANTHROPIC_API_KEY"},
}

func TestLint(t *testing.T) {
	for name, values := range setups {
		_, err := helm(t, "lint", "--strict", "./sluice", values)
		testbed.Check(t, name, err)
	}
}

func TestCheckAcceptsTheConfiguration(t *testing.T) {
	for name, values := range setups {
		file := filepath.Join(t.TempDir(), "sluice.yaml")
		testbed.Check(t, name, os.WriteFile(file, []byte(render(t, values).config(t)), 0o600))
		check := exec.Command(testbed.Binary(t), "check", "--config", file)
		check.Env = testbed.Environ()
		if output, err := check.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", name, err, output)
		}
	}
}

// load reads the configuration as a role's container would, with only its own variables.
func (r release) load(t *testing.T, role string) *config.Config {
	t.Helper()
	container := r.pod(t, role).Spec.Containers[0]
	if want := []string{"serve", "--roles", role, "--config", "/etc/sluice/sluice.yaml", "--watch"}; !slices.Equal(container.Args, want) {
		t.Fatalf("%s runs %q", role, container.Args)
	}
	var names []string
	for _, variable := range container.Env {
		names = append(names, variable.Name)
	}
	for _, source := range container.EnvFrom {
		names = append(names, secretKeys[source.SecretRef.Name]...)
	}
	parsed, err := config.ParseRoles(role)
	testbed.Check(t, role, err)
	cfg, err := config.Parse(role, []byte(r.config(t)), parsed, func(name string) (string, bool) {
		return "postgres://database/" + name, slices.Contains(names, name)
	})
	testbed.Check(t, role, err)
	return cfg
}

func TestEachRoleHasTheVariablesFilesAndTimeThatItNeeds(t *testing.T) {
	for name, values := range setups {
		r := render(t, values)
		for _, role := range roles {
			cfg, pod := r.load(t, role), r.pod(t, role).Spec
			container := pod.Containers[0]
			for _, file := range []string{
				cfg.NATS.CredsFile, cfg.NATS.TLS.CAFile, cfg.NATS.TLS.CertFile, cfg.NATS.TLS.KeyFile,
				cfg.Providers["claude"].APIKeyFile, cfg.DataDir,
			} {
				holdsFile := func(mount core.VolumeMount) bool { return mount.MountPath == path.Dir(file) }
				if file != "" && !slices.ContainsFunc(container.VolumeMounts, holdsFile) {
					t.Errorf("%s: %s has no volume for %s", name, role, file)
				}
			}
			stopping := cfg.Timeouts.Shutdown + 10*time.Second
			if role == "edge" {
				stopping += time.Duration(container.Lifecycle.PreStop.Sleep.Seconds) * time.Second
			}
			if grace := time.Duration(*pod.TerminationGracePeriodSeconds) * time.Second; grace <= stopping {
				t.Errorf("%s: %s is killed after %v, but may take %v to stop", name, role, grace, stopping)
			}
		}
	}
}

func TestEachRoleGetsOnlyItsOwnSecrets(t *testing.T) {
	r := render(t, everything)
	for role, want := range map[string]string{
		"edge":     "nats-client-tls nats-server-tls sluice-database sluice-keys sluice-nats",
		"worker":   "nats-client-tls nats-server-tls nats-worker sluice-providers",
		"recorder": "nats-client-tls nats-server-tls sluice-database sluice-nats",
	} {
		pod := r.pod(t, role).Spec
		var secrets []string
		for _, source := range pod.Containers[0].EnvFrom {
			secrets = append(secrets, source.SecretRef.Name)
		}
		for _, variable := range pod.Containers[0].Env {
			if variable.ValueFrom != nil {
				secrets = append(secrets, variable.ValueFrom.SecretKeyRef.Name)
			}
		}
		for _, volume := range pod.Volumes {
			if volume.Secret != nil {
				secrets = append(secrets, volume.Secret.SecretName)
			}
		}
		slices.Sort(secrets)
		if got := strings.Join(slices.Compact(secrets), " "); got != want {
			t.Errorf("%s gets %s, want %s", role, got, want)
		}
	}
}

func TestPodsAreConfinedAndProbed(t *testing.T) {
	r := render(t)
	for _, role := range roles {
		pod := r.pod(t, role).Spec
		container := pod.Containers[0]
		if confined := container.SecurityContext; !*pod.SecurityContext.RunAsNonRoot || *pod.AutomountServiceAccountToken ||
			!*confined.ReadOnlyRootFilesystem || *confined.AllowPrivilegeEscalation || confined.Capabilities.Drop[0] != "ALL" {
			t.Errorf("%s is not confined: %v, %v", role, pod.SecurityContext, confined)
		}
		if container.LivenessProbe.HTTPGet.Path != "/healthz" || container.ReadinessProbe.HTTPGet.Path != "/readyz" {
			t.Errorf("%s is probed at %v and %v", role, container.LivenessProbe, container.ReadinessProbe)
		}
	}
}

func TestResourcesPointAtEachOther(t *testing.T) {
	r := render(t, everything)
	selects := func(selector map[string]string, want ...string) {
		t.Helper()
		got := slices.DeleteFunc(slices.Clone(roles), func(role string) bool {
			return !labels.SelectorFromSet(selector).Matches(labels.Set(r.pod(t, role).Labels))
		})
		if !slices.Equal(got, want) {
			t.Errorf("%v selects %v, want %v", selector, got, want)
		}
	}
	for _, role := range roles {
		selects(find[apps.Deployment](t, r, "sluice-"+role).Spec.Selector.MatchLabels, role)
		selects(find[policy.PodDisruptionBudget](t, r, "sluice-"+role).Spec.Selector.MatchLabels, role)
	}
	api := find[core.Service](t, r, find[networking.Ingress](t, r, "sluice").Spec.Rules[0].HTTP.Paths[0].Backend.Service.Name)
	metrics := find[core.Service](t, r, "sluice-metrics")
	selects(api.Spec.Selector, "edge")
	selects(metrics.Spec.Selector, roles...)

	monitored := labels.SelectorFromSet(find[custom[serviceMonitor]](t, r, "sluice").Spec.Selector.MatchLabels)
	if !monitored.Matches(labels.Set(metrics.Labels)) || monitored.Matches(labels.Set(api.Labels)) {
		t.Errorf("%v would not scrape each pod once", monitored)
	}
	scaled := find[apps.Deployment](t, r, find[custom[scaledObject]](t, r, "sluice-worker").Spec.Target.Name)
	if scaled.Spec.Replicas != nil {
		t.Error("an upgrade would undo the autoscaler's choice of replicas")
	}
}

func TestMistakesInValuesAreNamed(t *testing.T) {
	for values, want := range map[string]string{
		"worker.replica=3":                                     "replica",
		"edge.replicas=-1":                                     "replicas",
		"nats.auth=nkey":                                       "auth",
		"nats.url=nats://user:secret@nats":                     "url",
		"config.listen=127.0.0.1:1":                            "listen",
		"config.timeouts.shutdown=soon":                        "shutdown",
		"config.providers.main.api_key=sk-written-out":         "api_key",
		"config.keys[0].key=written-out":                       "keys",
		"worker.secretName=sluice-database":                    "a Secret of its own",
		"config.memory.max_bodies=600MiB":                      "twice config.memory.max_bodies",
		"ingress.enabled=true":                                 "ingress.host",
		"prometheusRule.enabled=true":                          "serviceMonitor.enabled",
		"autoscaling.enabled=true,serviceMonitor.enabled=true": "prometheusURL",
	} {
		if _, err := helm(t, "template", "./sluice", "--set="+values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error that names %s", values, err, want)
		}
	}
}

func TestAMemoryBoundOfHalfTheLimitIsAccepted(t *testing.T) {
	r := render(t, "--set=config.memory.max_bodies=2GiB,edge.resources.limits.memory=4Gi,worker.resources.limits.memory=4096Mi")
	if config := r.config(t); !strings.Contains(config, "max_bodies: 2GiB") {
		t.Errorf("the configuration lacks the bound:\n%s", config)
	}
}

func TestTheManualsValuesRender(t *testing.T) {
	page, err := os.ReadFile("../docs/kubernetes.md")
	testbed.Check(t, "read the manual", err)
	_, section, _ := strings.Cut(string(page), "## Installing the chart")
	_, block, _ := strings.Cut(section, "```yaml\n")
	values, _, _ := strings.Cut(block, "```")
	file := filepath.Join(t.TempDir(), "values.yaml")
	testbed.Check(t, "write the values", os.WriteFile(file, []byte(values), 0o600))
	if config := render(t, "--values="+file).config(t); !strings.Contains(config, "gpt-5") {
		t.Errorf("the configuration lacks the manual's model:\n%s", config)
	}
}
