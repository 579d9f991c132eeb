// Package otel reports a gate's calls to OpenTelemetry: a span for each, by the
// conventions for tools and security rules, and counts and durations.
//
// It reports no arguments, facts, results or error texts.
package otel

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
)

const (
	scope     = "github.com/stilegate/stilegate/enforce/otel"
	operation = "execute_tool"

	// Agents choose the names of tools, and each is a series of its own.
	maxTools = 500
	maxName  = 128
	other    = "_OTHER"
)

const (
	toolKey    = attribute.Key("gen_ai.tool.name")
	ruleKey    = attribute.Key("security_rule.name")
	errorKey   = attribute.Key("error.type")
	verdictKey = attribute.Key("stilegate.verdict")
)

type tracer struct {
	spans             trace.Tracer
	decisions         metric.Int64Counter
	deciding, running metric.Float64Histogram

	mu    sync.Mutex
	tools map[string]bool
}

// Tracer returns what [enforce.Config] takes as its Tracer.
func Tracer(spans trace.TracerProvider, metrics metric.MeterProvider) (enforce.Tracer, error) {
	t, meter := &tracer{spans: spans.Tracer(scope), tools: map[string]bool{}}, metrics.Meter(scope)
	var errs [3]error
	t.decisions, errs[0] = meter.Int64Counter("stilegate.decisions", metric.WithUnit("{decision}"),
		metric.WithDescription("Recorded decisions."))
	t.deciding, errs[1] = meter.Float64Histogram("stilegate.decision.duration", metric.WithUnit("s"),
		metric.WithDescription("How long the gate took to judge and record a call."),
		metric.WithExplicitBucketBoundaries(5e-6, 2e-5, 1e-4, 5e-4, 0.002, 0.01, 0.05, 0.25, 1))
	t.running, errs[2] = meter.Float64Histogram("gen_ai.execute_tool.duration", metric.WithUnit("s"),
		metric.WithDescription("How long a call that was let through took."),
		metric.WithExplicitBucketBoundaries(0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92))
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	return t.trace, nil
}

func (t *tracer) trace(ctx context.Context, call enforce.Traced) (context.Context, func(audit.Status)) {
	decided, name := time.Now(), clip(call.Tool)
	ctx, span := t.spans.Start(ctx, operation+" "+name, trace.WithTimestamp(call.Time), trace.WithSpanKind(trace.SpanKindInternal),
		trace.WithAttributes(attribute.String("gen_ai.operation.name", operation), toolKey.String(name)))
	if span.IsRecording() {
		span.SetAttributes(details(&call)...)
	}
	tool, verdict := toolKey.String(t.series(name, call.Runs)), verdictKey.String(call.Verdict.String())
	t.decisions.Add(ctx, 1, metric.WithAttributes(tool, verdict, ruleKey.String(call.Rule)))
	t.deciding.Record(ctx, decided.Sub(call.Time).Seconds(), metric.WithAttributes(verdict))
	if !call.Runs {
		end(span, call.Verdict.String())
		return ctx, nil
	}
	return ctx, func(status audit.Status) {
		attrs, failure := []attribute.KeyValue{tool}, ""
		if status != audit.OK {
			failure = string(status)
			attrs = append(attrs, errorKey.String(failure))
		}
		t.running.Record(ctx, time.Since(decided).Seconds(), metric.WithAttributes(attrs...))
		end(span, failure)
	}
}

func end(span trace.Span, failure string) {
	if failure != "" {
		span.SetAttributes(errorKey.String(failure))
		span.SetStatus(codes.Error, "")
	}
	span.End()
}

func details(call *enforce.Traced) []attribute.KeyValue {
	attrs := []attribute.KeyValue{attribute.Bool("stilegate.ran", call.Runs)}
	for _, a := range []struct {
		key   attribute.Key
		value string
	}{
		{"gen_ai.agent.id", call.Agent.ID}, {"gen_ai.conversation.id", call.Session},
		{ruleKey, call.Rule}, {"security_rule.category", call.Category},
		{"security_rule.ruleset.name", call.Policy.Name}, {"security_rule.version", call.Policy.Hash},
		{verdictKey, call.Verdict.String()}, {"stilegate.severity", call.Severity.String()},
		{"stilegate.role", call.Agent.Role}, {"stilegate.entry", call.Entry.String()},
	} {
		if a.value != "" {
			attrs = append(attrs, a.key.String(clip(a.value)))
		}
	}
	return attrs
}

// series returns the name to count a tool under. Refused calls can take only
// half of the names, so that an agent which makes them up hides no real tool.
func (t *tracer) series(name string, runs bool) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.tools[name] {
		if len(t.tools) >= maxTools || !runs && len(t.tools) >= maxTools/2 {
			return other
		}
		t.tools[name] = true
	}
	return name
}

// clip also mends invalid UTF-8, for which an exporter drops the whole batch.
func clip(s string) string {
	if len(s) > maxName {
		s = strings.Clone(s[:maxName])
	}
	return strings.ToValidUTF8(s, "\ufffd")
}
