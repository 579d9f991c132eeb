package jwks

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKeysComeByHTTPSOrFromLoopback(t *testing.T) {
	for source, want := range map[string]bool{
		"https://keys.example/certs": true, "http://127.0.0.1:1/": true, "http://localhost/": true, "http://[::1]/": true,
		"http://keys.example/": false, "http://10.0.0.1/": false, "http://localhost@keys.example/": false, "ftp://localhost/": false,
	} {
		assert.Equal(t, want, protected(source) == nil, source)
	}
}

// An issuer publishes one key, under a name that it can change.
type issuer struct {
	key     ed25519.PrivateKey
	name    atomic.Value
	fetches atomic.Int64
}

func (i *issuer) RoundTrip(*http.Request) (*http.Response, error) {
	i.fetches.Add(1)
	w := httptest.NewRecorder()
	fmt.Fprintf(w, `{"keys": [{"kid": %q, "kty": "OKP", "crv": "Ed25519", "x": %q}]}`,
		i.name.Load(), base64.RawURLEncoding.EncodeToString(i.key.Public().(ed25519.PublicKey)))
	return w.Result(), nil
}

// withIssuer runs a test on a fake clock. good reports whether a token that names a key and expires so soon passes.
func withIssuer(t *testing.T, test func(t *testing.T, i *issuer, good func(name string, expires time.Duration) bool)) {
	synctest.Test(t, func(t *testing.T) {
		i, usual := &issuer{key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}, http.DefaultTransport
		i.name.Store("first")
		http.DefaultTransport = i
		defer func() { http.DefaultTransport = usual }()
		v, err := Open(t.Context(), Config{Keys: "http://localhost/keys", Algorithm: "EdDSA", Issuer: "us"})
		require.NoError(t, err)
		test(t, i, func(name string, expires time.Duration) bool {
			token := jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.MapClaims{"iss": "us", "aud": "app", "exp": time.Now().Add(expires).Unix()})
			token.Header["kid"] = name
			text, err := token.SignedString(i.key)
			require.NoError(t, err)
			_, err = v.Verify(text, "app", jwt.MapClaims{})
			return err == nil
		})
	})
}

func TestAWithdrawnKeyEndsWithinTheHour(t *testing.T) {
	withIssuer(t, func(t *testing.T, i *issuer, good func(string, time.Duration) bool) {
		i.name.Store("second")
		time.Sleep(time.Hour - time.Second)
		assert.True(t, good("first", time.Minute))
		time.Sleep(2 * time.Second)
		assert.False(t, good("first", time.Minute))
	})
}

func TestANewKeyIsFetchedAtMostEveryTenSeconds(t *testing.T) {
	withIssuer(t, func(t *testing.T, i *issuer, good func(string, time.Duration) bool) {
		i.name.Store("second")
		assert.True(t, good("second", time.Minute))
		i.name.Store("third")
		time.Sleep(7 * time.Second)
		assert.False(t, good("third", time.Minute))
		assert.EqualValues(t, 2, i.fetches.Load())
		time.Sleep(3 * time.Second)
		assert.True(t, good("third", time.Minute))
	})
}

func TestClocksMayDifferByHalfAMinute(t *testing.T) {
	withIssuer(t, func(t *testing.T, _ *issuer, good func(string, time.Duration) bool) {
		assert.True(t, good("first", -29*time.Second))
		assert.False(t, good("first", -31*time.Second))
	})
}
