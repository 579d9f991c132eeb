package server_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/server"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

func TestEvaluation(t *testing.T) {
	s := newSite(t, server.Config{})
	secret, refund := s.issue(server.Credential{}), call("refund", `{"amount": 5}`)
	read := func(id, properties string) string {
		return object(asAda, `"action": {"name": "can_read"`+properties+`}, "resource": {"type": "doc", "id": "`+id+`"}`)
	}
	for body, want := range map[string]string{
		smallRefund: yes, "\ufeff\r\n" + smallRefund + "\r\n": yes, object(asAda, refund, `"new": 1, "context": {"time": "noon"}`): yes,
		object(asAda, call("refund", `{"amount": 900}`)):              no("ceiling"),
		object(asAda, call("refund", `{"amount": 900, "amount": 1}`)): no("guard:args"),
		object(asAda, call("search", `{"limit": 50}`)):                no("clamp") + `.*"limit":10`,
		object(asAda, call("erase", `null`)):                          no("guard:scope"),
		read("open", ""):                                              yes,
		read("open", `, "properties": { }`):                           yes,
		read("secret", `, "properties": {"a": 1}`):                    no("secrets"),
		read("secret", `, "properties": {"resource": {"id": "x"}}`):   no("guard:args"),

		`[]`: `^400 the body is no JSON object`, object(refund): `^400 "subject" is required`, object(asAda, refund, asAda): `^400 .*repeated`,
		object(asAda, call("refund", `"{}"`)):                                                          `^400 "action.properties" must be an object`,
		strings.Replace(smallRefund, "properties", "Properties", 1):                                    `^400 "action.Properties" must be spelled`,
		strings.Replace(smallRefund, `"call"`, `"erase"`, 1):                                           `^400 "action.name" must be "call"`,
		strings.Replace(smallRefund, `"refund"`, `"refund", "properties": {}`, 1):                      `^400 .*would not be judged`,
		object(`"subject": {"type": "agent", "id": 7}`, refund):                                        `^400 "subject.id" must be a string`,
		object(`"subject": {"type": 7, "id": "ada"}`, refund):                                          `^400 "subject.type" must be a string`,
		object(`"subject": "ada"`, refund):                                                             `^400 "subject" must be an object`,
		strings.Replace(read("7", ""), `"7"`, "7", 1):                                                  `^400 "resource.id" must be a string`,
		object(`"subject": {"type": "agent", "id": "bob"}`, refund):                                    `^403 .*only an enforcer`,
		object(`"subject": {"type": "agent", "id": "ada", "properties": {"role": "admin"}}`, refund):   `^403`,
		object(`"subject": {"type": "agent", "id": "ada", "properties": {"session": "new"}}`, refund):  `^403`,
		object(`"subject": {"type": "agent", "id": "ada", "properties": {"task": "new"}}`, refund):     `^403`,
		object(`"subject": {"type": "agent", "id": "ada", "properties": {"level": 9}}`, refund):        `^403`,
		object(`"subject": {"type": "agent", "id": "ada", "properties": {"role": "support"}}`, refund): yes,
		object(asAda, refund, `"context": {"facts": {"verified": true}}`):                              `^403`,
	} {
		assert.Regexp(t, want, s.send(secret, evaluation, body, "X-Request-ID", "r-1"), body)
	}
	assert.Regexp(t, yes, s.send(secret, evaluation, smallRefund, "Content-Type", "Application/JSON; charset=utf-8"))
	for _, path := range []string{evaluation, evaluation + "s"} {
		assert.Regexp(t, `^400 .*Content-Type`, s.send(secret, path, smallRefund, "Content-Type", "text/plain"))
	}
	assert.Regexp(t, `^405`, s.send(secret, evaluation, ""))
	assert.Contains(t, s.send("", "/.well-known/authzen-configuration", ""), s.server.URL()+evaluation+`s"`)
}

