package openshell_test

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/openshell"
	"github.com/stilegate/stilegate/verdict"
)

const labPolicy = `
name: lab
default: allow
roles:
  coder: {hosts: ["*.example.com"]}
  reader: {hosts: [docs.example.com]}
  admin: {hosts: ["*"]}
  control: {tools: ["openshell.*"]}
rules:
  - {id: No.Keys, when: 'tool == "http" && has(args.body) && args.body.contains("key-123")', verdict: deny}
  - {id: exact, when: 'tool == "http" && args.url == "https://api.example.com/exact?a=1"', verdict: deny}
  - {id: deletes, when: 'tool == "http" && args.method == "DELETE"', verdict: escalate}
  - {id: blank, when: 'tool == "http" && has(args.body) && args.body == "blank me"', verdict: conditional, conditions: {set: {body: '""'}}}
  - {id: tag, when: 'tool == "http" && args.path == "/tag"', verdict: conditional, conditions: {set: {headers: '{"x-openshell-middleware-tag": "a"}', body: '"new"'}}}
  - {id: accept, when: 'tool == "http" && args.path == "/accept"', verdict: conditional, conditions: {set: {headers: '{"accept": "a/b"}'}}}
  - {id: quick, when: 'tool == "http" && args.path == "/quick"', verdict: conditional, conditions: {timeout: 1s}}
  - {id: move, when: 'tool == "http" && args.path == "/move"', verdict: conditional, conditions: {set: {url: '"https://api.example.com/b"'}}}
  - {id: global, when: 'tool == "openshell.UpdateConfig" && has(args.operation.global) && !("root" in args.principal.roles)', verdict: deny}
  - {id: rename, when: 'tool == "openshell.EditDraftChunk"', verdict: conditional, conditions: {set: {operation: '{}'}}}
sources:
  - {label: payroll, when: 'tool == "http" && args.host == "hr.example.com"'}
budgets:
  - {id: posts, when: 'tool == "http" && args.path == "/once"', cap: 1, per: agent}
  - {id: tokens, unit: tokens, cap: 1500, per: agent}
`

func lab(t *testing.T) *shell {
	return newShell(t, labPolicy, openshell.Config{Roles: []string{"coder", "reader"}, ControlRole: "control"})
}

func request(method, host, path, body, more string) string {
	path, query, _ := strings.Cut(path, "?")
	return fmt.Sprintf(`{"phase": 1, "context": {"sandboxId": "sb-1"}, "body": %q, "headers": [{"name": "x-debug", "value": "1"}] %s,
		"target": {"scheme": "https", "host": %q, "port": 443, "method": %q, "path": %q, "query": %q}}`,
		base64.StdEncoding.EncodeToString([]byte(body)), more, host, method, path, query)
}

// code returns "" for a request that is allowed, and otherwise why it is not.
func (s *shell) code(sandbox, request string) string {
	s.t.Helper()
	text, err := s.call(s.as("middleware", sandbox), middleware, "EvaluateHttpRequest", request)
	require.NoError(s.t, err)
	var r struct {
		Decision   int
		ReasonCode string
	}
	require.NoError(s.t, json.Unmarshal([]byte(text), &r))
	require.Equal(s.t, map[bool]int{true: 1, false: 2}[r.ReasonCode == ""], r.Decision)
	return r.ReasonCode
}

func (s *shell) approveHeld() {
	held, err := s.Inbox().List(s.t.Context(), "", 10)
	require.NoError(s.t, err)
	require.Len(s.t, held, 1)
	_, err = s.Inbox().Approve(s.t.Context(), held[0].ID, nil)
	require.NoError(s.t, err)
}

func TestManifests(t *testing.T) {
	s := lab(t)
	for service, want := range map[string][]string{
		middleware:  {`{"operation":2,"phase":1,"maxPayloadBytes":"4194304"}`, `:middleware:stilegate"`, "openshell.supervisor-middleware.contract"},
		interceptor: {`"selector":{"rpc":"openshell.v1.OpenShell/ApproveDraftChunk"},"phases":[3]`, `"failurePolicy":"fail_closed"`, `:interceptor:stilegate"`, `{"major":1}`},
	} {
		text, err := s.call(s.as(map[string]string{middleware: "middleware", interceptor: "interceptor"}[service], ""), service, "Describe", `{}`)
		require.NoError(t, err)
		if published != "" && !strings.Contains(text, `"extension"`) {
			want = want[:len(want)-1] // a contract from before the handshake
		}
		for _, part := range want {
			assert.Contains(t, strings.ReplaceAll(text, " ", ""), part)
		}
	}
	for config, valid := range map[string]bool{`{}`: true, `{"role": "reader"}`: true, `{"role": "admin"}`: false, `{"role": 1}`: false, `{"rol": "reader"}`: false} {
		text, err := s.call(s.as("middleware", ""), middleware, "ValidateConfig", `{"config": `+config+`}`)
		require.NoError(t, err)
		assert.Equal(t, valid, strings.Contains(text, `"valid"`), config)
	}
}

