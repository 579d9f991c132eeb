package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/console"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/pool"
	"github.com/stilegate/stilegate/verdict"
)

func (s *Server) routes(ctx context.Context, front *door) (http.Handler, error) {
	access, err := s.config.Access.open(ctx)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	route := func(path string, h http.Handler) { mux.Handle(path, s.config.Telemetry.count(path, access(h))) }
	route("/", console.New(s.gate, s.config.Console))
	route("/.well-known/authzen-configuration", s.public(handler(discovery)))
	route(evaluationPath, s.query(s.evaluation))
	route(evaluationsPath, s.query(s.evaluations))
	route("/v1/decisions", s.query(s.decide))
	route("/v1/acknowledgements", s.query(s.acknowledge))
	if s.config.MCP != nil {
		gateway, err := s.gateway(ctx)
		if err != nil {
			return nil, err
		}
		route("/mcp", gateway)
	}
	if s.config.Telemetry != nil {
		route("/metrics", s.metrics(front.loopback && len(s.config.Console.Hosts) == 0))
	}
	// A probe has no token, and learns one bit.
	mux.Handle("GET /healthz", handler(s.health))
	return mux, nil
}

func (s *Server) health(w http.ResponseWriter, r *http.Request) error {
	if s.gate.Log().Err() != nil || s.gate.Store().Sync(r.Context()) != nil {
		return fail(http.StatusServiceUnavailable, "the gate has lost its log or its store, and denies every call")
	}
	_, _ = fmt.Fprintln(w, "ok")
	return nil
}

// metrics needs a credential unless the server is local and is asked by a local
// name, which a page in a browser cannot make its own.
func (s *Server) metrics(local bool) http.Handler {
	open := s.public(s.config.Telemetry.scrape)
	private := s.authenticated(func(w http.ResponseWriter, r *http.Request, _ *visit) error {
		s.config.Telemetry.scrape.ServeHTTP(w, r)
		return nil
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, addr, _ := canon.Host((&url.URL{Host: r.Host}).Hostname()); local && addr.IsLoopback() {
			open.ServeHTTP(w, r)
		} else {
			private.ServeHTTP(w, r)
		}
	})
}

// A problem is an error with a status of its own.
type problem struct {
	status int
	error
}

func fail(status int, format string, args ...any) error {
	return problem{status, fmt.Errorf(format, args...)}
}

// describe returns an error's status, and what the caller may be told of it.
func describe(err error) (status int, text string) {
	if p, ok := errors.AsType[problem](err); ok {
		return p.status, p.Error()
	}
	if r, ok := errors.AsType[*enforce.Refusal](err); ok && r.Rule != verdict.GuardFault {
		return http.StatusForbidden, r.Error()
	}
	if errors.Is(err, enforce.ErrUnacknowledged) {
		return http.StatusTooManyRequests, err.Error()
	}
	if errors.Is(err, pool.ErrFull) {
		return http.StatusServiceUnavailable, err.Error()
	}
	return http.StatusInternalServerError, "the gate could not reach its store or its log: treat this as a denial"
}

// A handler answers a request, or returns an error before it has written anything.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if id := r.Header["X-Request-Id"]; id != nil {
		w.Header()["X-Request-Id"] = id
	}
	err := h(w, r)
	if err == nil {
		return
	}
	status, text := describe(err)
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="stilegate"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusInternalServerError:
		if r.Context().Err() == nil {
			slog.ErrorContext(r.Context(), "a request failed", "route", r.Pattern, "error", err)
		}
	}
	http.Error(w, text, status)
}

var jsonType = []string{"application/json"}

func writeJSON(w http.ResponseWriter, v any) {
	w.Header()["Content-Type"] = jsonType
	_ = json.NewEncoder(w).Encode(v) // the client has gone
}
