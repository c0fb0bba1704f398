package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// httpBreaks lists the incompatible changes to the OpenAPI document.
func httpBreaks(releasedTree, newTree string) ([]string, error) {
	var documents []*openapi3.T
	for _, tree := range []string{releasedTree, newTree} {
		text, err := readDocument(tree)
		if err != nil {
			return nil, err
		}
		document, err := openapi3.NewLoader().LoadFromData(text)
		if err != nil {
			return nil, fmt.Errorf("read the OpenAPI document of %s: %w", tree, err)
		}
		documents = append(documents, document)
	}
	return compareDocuments(documents[0], documents[1]), nil
}

// readDocument joins the two files of the document, wherever under edge they are.
func readDocument(tree string) ([]byte, error) {
	for _, folder := range []string{"edge", "edge/*", "edge/*/*"} {
		if found, _ := filepath.Glob(filepath.Join(tree, folder, "openapi.yaml")); len(found) > 0 {
			paths, err := os.ReadFile(found[0])
			if err != nil {
				return nil, err
			}
			components, err := os.ReadFile(filepath.Join(filepath.Dir(found[0]), "openapi_components.yaml"))
			return append(paths, components...), err
		}
	}
	return nil, fmt.Errorf("%s has no openapi.yaml under edge", tree)
}

// httpDiff collects breaks. Its methods take the place in the document, the released part and the new one.
type httpDiff struct {
	breaks  []string
	visited map[schemaPair]bool
}

func (d *httpDiff) report(at, format string, args ...any) {
	d.breaks = append(d.breaks, at+": "+fmt.Sprintf(format, args...))
}

// eachKept reports the entries that are gone, and compares the others.
func eachKept[T any](d *httpDiff, prefix string, was, is map[string]T, compare func(at string, was, is T)) {
	for _, key := range slices.Sorted(maps.Keys(was)) {
		if kept, ok := is[key]; ok {
			compare(prefix+key, was[key], kept)
		} else {
			d.report(prefix+key, "removed")
		}
	}
}

func compareDocuments(was, is *openapi3.T) []string {
	d := &httpDiff{visited: map[schemaPair]bool{}}
	eachKept(d, "", routes(was), routes(is), d.route)
	return d.breaks
}

// route is an operation with all that it inherits from its path and from the document.
type route struct {
	*openapi3.Operation
	parameters map[string]*openapi3.Parameter
	// credentials are the ways to sign in, each described by what is sent.
	credentials map[string]bool
}

func routes(document *openapi3.T) map[string]route {
	found := map[string]route{}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			r := route{operation, map[string]*openapi3.Parameter{}, credentials(document, operation)}
			for _, parameter := range slices.Concat(item.Parameters, operation.Parameters) {
				r.parameters[parameter.Value.In+" parameter "+parameter.Value.Name] = parameter.Value
			}
			found[method+" "+path] = r
		}
	}
	return found
}

func credentials(document *openapi3.T, operation *openapi3.Operation) map[string]bool {
	choices := document.Security
	if operation.Security != nil {
		choices = *operation.Security
	}
	if len(choices) == 0 {
		return map[string]bool{"none": true}
	}
	found := map[string]bool{}
	for _, choice := range choices {
		var parts []string
		for _, name := range slices.Sorted(maps.Keys(choice)) {
			if scheme := document.Components.SecuritySchemes[name]; scheme != nil {
				parts = append(parts, strings.TrimSpace(scheme.Value.Scheme+scheme.Value.In+" "+scheme.Value.Name))
			}
		}
		found[strings.Join(parts, " and ")] = true
	}
	return found
}

func (d *httpDiff) route(at string, was, is route) {
	if !is.credentials["none"] {
		eachKept(d, at+" credentials ", was.credentials, is.credentials, func(string, bool, bool) {})
	}
	eachKept(d, at+" ", was.parameters, is.parameters, func(at string, was, is *openapi3.Parameter) {
		d.schema(at, request, was.Schema, is.Schema)
	})
	for _, name := range slices.Sorted(maps.Keys(is.parameters)) {
		if old := was.parameters[name]; is.parameters[name].Required && (old == nil || !old.Required) {
			d.report(at+" "+name, "newly required")
		}
	}
	oldBody, newBody := requestBody(was), requestBody(is)
	if newBody.Required && !oldBody.Required {
		d.report(at+" request body", "newly required")
	}
	d.content(at+" request ", request, oldBody.Content, newBody.Content)
	eachKept(d, at+" response ", was.Responses.Map(), is.Responses.Map(), d.response)
}

func requestBody(r route) *openapi3.RequestBody {
	if r.RequestBody == nil {
		return &openapi3.RequestBody{}
	}
	return r.RequestBody.Value
}

func (d *httpDiff) response(at string, was, is *openapi3.ResponseRef) {
	eachKept(d, at+" header ", was.Value.Headers, is.Value.Headers, func(at string, was, is *openapi3.HeaderRef) {
		if was.Value.Required && !is.Value.Required {
			d.report(at, "no longer always sent")
		}
		d.schema(at, response, was.Value.Schema, is.Value.Schema)
	})
	d.content(at+" ", response, was.Value.Content, is.Value.Content)
}

func (d *httpDiff) content(prefix string, in direction, was, is openapi3.Content) {
	eachKept(d, prefix, was, is, func(at string, was, is *openapi3.MediaType) {
		d.schema(at+" body", in, was.Schema, is.Schema)
	})
}
