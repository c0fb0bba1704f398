// Package tracing follows a caller's trace from the edge through the queue to the provider.
// The trace travels in a job's forwarded headers, so while tracing is off it passes through unchanged.
package tracing

import (
	"context"
	"maps"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// Tracer makes Sluice's spans. The zero Tracer is off.
type Tracer struct {
	tracer trace.Tracer
}

var propagator propagation.TraceContext

func parent(header map[string]string) context.Context {
	return propagator.Extract(context.Background(), propagation.MapCarrier(header))
}

// withParent returns a copy of the headers that names the span in ctx as the parent.
func withParent(ctx context.Context, header map[string]string) map[string]string {
	child := propagation.MapCarrier{}
	maps.Copy(child, header)
	propagator.Inject(ctx, child)
	return child
}

// Request starts the span of a request to the edge, and returns the headers for its job.
func (t Tracer) Request(route string, header map[string]string) (map[string]string, func(status int)) {
	if t.tracer == nil {
		return header, func(int) {}
	}
	ctx, span := t.tracer.Start(parent(header), "POST "+route, trace.WithSpanKind(trace.SpanKindServer),
		trace.WithAttributes(attribute.String("http.request.method", http.MethodPost), attribute.String("http.route", route)))
	return withParent(ctx, header), func(status int) {
		span.SetAttributes(attribute.Int("http.response.status_code", status))
		if status >= http.StatusInternalServerError {
			span.SetStatus(codes.Error, "")
		}
		span.End()
	}
}

// Call is CallTo for a provider with OpenAI's API.
//
// Deprecated: use CallTo. The first release's roles expose this method through their Tracer.
func (t Tracer) Call(job *subjects.Job) (map[string]string, func(wire.Usage, string)) {
	return t.CallTo(job, config.Provider{})
}

// CallTo records a job's wait in the queue and starts the span of its call. It returns the headers for
// the provider, and a function to call with the usage and the error code, if any.
func (t Tracer) CallTo(job *subjects.Job, provider config.Provider) (map[string]string, func(wire.Usage, string)) {
	if t.tracer == nil {
		return job.Header, func(wire.Usage, string) {}
	}
	target, operation, now := job.Current(), operationOf(wire.Endpoint(job.Endpoint)), time.Now()
	id := attribute.String("sluice.job.id", job.ID)
	_, wait := t.tracer.Start(parent(job.Header), "queue", trace.WithTimestamp(job.QueuedAt), trace.WithAttributes(id,
		attribute.String("sluice.quota", target.Quota), attribute.String("sluice.priority", job.Priority),
		attribute.String("sluice.tenant", job.Tenant)))
	wait.End(trace.WithTimestamp(now))

	ctx, span := t.tracer.Start(parent(job.Header), operation+" "+target.Model, trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(id, attribute.Int("sluice.attempt", job.Attempts+1),
			attribute.String("gen_ai.operation.name", operation), vendorOf(provider), attribute.String("sluice.provider", target.Provider),
			attribute.String("gen_ai.request.model", target.Model)))
	return withParent(ctx, job.Header), func(usage wire.Usage, errorCode string) {
		span.SetAttributes(attribute.Int64("gen_ai.usage.input_tokens", usage.Input), attribute.Int64("gen_ai.usage.output_tokens", usage.Output))
		if errorCode != "" {
			span.SetAttributes(attribute.String("error.type", errorCode))
			span.SetStatus(codes.Error, errorCode)
		}
		span.End()
	}
}

func operationOf(endpoint wire.Endpoint) string {
	switch endpoint {
	case wire.Embeddings:
		return "embeddings"
	case wire.Completions:
		return "text_completion"
	default:
		return "chat"
	}
}
