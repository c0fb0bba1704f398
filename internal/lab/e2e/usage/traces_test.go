package usage

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const (
	traceID, callerSpan = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	traceparent         = "00-" + traceID + "-" + callerSpan + "-01"
)

// receiveSpans serves OTLP over HTTP, and returns the variable that points to it.
func receiveSpans(t *testing.T) (endpoint string, received func() []*trace.Span) {
	var mu sync.Mutex
	var spans []*trace.Span
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var export collector.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, &export); err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("an export to %s: %v", r.URL.Path, err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range export.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				spans = append(spans, scope.Spans...)
			}
		}
	}))
	t.Cleanup(server.Close)
	return "OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL, func() []*trace.Span {
		mu.Lock()
		defer mu.Unlock()
		return spans
	}
}

func attribute(span *trace.Span, key string) string {
	for _, pair := range span.GetAttributes() {
		if pair.Key == key && pair.Value.GetStringValue() != "" {
			return pair.Value.GetStringValue()
		} else if pair.Key == key {
			return fmt.Sprint(pair.Value.GetIntValue())
		}
	}
	return ""
}

func TestTraceRunsFromCallerThroughQueueToProvider(t *testing.T) {
	t.Parallel()
	for route, send := range map[string]func(*testbed.Client){
		testbed.ChatPath: func(c *testbed.Client) { c.Chat("private words").Want(http.StatusOK) },
		"/v1/jobs":       func(c *testbed.Client) { c.Submit("private words") },
	} {
		t.Run(route, func(t *testing.T) {
			t.Parallel()
			endpoint, received := receiveSpans(t)
			tracing := testbed.Env(endpoint, "OTEL_BSP_SCHEDULE_DELAY=10")
			sluice, provider := serve(t, "", tracing, testbed.Roles("edge"))
			sluice.Join("worker", tracing)
			send(sluice.Client().Model("smart").With("Traceparent", traceparent))
			testbed.Eventually(t, "a request, two waits and two calls", func() bool { return len(received()) >= 5 })

			spans := map[string]*trace.Span{}
			for _, span := range received() {
				spans[span.Name] = span
				equal(t, "the trace of "+span.Name, hex.EncodeToString(span.TraceId), traceID)
				equal(t, "the prompt is in "+span.Name, strings.Contains(span.String(), "private"), false)
			}
			request, call := spans["POST "+route], spans["chat small"]
			equal(t, "the request's parent", hex.EncodeToString(request.GetParentSpanId()), callerSpan)
			for _, name := range []string{"queue", "chat big", "chat small"} {
				equal(t, "the parent of "+name, hex.EncodeToString(spans[name].GetParentSpanId()), hex.EncodeToString(request.GetSpanId()))
			}
			equal(t, "the failed call's status", spans["chat big"].GetStatus().GetCode(), trace.Status_STATUS_CODE_ERROR)
			for key, want := range map[string]string{
				"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "sluice.provider": "backup", "gen_ai.request.model": "small",
				"gen_ai.usage.input_tokens": fmt.Sprint(inputTokens), "gen_ai.usage.output_tokens": fmt.Sprint(outputTokens),
			} {
				equal(t, key, attribute(call, key), want)
			}
			equal(t, "the provider's traceparent", provider.Seen()[1].Header.Get("Traceparent"), fmt.Sprintf("00-%s-%x-01", traceID, call.GetSpanId()))
		})
	}
}

func TestTracingIsOffUnlessAskedFor(t *testing.T) {
	t.Parallel()
	endpoint, received := receiveSpans(t)
	for _, variables := range [][]string{nil, {endpoint, "OTEL_SDK_DISABLED=true"}, {endpoint, "OTEL_TRACES_EXPORTER=none"}} {
		sluice, provider := serve(t, "", testbed.Env(variables...))
		sluice.Client().With("Traceparent", traceparent).Chat("hi").Want(http.StatusOK)
		sluice.Stop()
		equal(t, "the provider's traceparent", provider.Seen()[0].Header.Get("Traceparent"), traceparent)
		equal(t, "spans", len(received()), 0)
	}
}

func TestAPoolsCallIsTracedUnderItsMember(t *testing.T) {
	t.Parallel()
	endpoint, received := receiveSpans(t)
	provider := testbed.NewProvider(t)
	provider.Handle((*testbed.Call).Simulate)
	sluice := testbed.Serve(t, fmt.Sprintf(`
providers: {east: {base_url: %s/v1}}
pools: {fleet: {members: [{provider: east, model: own}]}}
models: {'*': [{pool: fleet}]}`, provider.URL), testbed.Env(endpoint))
	sluice.Client().Chat("hi").Want(http.StatusOK)
	sluice.Stop() // which sends the spans
	if !slices.ContainsFunc(received(), func(span *trace.Span) bool {
		return span.Name == "chat own" && attribute(span, "sluice.provider") == "east"
	}) {
		t.Errorf("got %v", received())
	}
}
