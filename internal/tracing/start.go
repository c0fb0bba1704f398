package tracing

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// Start returns a Tracer that exports over OTLP/HTTP if the standard OTEL_ variables ask for that,
// and one that is off otherwise. stop sends the spans that are left.
func Start(ctx context.Context, log *slog.Logger) (tracer Tracer, stop func(), err error) {
	exporter := os.Getenv("OTEL_TRACES_EXPORTER")
	asked := exporter != "" || os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") != "" || os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != ""
	if !asked || exporter == "none" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return Tracer{}, func() {}, nil
	}
	protocol := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL"))
	if exporter != "" && exporter != "otlp" || protocol == "grpc" {
		log.Warn("tracing is off: Sluice exports only OTLP over HTTP", "exporter", exporter, "protocol", protocol)
		return Tracer{}, func() {}, nil
	}
	client, err := otlptracehttp.New(ctx)
	if err != nil {
		return Tracer{}, nil, fmt.Errorf("set up tracing: %w", err)
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "sluice")), resource.WithFromEnv())
	if err != nil {
		return Tracer{}, nil, fmt.Errorf("set up tracing: %w", err)
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("export traces", "error", err) }))
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(client), sdktrace.WithResource(service))
	return Tracer{provider.Tracer("sluice")}, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = provider.Shutdown(ctx) // the error handler logs a failure
	}, nil
}
