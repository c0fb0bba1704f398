package openapi

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestMain(m *testing.M) {
	openapi3filter.RegisterBodyDecoder("text/event-stream", openapi3filter.PlainBodyDecoder)
	testbed.Main(m)
}

// checker sends requests, and holds them and their replies to the document that the edge serves.
type checker struct {
	t        *testing.T
	client   *testbed.Client
	document *openapi3.T
	router   routers.Router
	// seen has the replies so far, each like "getJob 200".
	seen map[string]bool
}

func newChecker(t *testing.T, client *testbed.Client) *checker {
	t.Helper()
	document, err := openapi3.NewLoader().LoadFromData(client.Get("/openapi.json").Want(http.StatusOK).Body)
	testbed.Check(t, "load the document", err)
	testbed.Check(t, "validate the document", document.Validate(t.Context()))
	for _, schema := range document.Components.Schemas {
		forbidOtherFields(schema)
	}
	document.Servers = nil
	router, err := legacy.NewRouter(document)
	testbed.Check(t, "route by the document", err)
	return &checker{t, client, document, router, map[string]bool{}}
}

// forbidOtherFields makes a field that is not described a failure. The document itself allows them,
// since clients made from it must outlive additions.
func forbidOtherFields(ref *openapi3.SchemaRef) {
	if ref == nil {
		return
	}
	if schema := ref.Value; len(schema.Properties) > 0 && schema.AdditionalProperties.Has == nil {
		schema.AdditionalProperties.Has = new(false)
	}
	forbidOtherFields(ref.Value.Items)
	for _, property := range ref.Value.Properties {
		forbidOtherFields(property)
	}
}

// do sends a request like "GET /v1/jobs", with headers like "Name: value". The document must allow the
// reply, and the request too unless that is meant to be refused.
func (c *checker) do(status int, line, body string, headers ...string) testbed.Reply {
	c.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	request, client := httptest.NewRequest(method, target, strings.NewReader(body)), c.client
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
		client = client.With(name, value)
	}
	request.Header.Set("Content-Type", cmp.Or(request.Header.Get("Content-Type"), "application/json"))
	reply := client.Do(method, target, body).Want(status)

	route, params, err := c.router.FindRoute(request)
	testbed.Check(c.t, "find "+line, err)
	options := &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true}
	input := &openapi3filter.RequestValidationInput{Request: request, PathParams: params, Route: route, Options: options}
	if err := openapi3filter.ValidateRequest(c.t.Context(), input); err != nil && status < http.StatusBadRequest {
		c.t.Errorf("the document forbids the request %s: %v", line, err)
	}
	for name := range request.URL.Query() {
		if route.Operation.Parameters.GetByInAndName("query", name) == nil {
			c.t.Errorf("the document lacks the parameter %s of %s", name, line)
		}
	}
	if status < http.StatusBadRequest && route.Operation.Responses.Status(status) == nil {
		c.t.Errorf("the document lacks the status %d of %s", status, line)
	}
	if err := openapi3filter.ValidateResponse(c.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: reply.Status, Header: reply.Header, Body: io.NopCloser(bytes.NewReader(reply.Body)), Options: options,
	}); err != nil {
		c.t.Errorf("the document forbids the reply to %s: %v", line, err)
	}
	kind := "default"
	if route.Operation.Responses.Status(status) != nil {
		kind = strconv.Itoa(status)
	}
	c.seen[route.Operation.OperationID+" "+kind] = true
	return reply
}
