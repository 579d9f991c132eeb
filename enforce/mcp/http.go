package mcp

import (
	"context"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stilegate/stilegate/enforce"
)

// The revisions of the protocol between which sessions went.
const (
	lastWithSessions = "2025-11-25"
	sessionless      = "2026-07-28"
)

// A caller is who sent an HTTP request, and a context that ends when they hang up.
type caller struct {
	session  *enforce.Session
	presence context.Context
}

type (
	callerKey   struct{}
	presenceKey struct{}
)

// Handler serves streamable HTTP, in every revision of the protocol. For each
// request, identify returns a context that carries the caller's session, or an
// error, which is answered with status 401. The sessions stay yours to close.
// Responses can stay open for long, so set no write timeout.
func (g *Gateway) Handler(identify func(*http.Request) (context.Context, error)) http.Handler {
	// The SDK binds a protocol session to a user, and carries that user to each
	// handler, only by way of a bearer token's details.
	bind := auth.RequireBearerToken(func(ctx context.Context, _ string, _ *http.Request) (*auth.TokenInfo, error) {
		c := ctx.Value(callerKey{}).(caller)
		return &auth.TokenInfo{
			UserID: c.session.Grant() + " " + c.session.ID(), Expiration: time.Now().Add(time.Hour), Extra: map[string]any{identity.Name: c},
		}, nil
	}, nil)
	handler := func(stateless bool) http.Handler {
		return bind(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return g.front }, &sdk.StreamableHTTPOptions{
			Stateless: stateless, PropagateRequestCancellation: true, MaxRequestBodyBytes: maxMessage, SessionTimeout: 24 * time.Hour,
		}))
	}
	current, earlier := handler(true), handler(false)
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if g.alive.Err() != nil {
			http.Error(w, errClosed.Error(), http.StatusServiceUnavailable)
			return
		}
		ctx, err := identify(r)
		if err != nil || ctx == nil || g.gate.Session(ctx) == nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "the caller is not known", http.StatusUnauthorized)
			return
		}
		r = r.Clone(context.WithValue(r.Context(), callerKey{}, caller{g.gate.Session(ctx), r.Context()}))
		r.Header.Set("Authorization", "Bearer identified")
		if r.Header.Get("Mcp-Protocol-Version") >= sessionless && r.Header.Get("Mcp-Session-Id") == "" {
			current.ServeHTTP(w, r)
		} else {
			earlier.ServeHTTP(w, r)
		}
	}))
}

// callerOf adds the sender of a request that came through [Gateway.Handler] to ctx.
func callerOf(ctx context.Context, req sdk.Request) context.Context {
	if extra := req.GetExtra(); extra != nil && extra.TokenInfo != nil {
		if c, ok := extra.TokenInfo.Extra[identity.Name].(caller); ok {
			return context.WithValue(c.session.Context(ctx), presenceKey{}, c.presence)
		}
	}
	return ctx
}