func TestBatch(t *testing.T) {
	s := newSite(t, server.Config{})
	secret := s.issue(server.Credential{})
	items := `"evaluations": [{"subject": {"type": "agent", "id": "bob"}}, {}, ` + object(call("refund", `{"amount": 900}`)) + `, 7, {}]`
	for semantic, want := range map[string]string{
		"execute_all": "false true false false true", "deny_on_first_deny": "false", "permit_on_first_permit": "false true", "any": "",
	} {
		text := s.send(secret, evaluation+"s", object(asAda, call("refund", `{"amount": 5}`), items, `"options": {"evaluations_semantic": "`+semantic+`"}`))
		assert.Equal(t, want, strings.Join(regexp.MustCompile(`true|false`).FindAllString(text, -1), " "), text)
		assert.Equal(t, want != "", strings.Contains(text, `"error":{"status":403`))
	}
	assert.Regexp(t, yes, s.send(secret, evaluation+"s", smallRefund))
	assert.Regexp(t, `^413`, s.send(secret, evaluation+"s", `{"evaluations": [{}`+strings.Repeat(",{}", 1000)+`]}`))
	large := call("post", `{"text": "`+strings.Repeat("x", 1<<20)+`"}`)
	assert.Regexp(t, `^413`, s.send(secret, evaluation+"s", object(asAda, large, `"evaluations": [{}`+strings.Repeat(",{}", 99)+`]`)))
}

func TestEnforcerSpeaksForItsRoles(t *testing.T) {
	s := newSite(t, server.Config{})
	proxy := s.issue(server.Credential{Agent: verdict.Agent{ID: "proxy"}, Enforces: []string{"support"}})
	ask := func(role, facts string) string {
		return s.send(proxy, evaluation, object(`"subject": {"type": "agent", "id": "bob", "properties": {"role": "`+role+`"}}`,
			call("refund", `{"amount": 5, "urgent": true}`), `"context": {"facts": `+facts+`}`))
	}
	assert.Regexp(t, yes, ask("support", `{"verified": true}`))
	assert.Regexp(t, no("verified"), ask("support", `{}`))
	assert.Regexp(t, `^403 .*not "admin"`, ask("admin", `{"verified": true}`))

	both := s.issue(server.Credential{Enforces: []string{"admin"}})
	assert.Regexp(t, `^403`, s.send(both, evaluation, object(asAda, call("refund", `{}`), `"context": {"facts": {"verified": true}}`)), "its own role is not listed")

	require.NoError(t, s.Freeze(t.Context(), verdict.Frozen{Extent: verdict.PerAgent, Name: "proxy"}))
	assert.Regexp(t, no("guard:frozen"), ask("support", `{"verified": true}`))
	assert.Regexp(t, `^403 .*guard:frozen`, s.send(proxy, decisions, `{"tool": "lookup", "agent": {"id": "bob", "role": "support"}}`))
	require.NoError(t, s.Authority().Revoke(t.Context(), identity.AgentSubject("proxy")))
	assert.Regexp(t, `^401`, ask("support", `{"verified": true}`))
}

// bind returns a binding's verdict and rule, and what acknowledges it.
func (s *site) bind(secret, body string) (string, func(secret, members string) string) {
	s.t.Helper()
	text, ok := strings.CutPrefix(s.send(secret, decisions, body), "200 ")
	require.True(s.t, ok, text)
	var b enforce.Binding
	require.NoError(s.t, json.Unmarshal([]byte(text), &b))
	return fmt.Sprint(b.Verdict, " ", b.Rule, " ", string(b.Args)), func(secret, members string) string {
		return s.send(secret, acks, object(`"id": "`+b.ID.String()+`"`, members))
	}
}

func TestBindingDecisions(t *testing.T) {
	s := newSite(t, server.Config{})
	own, other := s.issue(server.Credential{}), s.issue(server.Credential{Agent: verdict.Agent{ID: "bob", Role: "support"}})
	got, ack := s.bind(own, `{"tool": "search", "args": {"limit": 50}, "within": "1h"}`)
	assert.Equal(t, `conditional clamp {"limit":10}`, got)
	assert.Regexp(t, `^404`, ack(other, `"applied": "conditional"`))
	assert.Regexp(t, `^400 "applied" is required`, ack(own, `"failed": false`))
	assert.Regexp(t, `^400 "usage"`, ack(own, `"applied": "deny", "usage": {"tokens": -1}`))
	assert.Regexp(t, `^200 .*other arguments`, ack(own, `"applied": "conditional", "args": {"limit": 50}`))

	got, ack = s.bind(own, `{"tool": "refund", "args": {"amount": 400}}`)
	assert.Regexp(t, `^allow`, got)
	assert.NotContains(t, ack(own, `"applied": "allow"`), "problem")
	got, _ = s.bind(own, `{"tool": "refund", "args": {"amount": 400}}`)
	assert.Equal(t, "deny budget:refunds ", got)

	assert.Regexp(t, `^400 "arguments" is unknown`, s.send(own, decisions, `{"tool": "refund", "arguments": {"amount": 900}}`))
	assert.Regexp(t, `^400 "within"`, s.send(own, decisions, `{"tool": "lookup", "within": "200h"}`))
	for _, claim := range []string{`"agent": "bob"`, `"session": "new"`, `"facts": {"verified": true}`} {
		assert.Regexp(t, `^403`, s.send(own, decisions, object(`"tool": "lookup"`, claim)))
	}
	watched := s.issue(server.Credential{MCP: true})
	assert.Regexp(t, `^403`, s.send(watched, decisions, `{"tool": "lookup"}`))
	assert.Regexp(t, `^403`, ack(watched, `"applied": "allow"`))
}

