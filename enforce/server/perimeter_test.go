package server_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/server"
)

func TestTLS(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	s := newSite(t, server.Config{TLS: donor.TLS})
	s.client = donor.Client()
	assert.Regexp(t, `^https://127`, s.server.URL())
	assert.Regexp(t, yes, s.send(s.issue(server.Credential{}), evaluation, smallRefund))
	assert.Regexp(t, `(?is)^200 .*<html`, s.send("", "/", ""))
	assert.Regexp(t, `^401`, s.send(s.issue(server.Credential{}), "/view/inbox", ""), "an agent's credential is no sign-in")
}

func TestAccessToken(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	keys := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys": [{"kid": "k1", "kty": "RSA", "alg": "RS256", "use": "sig", "e": "AQAB", "n": %q}]}`, base64.RawURLEncoding.EncodeToString(key.N.Bytes()))
	}))
	defer keys.Close()
	s := newSite(t, server.Config{Access: &server.Access{Team: "Team.example/", Audience: "app", Keys: keys.URL}})
	sign := func(claim string, value any) string {
		claims := jwt.MapClaims{"iss": "https://team.example", "aud": []string{"app"}, "exp": time.Now().Add(time.Hour).Unix()}
		claims[claim] = value
		token := jwt.NewWithClaims(jwt.SigningMethodRS256, claims)
		token.Header["kid"] = "k1"
		text, err := token.SignedString(key)
		require.NoError(t, err)
		return text
	}
	const header = "Cf-Access-Jwt-Assertion"
	secret, good := s.issue(server.Credential{}), sign("sub", "a")
	assert.Regexp(t, yes, s.send(secret, evaluation, smallRefund, header, good))
	assert.Regexp(t, `^401`, s.send("", evaluation, smallRefund, header, good))
	other := sign("sub", "b")
	spliced := other[:strings.LastIndex(other, ".")] + good[strings.LastIndex(good, "."):]
	for _, token := range []string{"", spliced, sign("aud", "other"), sign("iss", "https://other.example"), sign("exp", 1), sign("exp", nil)} {
		assert.Regexp(t, `^403`, s.send(secret, evaluation, smallRefund, header, token))
		assert.Regexp(t, `^403`, s.send("", "/", "", header, token))
	}
	assert.Regexp(t, `^200`, s.send("", "/healthz", ""))

	keys.Close()
	for _, access := range []server.Access{{Team: "team.example", Keys: keys.URL}, {Team: "team.example", Audience: "app", Keys: keys.URL}} {
		_, err := server.Listen(t.Context(), s.Gate, server.Config{Address: "127.0.0.1:0", Access: &access})
		assert.ErrorContains(t, err, "Cloudflare Access")
	}
}

func TestRatesAndBodies(t *testing.T) {
	s := newSite(t, server.Config{Rate: 3})
	flooder := s.issue(server.Credential{})
	for _, secret := range []string{flooder, "sgc1_UNKNOWN"} {
		limited := false
		for i := 0; i < 20_000 && !limited; i++ {
			limited = strings.HasPrefix(s.send(secret, evaluation, smallRefund), "429")
		}
		assert.True(t, limited)
	}
	calm := s.issue(server.Credential{})
	assert.Regexp(t, yes, s.send(calm, evaluation, smallRefund), "one caller's flood stops no other")
	assert.Regexp(t, `^413`, s.send(calm, evaluation, strings.Repeat(" ", 17<<20+1)))
}

func TestConnectionBeyondTheLimitIsClosed(t *testing.T) {
	s := newSite(t, server.Config{MaxConnections: 1})
	assert.Regexp(t, `^200`, s.send("", "/healthz", ""))
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.server.URL(), "http://"))
	require.NoError(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "GET /healthz HTTP/1.0\r\n\r\n")
	answer, _ := io.ReadAll(conn) // it ends, or is reset
	assert.Empty(t, answer)
	assert.Regexp(t, `^200`, s.send("", "/healthz", ""))
}

func TestTelemetry(t *testing.T) {
	spans := make(chan string, 8)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		spans <- r.URL.Path + fmt.Sprintf(" %x %q", body, body)
	}))
	defer collector.Close()
	telemetry, err := server.NewTelemetry(t.Context(), collector.URL)
	require.NoError(t, err)
	s := newSite(t, server.Config{Telemetry: telemetry})
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	secret := s.issue(server.Credential{})
	s.send(secret, decisions, `{"tool": "refund", "args": {"amount": 900}}`, "Traceparent", "00-"+trace+"-00f067aa0ba902b7-01")

	metrics := s.send("", "/metrics", "")
	assert.Contains(t, metrics, `stilegate_decisions_total{gen_ai_tool_name="refund",security_rule_name="ceiling",stilegate_verdict="deny"} 1`)
	assert.Contains(t, metrics, `stilegate_http_requests_total{code="200",route="/v1/decisions"} 1`)
	assert.Contains(t, metrics, `stilegate_decision_duration_seconds_count`)
	assert.Regexp(t, `^401`, s.send("", "/metrics", "", "Host", "gate.example"))
	assert.Regexp(t, `^200`, s.send(secret, "/metrics", "", "Host", "gate.example"))

	require.NoError(t, telemetry.Close())
	assert.Regexp(t, `^/v1/traces .*`+trace+`.*execute_tool refund`, <-spans)
}
