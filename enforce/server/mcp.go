package server

import (
	"context"
	"net/http"

	"github.com/stilegate/stilegate/enforce/mcp"
)

// gateway starts the upstream servers, and serves each caller in its own session.
func (s *Server) gateway(ctx context.Context) (http.Handler, error) {
	gateway, err := mcp.Open(ctx, s.gate, *s.config.MCP)
	if err != nil {
		return nil, err
	}
	s.streams = append(s.streams, gateway.Close)
	serve := gateway.Handler(func(r *http.Request) (context.Context, error) { return r.Context(), nil })
	return s.authenticated(func(w http.ResponseWriter, r *http.Request, v *visit) error {
		if !v.MCP {
			return fail(http.StatusForbidden, "the credential does not open the MCP gateway: make one with --mcp")
		}
		r = r.WithContext(v.ctx)
		// On loopback the SDK refuses other names, such as a tunnel's, to stop
		// pages in a browser. Those have no credential.
		r.Host = "localhost"
		serve.ServeHTTP(w, r)
		return nil
	}), nil
}
