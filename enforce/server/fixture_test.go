package server_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/server"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

const shopPolicy = `
name: shop
default: allow
roles:
  support: {tools: [refund, lookup, post, search, can_read, wire]}
  admin: {tools: ["*"]}
rules:
  - {id: ceiling, when: tool == "refund" && args.amount > 500, verdict: deny}
  - {id: verified, when: tool == "refund" && has(args.urgent) && !facts.verified, verdict: deny}
  - {id: clamp, when: tool == "search" && args.limit > 10, verdict: conditional, conditions: {set: {limit: "10"}}}
  - {id: secrets, when: tool == "can_read" && args.resource.id == "secret", verdict: deny}
  - {id: wires, when: tool == "wire", verdict: escalate}
sources:
  - {label: customer-data, when: tool == "lookup"}
inside: {tools: [lookup, refund]}
budgets:
  - {id: refunds, when: tool == "refund", amount: args.amount, cap: 600, per: agent}
`

var ada = verdict.Agent{ID: "ada", Role: "support"}

// A site is a gate with its server.
type site struct {
	*enforce.Gate
	t      testing.TB
	config enforce.Config
	server *server.Server
	client *http.Client
}

func newSite(t testing.TB, config server.Config) *site {
	p, err := policy.Compile([]byte(shopPolicy))
	require.NoError(t, err)
	s := &site{t: t, client: &http.Client{Transport: new(http.Transport)}}
	s.config = enforce.Config{Policy: p, Store: store.NewMemory(), Log: audit.Memory(), Secret: make([]byte, 32)}
	if config.Telemetry != nil {
		s.config.Tracer = config.Telemetry.Tracer
	}
	s.Gate, err = enforce.Open(t.Context(), s.config)
	require.NoError(t, err)
	config.Address = "127.0.0.1:0"
	s.server, err = server.Listen(t.Context(), s.Gate, config)
	require.NoError(t, err)
	served := make(chan error)
	go func() { served <- s.server.Serve(t.Context()) }()
	t.Cleanup(func() {
		s.client.CloseIdleConnections()
		assert.NoError(t, <-served)
		s.Close()
	})
	return s
}

func (s *site) issue(c server.Credential) string {
	c.Agent = cmp.Or(c.Agent, ada)
	secret, err := server.Issue(s.t.Context(), s.Gate, c)
	require.NoError(s.t, err)
	return secret
}

// send makes a GET, or with a body a POST, and returns the status and the answer as one text.
func (s *site) send(secret, path, body string, header ...string) string {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.t.Context(), map[bool]string{true: "GET", false: "POST"}[body == ""], s.server.URL()+path, strings.NewReader(body))
	require.NoError(s.t, err)
	req.Header.Set("Authorization", "Bearer "+secret)
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	resp, err := s.client.Do(req)
	require.NoError(s.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(s.t, err)
	assert.Equal(s.t, req.Header.Get("X-Request-ID"), resp.Header.Get("X-Request-ID"))
	return fmt.Sprint(resp.StatusCode, " ", string(text))
}

const (
	evaluation = "/access/v1/evaluation"
	decisions  = "/v1/decisions"
	acks       = "/v1/acknowledgements"

	asAda = `"subject": {"type": "agent", "id": "ada"}`
	yes   = `^200 \{"decision":true`
)

func call(tool, args string) string {
	return `"action": {"name": "call", "properties": ` + args + `}, "resource": {"type": "tool", "id": "` + tool + `"}`
}

func object(members ...string) string { return "{" + strings.Join(members, ", ") + "}" }

var smallRefund = object(asAda, call("refund", `{"amount": 5}`))

func no(rule string) string { return `^200 \{"decision":false.*"rule":"` + rule + `"` }
