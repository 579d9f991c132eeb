// Package jwks checks the JSON Web Tokens of one issuer against configured keys.
package jwks

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/time/rate"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// Config says which tokens are good. All of it is required.
type Config struct {
	// Keys is the URL of a JSON Web Key Set, or a file with one or with a PEM public key.
	Keys              string
	Algorithm, Issuer string
}

// A Verifier is safe for concurrent use.
type Verifier struct {
	keys   jwt.Keyfunc
	config Config
}

const clockSkew = 30 * time.Second

// Open loads the keys. Until ctx ends, those from a URL are fetched again every
// hour, and at most every ten seconds for a token that names an unknown one.
func Open(ctx context.Context, c Config) (*Verifier, error) {
	if c.Keys == "" || c.Issuer == "" {
		return nil, errors.New("checking tokens needs their issuer and keys")
	}
	load := read
	if strings.Contains(c.Keys, "://") {
		load = fetch
	}
	keys, err := load(ctx, c.Keys)
	if err != nil {
		return nil, fmt.Errorf("the keys at %s: %w", c.Keys, err)
	}
	return &Verifier{keys, c}, nil
}

// Verify checks a token's signature, issuer, audience and times, and fills in claims.
func (v *Verifier) Verify(token, audience string, claims jwt.Claims) (*jwt.Token, error) {
	return jwt.ParseWithClaims(token, claims, v.keys, jwt.WithValidMethods([]string{v.config.Algorithm}),
		jwt.WithIssuer(v.config.Issuer), jwt.WithAudience(audience), jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew))
}

func read(_ context.Context, path string) (jwt.Keyfunc, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if block, _ := pem.Decode(data); block != nil {
		key, err := x509.ParsePKIXPublicKey(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("its %s is no PEM public key", block.Type)
		}
		return func(*jwt.Token) (any, error) { return key, nil }, nil
	}
	set, err := keyfunc.NewJWKSetJSON(data)
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n") // the other lines say only that it failed
		return nil, errors.New("it is no PEM public key, and no JSON Web Key Set: " + cause)
	}
	return set.Keyfunc, nil
}

func fetch(ctx context.Context, source string) (jwt.Keyfunc, error) {
	if err := protected(source); err != nil {
		return nil, err
	}
	set, err := keyfunc.NewDefaultOverrideCtx(ctx, []string{source}, keyfunc.Override{
		Client:      &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		HTTPTimeout: 10 * time.Second, NoErrorReturnFirstHTTPReq: new(false),
		RefreshUnknownKID: rate.NewLimiter(rate.Every(10*time.Second), 1), RateLimitWaitMax: 2 * time.Second,
	})
	if err != nil {
		return nil, err
	}
	return set.Keyfunc, nil
}

// protected refuses a URL whose answer someone on the way could replace.
func protected(source string) error {
	u, err := url.Parse(source)
	if err != nil {
		return err
	}
	if _, addr, _ := canon.Host(u.Hostname()); u.Scheme == "https" || u.Scheme == "http" && addr.IsLoopback() {
		return nil
	}
	return errors.New("keys must come by https, or from loopback")
}