func TestTokensAreChecked(t *testing.T) {
	s := lab(t)
	with := func(claim string, value any) context.Context {
		return s.as("middleware", "sb-1", func(_ *jwt.Token, c jwt.MapClaims) { c[claim] = value })
	}
	other := *s
	other.key = ed25519.NewKeyFromSeed([]byte(strings.Repeat("x", 32)))
	for name, ctx := range map[string]context.Context{
		"none": t.Context(), "key": other.as("middleware", "sb-1"), "audience": s.as("interceptor", "sb-1"), "gateway": s.as("middleware", ""),
		"issuer": with("iss", "openshell-gateway:other"), "expired": with("exp", time.Now().Add(-time.Hour).Unix()), "endless": with("exp", nil),
		"nameless": with("sandbox_id", ""), "type": s.as("middleware", "sb-1", func(token *jwt.Token, _ jwt.MapClaims) { token.Header["typ"] = "JWT" }),
	} {
		refused := []codes.Code{codes.Unauthenticated, codes.PermissionDenied}
		_, err := s.call(ctx, middleware, "EvaluateHttpRequest", request("GET", "api.example.com", "/", "", ""))
		assert.Contains(t, refused, status.Code(err), name)
		_, err = s.socket(ctx)(opening)
		assert.Contains(t, refused, status.Code(err), name)
	}
	_, err := s.call(s.as("interceptor", "sb-1"), interceptor, "Evaluate", `{}`)
	assert.Equal(t, codes.PermissionDenied, status.Code(err))
	assert.Equal(t, "invalid_request", s.code("sb-2", request("GET", "api.example.com", "/", "", "")))
}

func TestRequestsAreJudged(t *testing.T) {
	s, api := lab(t), "api.example.com"
	const ask = `{"model": "m", "max_tokens": 1000, "messages": []}`
	for _, c := range [][2]string{
		{request("GET", api, "/a%20b//c", "", ""), ""},
		{request("PUT", api, "/", "\xff\x00", ""), ""},
		{request("PUT", api, "/", "\xff"+strings.Repeat("x", 4<<20-8)+"key-123", ""), "denied_no_keys"},
		{request("GET", api, "/exact?a=1", "", ""), "denied_exact"},
		{request("GET", "example.org", "/", "", ""), "denied_guard_scope"},
		{request("GET", api+"@example.org", "/", "", ""), "denied_guard_args"},
		{request("GET", api, "/", "", `, "config": {"role": "reader"}`), "denied_guard_scope"},
		{request("GET", "example.org", "/", "", `, "config": {"role": "admin"}`), "invalid_request"},
		{request("GET", api, "/a/../b", "", ""), "denied_guard_args"},
		{request("GET", api, "/a#b", "", ""), "invalid_request"},
		{`{"context": {"sandboxId": "sb-1"}}`, "invalid_request"},
		{request("GET", api, "/accept", "", ""), "denied_guard_args"},
		{request("GET", api, "/quick", "", ""), "denied_guard_args"},
		{request("GET", api, "/move", "", ""), "denied_guard_args"},
		{request("POST", api, "/once", "", ""), ""},
		{request("POST", api, "/once", "", ""), "denied_budget_posts"},
		{request("POST", api, "/v1/messages", ask, ""), ""},
		{request("POST", api, "/v1/messages", ask, ""), ""}, // with a lower max_tokens
		{request("POST", api, "/v1/messages", ask, ""), "denied_budget_tokens"},
	} {
		assert.Equal(t, c[1], s.code("sb-1", c[0]), c[0][max(0, len(c[0])-200):])
	}
}

func TestRequestsAreChanged(t *testing.T) {
	s := lab(t)
	text, err := s.call(s.as("middleware", "sb-1"), middleware, "EvaluateHttpRequest", request("POST", "api.example.com", "/tag", "old", ""))
	require.NoError(t, err)
	assert.JSONEq(t, `{"decision": 1, "body": "bmV3", "hasBody": true, "headerMutations": [
		{"remove": {"name": "x-debug"}}, {"write": {"name": "x-openshell-middleware-tag", "value": "a", "onExisting": 2}}]}`, text)
}

func TestHeldRequestPassesOnceAndUnseenResponsesLabel(t *testing.T) {
	s, remove := lab(t), request("DELETE", "api.example.com", "/repo", "", "")
	assert.Equal(t, "approval_required", s.code("sb-1", remove))
	s.approveHeld()
	assert.Empty(t, s.code("sb-1", remove))
	assert.Equal(t, "approval_required", s.code("sb-1", remove))

	assert.Empty(t, s.code("sb-1", request("GET", "hr.example.com", "/", "", "")))
	assert.Equal(t, "approval_required", s.code("sb-1", request("GET", "api.example.com", "/", "", "")))

	require.NoError(t, s.config.Store.Close())
	assert.Equal(t, "gate_fault", s.code("sb-1", remove))
}

