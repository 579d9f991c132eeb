package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/golang-jwt/jwt/v5"

	"github.com/stilegate/stilegate/enforce/internal/jwks"
)

// Access names the Cloudflare Access application in front of a server. Its
// token is needed as well as a credential or a sign-in, never in place of one.
type Access struct {
	// Team is the team's domain, such as "example.cloudflareaccess.com".
	Team string
	// Audience is the application's AUD tag.
	Audience string
	// Keys is a URL or a file with the signing keys, by default the team's own URL.
	Keys string
}

// open returns a wrapper that requires the token.
func (a *Access) open(ctx context.Context) (func(http.Handler) http.Handler, error) {
	if a == nil {
		return func(h http.Handler) http.Handler { return h }, nil
	}
	team := strings.Trim(strings.TrimPrefix(strings.ToLower(a.Team), "https://"), "/")
	if !strings.Contains(team, ".") || a.Audience == "" {
		return nil, errors.New("for Cloudflare Access, give the team's whole domain and the application's audience")
	}
	issuer := "https://" + team
	verifier, err := jwks.Open(ctx, jwks.Config{Keys: cmp.Or(a.Keys, issuer+"/cdn-cgi/access/certs"), Algorithm: "RS256", Issuer: issuer})
	if err != nil {
		return nil, fmt.Errorf("for Cloudflare Access: %w", err)
	}
	return func(next http.Handler) http.Handler {
		return handler(func(w http.ResponseWriter, r *http.Request) error {
			if _, err := verifier.Verify(r.Header.Get("Cf-Access-Jwt-Assertion"), a.Audience, new(jwt.RegisteredClaims)); err != nil {
				return fail(http.StatusForbidden, "the request has no valid Cloudflare Access token: %w", err)
			}
			next.ServeHTTP(w, r)
			return nil
		})
	}, nil
}

var errTooFast = fail(http.StatusTooManyRequests, "too many requests: slow down")

// public limits the rate of what anyone may ask for.
func (s *Server) public(next http.Handler) http.Handler {
	return handler(func(w http.ResponseWriter, r *http.Request) error {
		if !s.askers.Allow(r) {
			return errTooFast
		}
		next.ServeHTTP(w, r)
		return nil
	})
}
