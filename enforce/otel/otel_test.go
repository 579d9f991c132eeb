package otel_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/otel"
	"github.com/stilegate/stilegate/policy"
)

func TestSpansAndMetrics(t *testing.T) {
	spans, reader := tracetest.NewSpanRecorder(), metric.NewManualReader()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	tracer, err := otel.Tracer(provider, metric.NewMeterProvider(metric.WithReader(reader)))
	require.NoError(t, err)
	p, err := policy.Compile([]byte(`{name: shop, rules: [
  {id: refunds, when: 'tool == "refund"', verdict: conditional, category: payments, conditions: {set: {copy: args.note}}}]}`))
	require.NoError(t, err)
	gate, err := enforce.Open(t.Context(), enforce.Config{Policy: p, Dir: t.TempDir(), Buffered: true, Tracer: tracer})
	require.NoError(t, err)
	defer gate.Close()
	ctx, turn := provider.Tracer("host").Start(t.Context(), "turn")
	ctx, session, err := gate.Start(ctx, enforce.SessionConfig{ID: "chat-1", Agent: "ada", Facts: map[string]any{"fact": "hush"}})
	require.NoError(t, err)
	defer session.Close()

	var inside trace.SpanContext
	do := func(tool string, err error) {
		_, _ = gate.Do(ctx, tool, `{"note": "hush"}`, func(ctx context.Context, _ json.RawMessage) ([]byte, error) {
			inside = trace.SpanContextFromContext(ctx)
			return []byte("hush"), err
		})
	}
	do("refund", errors.New("hush"))
	do("refund", nil)
	do("erase\xff", nil)
	var told []map[string]string
	for _, span := range spans.Ended() {
		assert.Equal(t, turn.SpanContext(), span.Parent())
		fields := map[string]string{"name": span.Name(), "status": span.Status().Code.String() + span.Status().Description}
		for _, a := range span.Attributes() {
			fields[string(a.Key)] = a.Value.AsString()
		}
		told = append(told, fields)
	}
	require.Len(t, told, 3)
	assert.Equal(t, spans.Ended()[1].SpanContext(), inside)
	assert.Subset(t, told[0], map[string]string{"status": "Error", "error.type": "error"})
	assert.Subset(t, told[1], map[string]string{
		"name": "execute_tool refund", "status": "Unset", "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund", "gen_ai.agent.id": "ada",
		"gen_ai.conversation.id": "chat-1", "security_rule.name": "refunds", "security_rule.category": "payments", "security_rule.ruleset.name": "shop",
	})
	assert.Subset(t, told[2], map[string]string{"name": "execute_tool erase\ufffd", "error.type": "deny", "security_rule.name": "default"})
	assert.NotContains(t, fmt.Sprint(told), "hush")

	for i := range 1000 {
		do(fmt.Sprint("made-up-", i), nil)
	}
	var all metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &all))
	require.Len(t, all.ScopeMetrics[0].Metrics, 3)
	series, total := all.ScopeMetrics[0].Metrics[0].Data.(metricdata.Sum[int64]).DataPoints, int64(0)
	for _, point := range series {
		total += point.Value
	}
	assert.EqualValues(t, 1003, total)
	assert.Len(t, series, 251)
}
