package manual_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/enforce/console"
	"github.com/stilegate/stilegate/enforce/otel"
)

func TestAlerts(t *testing.T) {
	ctx, pol := inFolder(t, "name: desk\nrules: [{id: never, verdict: deny, severity: high}]")
	got := make(chan string, 8)
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { got <- "page" }))
	defer hook.Close()
	url, secret := hook.URL, "sixteen bytes or more"
	openTicket := func(ctx context.Context, a alert.Alert) error {
		got <- "ticket for " + a.Rule
		return ctx.Err()
	}

	pager, err := alert.Webhook{URL: url, Secret: secret}.Sink()
	require.NoError(t, err)
	gate, err := enforce.Open(ctx, enforce.Config{Policy: pol, Alerts: []alert.Sink{
		pager,
		alert.Slog(slog.Default()),
		{Name: "tickets", Send: func(ctx context.Context, a alert.Alert) error { return openTicket(ctx, a) }},
	}})
	require.NoError(t, err)

	require.Error(t, refundIn(start(t, gate, "support-1", ""), gate, 1))
	require.NoError(t, gate.Close())
	require.Len(t, got, 2)
	assert.ElementsMatch(t, []string{"page", "ticket for never"}, []string{<-got, <-got})
}

func TestConsole(t *testing.T) {
	_, gate := inSession(t, desk, "")
	mux := http.NewServeMux()

	handler := console.New(gate, console.Config{Hosts: []string{"gate.example.com"}})
	mux.Handle("/console/", http.StripPrefix("/console", handler))

	page := httptest.NewRecorder()
	mux.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "https://gate.example.com/console/", nil))
	assert.Equal(t, http.StatusOK, page.Code)
	assert.Contains(t, page.Body.String(), "Stilegate")
}

func TestTelemetry(t *testing.T) {
	ctx, pol := inFolder(t, desk)
	spans := tracetest.NewSpanRecorder()
	tracerProvider, meterProvider := trace.NewTracerProvider(trace.WithSpanProcessor(spans)), noop.NewMeterProvider()

	tracer, err := otel.Tracer(tracerProvider, meterProvider)
	require.NoError(t, err)
	gate, err := enforce.Open(ctx, enforce.Config{Policy: pol, Tracer: tracer})
	require.NoError(t, err)
	defer gate.Close()

	require.NoError(t, refundIn(start(t, gate, "support-1", ""), gate, 40))
	assert.Len(t, spans.Ended(), 1)
}
