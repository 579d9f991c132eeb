package otel_test

import (
	"context"
	"fmt"
	"os"

	"go.opentelemetry.io/otel/metric/noop"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/otel"
	"github.com/stilegate/stilegate/policy"
)

func Example() {
	spans := tracetest.NewSpanRecorder() // in place of an exporter
	tracer, _ := otel.Tracer(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)), noop.NewMeterProvider())

	dir, _ := os.MkdirTemp("", "state")
	defer os.RemoveAll(dir)
	pol, _ := policy.Compile([]byte("{name: shop, default: deny}"))
	gate, _ := enforce.Open(context.Background(), enforce.Config{Policy: pol, Dir: dir, Tracer: tracer})
	defer gate.Close()
	ctx, session, _ := gate.Start(context.Background(), enforce.SessionConfig{Agent: "support-1"})
	defer session.Close()

	_, _ = gate.Begin(ctx, "refund", `{"amount": 900}`)
	for _, span := range spans.Ended() {
		fmt.Println(span.Name(), span.Status().Code)
	}
	// Output: execute_tool refund Error
}
