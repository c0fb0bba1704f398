package edge

import (
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/sluice-llm/sluice/edge/internal/access"
)

func TestOpenAPIDocumentAgreesWithTheRouteTable(t *testing.T) {
	t.Parallel()
	text, err := openAPIDocument()
	if err != nil {
		t.Fatal(err)
	}
	document, err := openapi3.NewLoader().LoadFromData(text)
	if err != nil {
		t.Fatal(err)
	}
	described := map[string]*openapi3.Operation{}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			described[method+" "+path] = operation
		}
	}

	parameter := regexp.MustCompile(`:(\w+)`)
	for _, r := range new(Edge).routes() {
		if !strings.HasPrefix(r.path, "/v1/") {
			continue
		}
		name := r.method + " " + parameter.ReplaceAllString(strings.Replace(r.path, "+", ":model", 1), "{$1}")
		operation := described[name]
		delete(described, name)
		switch {
		case operation == nil:
			t.Errorf("%s is not in openapi.yaml", name)
		case (operation.Security != nil) != (r.access == access.TokenOrKey):
			t.Errorf("openapi.yaml is wrong about whether %s takes a job's token", name)
		case (operation.Tags[0] == "admin") != (r.access == access.AdminKey):
			t.Errorf("openapi.yaml is wrong about whether %s needs the admin key", name)
		}
	}
	for name := range described {
		t.Errorf("%s is in openapi.yaml, but is no route", name)
	}
}