const opening = `{"preflight": {"phase": 1, "context": {"sandboxId": "sb-1"}, "target": {"scheme": "wss", "host": "api.example.com", "port": 443, "method": "GET", "path": "/live"}}}`

func TestSocketMessagesAreJudged(t *testing.T) {
	s := lab(t)
	send := s.socket(s.as("middleware", "sb-1"))
	answers := func(event, want string) {
		t.Helper()
		text, err := send(event)
		require.NoError(t, err)
		assert.Regexp(t, want, strings.ReplaceAll(text, " ", ""))
	}
	answers(`{"message": {"sequence": 1, "text": "early"}}`, `"decision":2`)
	answers(opening, `"action":1`)
	answers(`{"sessionStart": {}}`, `^$`)
	answers(`{"message": {"sequence": 1, "text": "hello"}}`, `\{"sequence":"1","decision":1\}`)
	answers(`{"message": {"sequence": 3, "text": "blank me"}}`, `"decision":1,"text":""`)
	answers(`{"message": {"sequence": 3, "text": "again"}}`, `"decision":2`)
	answers(`{"message": {"sequence": 4, "text": "key-123"}}`, `"decision":2.*denied_no_keys`)
	answers(`{"message": {"sequence": 5, "binary": "a2V5LTEyMw=="}}`, `denied_no_keys`)
	require.NoError(t, s.Freeze(t.Context(), verdict.Frozen{Extent: verdict.PerAgent, Name: "sb-1"}))
	answers(`{"message": {"sequence": 6, "text": "hello"}}`, `denied_guard_frozen`)
	answers(opening, `"action":3`)

	began := time.Now()
	require.NoError(t, s.server.Close())
	assert.Less(t, time.Since(began), 9*time.Second, "an open stream must not hold up the shutdown")
	_, err := send(opening)
	assert.Equal(t, codes.Unavailable, status.Code(err))
}

func TestPolicyChangeNeedsApproval(t *testing.T) {
	s := lab(t)
	change := func(method, phase, operation string) string {
		text, err := s.call(s.as("interceptor", ""), interceptor, "Evaluate", fmt.Sprintf(`{"service": "openshell.v1.OpenShell", "method": %q,
			"principal": {"kind": "user", "subject": "u-17", "roles": "dev,ops"}, %q: {"proposedOperation": %s}}`, method, phase, operation))
		require.NoError(t, err)
		return text
	}
	const chunk = `{"name": "box", "chunkId": "c1"}`
	assert.Regexp(t, `It is held as .*PERMISSION_DENIED`, change("ApproveDraftChunk", "validate", chunk))
	s.approveHeld()
	assert.NotContains(t, change("ApproveDraftChunk", "modifyOperation", chunk), "allowed")
	assert.NotContains(t, change("ApproveDraftChunk", "validate", `{"name": "box", "chunkId": "c2"}`), "allowed")
	assert.Regexp(t, `"allowed": ?true.*Approved by `, change("ApproveDraftChunk", "validate", chunk))
	assert.NotContains(t, change("ApproveDraftChunk", "validate", chunk), "allowed")
	assert.Contains(t, change("UpdateConfig", "validate", `{"global": true}`), "denied_global")
	assert.Contains(t, change("EditDraftChunk", "validate", chunk), "denied_guard_args")

	require.NoError(t, s.Close())
	var allowed []string
	for e, err := range audit.Read(t.Context(), s.config.Log, audit.Query{}) {
		require.NoError(t, err)
		if d := e.Decision; d != nil && d.Verdict.Runs() {
			allowed = append(allowed, d.Agent.ID+" "+d.Tool+" "+d.Reason)
		}
	}
	require.Len(t, allowed, 1)
	assert.Regexp(t, `^user:u-17 openshell.ApproveDraftChunk Approved by \w`, allowed[0])
}

func TestOpenRefusesAnIncompleteConfiguration(t *testing.T) {
	s := lab(t)
	for want, config := range map[string]openshell.Config{
		"public key":   {Gateway: "lab"},
		`not "typo"`:   {Gateway: "lab", Keys: "k", Roles: []string{"coder", "typo"}},
		"keys at none": {Gateway: "lab", Keys: "none", Roles: []string{"coder"}},
	} {
		_, err := openshell.Open(t.Context(), s.Gate, config)
		assert.ErrorContains(t, err, want)
	}
}

func TestAnEventPastTheLimitIsAnError(t *testing.T) {
	s := lab(t)
	_, err := s.call(s.as("middleware", "sb-1"), middleware, "EvaluateHttpRequest", request("PUT", "api.example.com", "/", strings.Repeat("x", 5<<20), ""))
	assert.ErrorContains(t, err, "larger than max")
}
