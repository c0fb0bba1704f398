package main

import (
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

const releasedDocument = `
openapi: 3.0.3
security: [{key: []}, {keyHeader: []}]
paths:
  /jobs:
    parameters: [{name: X-Tenant, in: header, schema: {type: string}}]
    post:
      parameters: [{name: limit, in: query, schema: {type: integer, minimum: 1, default: 100}}]
      requestBody: {content: {application/json: {schema: {type: object, required: [url], properties: {url: {type: string}, note: {type: string}}}}}}
      responses:
        "202":
          headers: {X-Id: {required: true, schema: {type: string}}}
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Job"}}}}
components:
  securitySchemes:
    key: {type: http, scheme: bearer}
    keyHeader: {type: apiKey, in: header, name: x-api-key}
  schemas:
    Job:
      type: object
      required: [id]
      properties: {id: {type: string}, status: {type: string, enum: [queued, running]}, retry: {$ref: "#/components/schemas/Job"}}
`

func TestChangesToTheDocument(t *testing.T) {
	load := func(text string) *openapi3.T {
		document, err := openapi3.NewLoader().LoadFromData([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return document
	}
	for _, c := range []struct{ from, to, want string }{
		{"/jobs:", "/tasks:", "POST /jobs: removed"},
		{"post:", "put:", "POST /jobs: removed"},
		{"X-Tenant", "X-Owner", "header parameter X-Tenant: removed"},
		{"name: limit", "name: count", "query parameter limit: removed"},
		{"in: query,", "in: query, required: true,", "query parameter limit: newly required"},
		{"[{name: limit", "[{name: page, in: query, required: true}, {name: limit", "query parameter page: newly required"},
		{"minimum: 1", "minimum: 2", "limit: accepts fewer values"},
		{"minimum: 1", "minimum: 1, maximum: 500", "limit: accepts fewer values"},
		{"default: 100", "default: 10", "limit: default changed"},
		{"name: x-api-key", "name: x-key", "credentials header x-api-key: removed"},
		{"requestBody: {", "requestBody: {required: true, ", "request body: newly required"},
		{"[url]", "[url, note]", "body.note: newly required"},
		{"note:", "remark:", "body.note: removed"},
		{`"202"`, `"200"`, "response 202: removed"},
		{"X-Id", "X-Job", "header X-Id: removed"},
		{"X-Id: {required: true, ", "X-Id: {", "header X-Id: no longer always sent"},
		{"status:", "state:", "body[].status: removed"},
		{"required: [id]", "required: [status]", "body[].id: no longer always sent"},
		{"id: {type: string}", "id: {type: integer}", "body[].id: changed from"},
		{"id: {type: string}", "id: {type: string, nullable: true}", "body[].id: may now be null"},
		{"id: {type: string}", "id: {type: string, allOf: [{maxLength: 3}]}", "cannot compare"},
		{"[queued, running]", "[queued]", "lost the value running"},

		{"paths:", "paths:\n  /keys: {get: {responses: {}}}", ""},
		{"[{name: limit", "[{name: page, in: query}, {name: limit", ""},
		{"minimum: 1", "minimum: 0", ""},
		{"required: [url], ", "", ""},
		{"status:", "cost: {type: number}, status:", ""},
		{"Job", "Task", ""},
	} {
		breaks := compareDocuments(load(releasedDocument), load(strings.ReplaceAll(releasedDocument, c.from, c.to)))
		if got := strings.Join(breaks, "\n"); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%q in place of %q: got %q, want %q", c.to, c.from, got, c.want)
		}
	}
}
