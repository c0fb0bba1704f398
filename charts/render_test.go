package charts_test

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os/exec"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	documents "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/need"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const everything = "--values=testdata/everything.yaml"

var roles = []string{"edge", "worker", "recorder"}

// custom is a resource of the Prometheus Operator or KEDA. Their modules are too large to depend
// on, so the fields that the chart uses are spelled out here.
type custom[Spec any] struct {
	meta.TypeMeta `json:",inline"`
	Metadata      meta.ObjectMeta `json:"metadata"`
	Spec          Spec            `json:"spec"`
}

type serviceMonitor struct {
	Selector  meta.LabelSelector `json:"selector"`
	Endpoints []struct {
		Port     string `json:"port"`
		Path     string `json:"path"`
		Interval string `json:"interval"`
	} `json:"endpoints"`
}

type scaledObject struct {
	Target   core.LocalObjectReference `json:"scaleTargetRef"`
	Min      int                       `json:"minReplicaCount"`
	Max      int                       `json:"maxReplicaCount"`
	Triggers []struct {
		Type     string            `json:"type"`
		Metadata map[string]string `json:"metadata"`
	} `json:"triggers"`
}

type ruleFile struct {
	Groups []ruleGroup `json:"groups"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type rule struct {
	Alert       string            `json:"alert"`
	Expr        string            `json:"expr"`
	For         string            `json:"for,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

var kinds = map[string]func() any{
	"v1 ConfigMap":                            func() any { return new(core.ConfigMap) },
	"v1 Service":                              func() any { return new(core.Service) },
	"v1 ServiceAccount":                       func() any { return new(core.ServiceAccount) },
	"apps/v1 Deployment":                      func() any { return new(apps.Deployment) },
	"policy/v1 PodDisruptionBudget":           func() any { return new(policy.PodDisruptionBudget) },
	"networking.k8s.io/v1 Ingress":            func() any { return new(networking.Ingress) },
	"monitoring.coreos.com/v1 ServiceMonitor": func() any { return new(custom[serviceMonitor]) },
	"monitoring.coreos.com/v1 PrometheusRule": func() any { return new(custom[ruleFile]) },
	"keda.sh/v1alpha1 ScaledObject":           func() any { return new(custom[scaledObject]) },
}

// release holds the resources of the release "sluice" in the namespace "ai", by name.
type release map[string][]any

func helm(t *testing.T, args ...string) ([]byte, error) {
	t.Helper()
	cmd := exec.Command(need.Program(t, "helm", "Helm (conda-forge's kubernetes-helm)"), append(args, "--kube-version=1.30.0")...)
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		return nil, errors.New(string(output) + complaints.String())
	}
	return output, nil
}

// render refuses unknown and repeated fields, as the API server does.
func render(t *testing.T, args ...string) release {
	t.Helper()
	output, err := helm(t, append([]string{"template", "sluice", "./sluice", "--namespace=ai"}, args...)...)
	testbed.Check(t, "render", err)
	resources := release{}
	for reader := documents.NewYAMLReader(bufio.NewReader(bytes.NewReader(output))); ; {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return resources
		}
		testbed.Check(t, "split", err)
		text, err := yaml.YAMLToJSONStrict(document)
		testbed.Check(t, string(document), err)
		var head meta.PartialObjectMetadata
		testbed.Check(t, string(document), json.UnmarshalCaseSensitivePreserveInts(text, &head))
		empty, known := kinds[head.APIVersion+" "+head.Kind]
		if !known || head.Namespace != "ai" {
			t.Fatalf("of an unknown kind, or in another namespace:\n%s", document)
		}
		resource := empty()
		mistakes, err := json.UnmarshalStrict(text, resource)
		testbed.Check(t, string(document), errors.Join(append(mistakes, err)...))
		resources[head.Name] = append(resources[head.Name], resource)
	}
}

func find[T any](t *testing.T, r release, name string) *T {
	t.Helper()
	for _, resource := range r[name] {
		if found, ok := resource.(*T); ok {
			return found
		}
	}
	t.Fatalf("no %T is named %s", new(T), name)
	return nil
}

func (r release) pod(t *testing.T, role string) core.PodTemplateSpec {
	t.Helper()
	return find[apps.Deployment](t, r, "sluice-"+role).Spec.Template
}

func (r release) config(t *testing.T) string {
	t.Helper()
	return find[core.ConfigMap](t, r, "sluice").Data["sluice.yaml"]
}