func TestLabelsOutlastSessionsAndCredentials(t *testing.T) {
	const record = "Grace Hopper, account 5512-8820-1174, phrase walnut-ferry-7730"
	s := newSite(t, server.Config{MaxSessions: 2})
	proxy := s.issue(server.Credential{Agent: verdict.Agent{ID: "proxy"}, Enforces: []string{"*"}})
	_, ack := s.bind(proxy, `{"tool": "lookup", "agent": {"id": "ada", "role": "support"}}`)
	for i := range 5 {
		s.bind(proxy, fmt.Sprintf(`{"tool": "post", "agent": {"id": "other-%d", "role": "support"}}`, i))
	}
	assert.Regexp(t, `^200`, ack(proxy, `"applied": "allow", "result": "`+record+`"`))
	assert.Regexp(t, no("guard:leak"), s.send(s.issue(server.Credential{}), evaluation, object(asAda, call("post", `{"text": "`+record+`"}`))))
}

func TestCredentialsStop(t *testing.T) {
	s := newSite(t, server.Config{})
	elsewhere, err := enforce.Attach(t.Context(), s.config)
	require.NoError(t, err)
	defer elsewhere.Close()
	for _, secret := range []string{"", "hello", "sgc1_UNKNOWN"} {
		assert.Regexp(t, `^401`, s.send(secret, evaluation, smallRefund))
	}

	secret := s.issue(server.Credential{Facts: []byte(`{"verified": true}`)})
	assert.Regexp(t, yes, s.send(secret, evaluation, object(asAda, call("refund", `{"amount": 5, "urgent": true}`))))
	require.NoError(t, server.Revoke(t.Context(), elsewhere, secret))
	assert.Regexp(t, `^401`, s.send(secret, evaluation, smallRefund))
	require.Error(t, server.Revoke(t.Context(), elsewhere, secret))

	secret = s.issue(server.Credential{})
	require.NoError(t, elsewhere.Freeze(t.Context(), verdict.Frozen{Extent: verdict.PerRole, Name: "support"}))
	assert.Regexp(t, no("guard:frozen"), s.send(secret, evaluation, smallRefund))
	require.NoError(t, elsewhere.Authority().Revoke(t.Context(), identity.AgentSubject("ada")))
	assert.Regexp(t, `^401`, s.send(secret, evaluation, smallRefund))
	_, err = server.Issue(t.Context(), s.Gate, server.Credential{Agent: ada})
	require.ErrorContains(t, err, "revoked")

	issued := 0
	for e, err := range audit.Read(t.Context(), s.config.Log, audit.Query{Unmasked: true}) {
		require.NoError(t, err)
		if e.Event != nil && e.Event.Kind == "credential" {
			issued++
			assert.NotRegexp(t, `sgc1_|verified`, string(e.Event.Body.(json.RawMessage)))
		}
	}
	assert.Equal(t, 2, issued)
}

func TestLostStoreLetsNothingThrough(t *testing.T) {
	s := newSite(t, server.Config{})
	secret := s.issue(server.Credential{})
	assert.Regexp(t, yes, s.send(secret, evaluation, smallRefund))
	assert.Equal(t, "200 ok\n", s.send("", "/healthz", ""))
	require.NoError(t, s.config.Store.Close())
	assert.Regexp(t, `^500`, s.send(secret, evaluation, smallRefund))
	assert.Regexp(t, `^503`, s.send("", "/healthz", ""))
}
