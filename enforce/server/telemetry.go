package server

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/otel"
)

// Telemetry holds a server's metrics, and exports its spans.
type Telemetry struct {
	// Tracer goes in the gate's [enforce.Config].
	Tracer enforce.Tracer

	scrape   http.Handler
	requests *prometheus.CounterVec
	spans    *sdktrace.TracerProvider
}

// NewTelemetry returns metrics for [Config.Telemetry]. If collector is a URL,
// such as "http://127.0.0.1:4318", spans go there by OTLP over HTTP.
func NewTelemetry(ctx context.Context, collector string) (*Telemetry, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo())
	if err != nil {
		return nil, err
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "stilegate")), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	t := &Telemetry{
		scrape: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		requests: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
			Name: "stilegate_http_requests_total", Help: "Requests, by route and status.",
		}, []string{"route", "code"}),
	}
	var spans trace.TracerProvider = noop.NewTracerProvider()
	if collector != "" {
		u, err := url.Parse(collector)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, fmt.Errorf("the collector %q is no http or https URL", collector)
		}
		if u.Path == "" || u.Path == "/" {
			u.Path = "/v1/traces"
		}
		out, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(u.String()))
		if err != nil {
			return nil, err
		}
		t.spans = sdktrace.NewTracerProvider(sdktrace.WithBatcher(out), sdktrace.WithResource(service))
		spans = t.spans
	}
	t.Tracer, err = otel.Tracer(spans, metric.NewMeterProvider(metric.WithReader(reader), metric.WithResource(service), metric.WithCardinalityLimit(10_000)))
	return t, err
}

// Close gives the last spans five seconds to leave.
func (t *Telemetry) Close() error {
	if t.spans == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return t.spans.Shutdown(ctx)
}

func (t *Telemetry) count(route string, h http.Handler) http.Handler {
	if t == nil {
		return h
	}
	// Not promhttp's counter, which looks its labels up anew and costs half as much as a decision.
	fine := t.requests.WithLabelValues(route, "200")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := &statusWriter{w, http.StatusOK}
		if h.ServeHTTP(answer, r); answer.status == http.StatusOK {
			fine.Inc()
		} else {
			t.requests.WithLabelValues(route, strconv.Itoa(answer.status)).Inc()
		}
	})
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
