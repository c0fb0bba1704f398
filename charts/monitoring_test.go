package charts_test

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/need"
)

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.Command(need.Program(t, "promtool", "Debian's prometheus"), args...).CombinedOutput(); err != nil {
		t.Fatalf("promtool: %v\n%s", err, output)
	}
}

// queries returns the rendered alerts, and the autoscaler's and dashboard's queries in the same form.
func queries(t *testing.T) []rule {
	r := render(t, everything)
	rules := find[custom[ruleFile]](t, r, "sluice").Spec.Groups[0].Rules
	rules = append(rules, rule{Alert: "Scaler", Expr: find[custom[scaledObject]](t, r, "sluice-worker").Spec.Triggers[0].Metadata["query"]})
	for _, rule := range rules {
		if strings.Count(rule.Expr, "sluice_") != strings.Count(rule.Expr, `job="sluice-metrics", namespace="ai"`) {
			t.Errorf("%s reads the series of other releases: %s", rule.Alert, rule.Expr)
		}
	}
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	text := find[core.ConfigMap](t, r, "sluice-dashboard").Data["sluice.json"]
	testbed.Check(t, "read the dashboard", json.Unmarshal([]byte(text), &dashboard))
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 && panel.Type != "row" {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			rules = append(rules, rule{Alert: "Panel", Expr: strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	return rules
}

func TestPrometheusAcceptsEveryQuery(t *testing.T) {
	text, err := json.Marshal(ruleFile{[]ruleGroup{{Name: "all", Rules: queries(t)}}})
	testbed.Check(t, "encode", err)
	file := filepath.Join(t.TempDir(), "rules.yaml")
	testbed.Check(t, "write", os.WriteFile(file, text, 0o600))
	promtool(t, "check", "rules", "--lint=none", file)
	promtool(t, "check", "rules", "--lint-fatal", "sluice/files/alerts.yaml")
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	promtool(t, "test", "rules", "testdata/alerts_test.yaml")
}

// selection matches a metric, the labels that it is grouped by, and those that it is selected by.
var selection = regexp.MustCompile(`(?:by \(([^)]*)\) \((?:\w+\()?)?(sluice_\w+)\{([^}]*)\}`)

// absent lists the metrics and labels that the rules name and no series has.
func absent(rules []rule, metrics testbed.Metrics) (missing []string) {
	has := map[string]bool{}
	labelName := regexp.MustCompile(`(\w+)(?:=~?"[^"]*")?`)
	for series := range metrics {
		name, labels, _ := strings.Cut(series, "{")
		// Prometheus adds these two.
		for _, label := range labelName.FindAllStringSubmatch("job,namespace,"+labels, -1) {
			has[name+" "+label[1]] = true
		}
	}
	for _, rule := range rules {
		for _, s := range selection.FindAllStringSubmatch(rule.Expr, -1) {
			for _, label := range labelName.FindAllStringSubmatch(s[1]+","+s[3], -1) {
				if pair := s[2] + " " + label[1]; !has[pair] && !slices.Contains(missing, pair) {
					missing = append(missing, pair)
				}
			}
		}
	}
	return missing
}

func TestEveryMetricAndLabelExists(t *testing.T) {
	rules := queries(t)
	first, second := testbed.NewProvider(t), testbed.NewProvider(t)
	client := testbed.Serve(t, `
providers:
  first: {base_url: `+first.URL+`/v1, limits: {rpm: 6000}}
  second: {base_url: `+second.URL+`/v1, limits: {rpm: 6000}}
pools:
  fleet: {members: [{provider: second}]}
models:
  "*": [{provider: first}, {pool: fleet}]
retry: {base: 1ms}
webhooks:
`+testbed.NewReceiver(t).Entry("app")).Client()

	// A counter with labels appears once it has counted, so one call meets with everything.
	call := client.BeginChat("hello", `"stream": true`)
	first.Next().Status(http.StatusInternalServerError, nil, "{}")
	second.Next().Status(http.StatusTooManyRequests, map[string]string{"Retry-After-Ms": "1"}, "{}")
	second.Next().Status(http.StatusInternalServerError, nil, "{}")
	second.Next().Reply("hi")
	call.Reply().Want(http.StatusOK)
	client.Priority("unknown").Chat("hello").Want(http.StatusBadRequest)

	var missing []string
	t.Cleanup(func() {
		if len(missing) > 0 {
			t.Logf("missing metrics and labels: %q", missing)
		}
	})
	testbed.Eventually(t, "every metric", func() bool {
		missing = absent(rules, client.Metrics())
		return len(missing) == 0
	})
	if len(absent(rules, nil)) == 0 {
		t.Error("no metric was found in the queries")
	}
}
