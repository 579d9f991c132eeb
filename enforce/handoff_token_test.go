package enforce_test

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

func (d *desk) handoff(h enforce.Handoff) string {
	d.t.Helper()
	h.Agent, h.Role = "worker-1", "worker"
	token, err := d.session.Handoff(d.ctx, h)
	require.NoError(d.t, err)
	return token
}

func TestTokenCarriesTheSendersMemory(t *testing.T) {
	clerk := newDesk(t, teamPolicy)
	clerk.runs("lookup", `{}`, `{"id": "A", "customer": "ada"}`)
	clerk.runs("payroll", `{}`, payslip)
	token := clerk.handoff(enforce.Handoff{Message: []byte("refund A")})

	elsewhere := open(t, clerk.config)
	config := enforce.SessionConfig{Agent: "worker-1", Token: token, Message: []byte("refund A")}
	for reason, change := range map[string]func(*enforce.SessionConfig){
		`not for "thief"`:   func(c *enforce.SessionConfig) { c.Agent = "thief" },
		`not for ""`:        func(c *enforce.SessionConfig) { c.Agent = "" },
		`in role "admin"`:   func(c *enforce.SessionConfig) { c.Role = "admin" },
		"holder of key":     func(c *enforce.SessionConfig) { c.Key = identity.GenerateKey() },
		"message is not":    func(c *enforce.SessionConfig) { c.Message = []byte("refund B") },
		"is no token of ve": func(c *enforce.SessionConfig) { c.Token = "hello" },
	} {
		wrong := config
		change(&wrong)
		_, _, err := elsewhere.Start(t.Context(), wrong)
		assert.Contains(t, refusal(t, err, verdict.Deny, "guard:session").Reason, reason)
	}
	_, _, err := clerk.Start(clerk.sub("", "worker").ctx, config)
	assert.Contains(t, refusal(t, err, verdict.Deny, "guard:session").Reason, "did not make the token")

	worker := clerk.at(t.Context(), elsewhere, config)
	worker.runs("refund", `{"id": "A"}`, "")
	worker.refuses("post", leak, verdict.Deny, "guard:leak")
	worker.refuses("pay", `{}`, verdict.Deny, "guard:scope")
	_, _, err = clerk.Start(t.Context(), config)
	assert.Contains(t, refusal(t, err, verdict.Deny, "guard:session").Reason, "already used")

	require.NoError(t, elsewhere.Close())
	assert.Len(t, clerk.entries("refusal"), 8)
	assert.Len(t, clerk.entries("acceptance"), 1)
}

func TestHandoffThatAsksForMoreNamesTheExcess(t *testing.T) {
	clerk := newDesk(t, teamPolicy)
	for reason, h := range map[string]enforce.Handoff{
		`sender neither has nor passes on tools "pay"; hosts "*"`: {Scope: &verdict.Scope{Tools: []string{"draft", "pay"}, Hosts: []string{"*"}}},
		`"worker" neither has nor passes on tools "lookup"`:       {Scope: &verdict.Scope{Tools: []string{"lookup"}}},
		`"worker" neither has nor passes on delegates "admin"`:    {Scope: &verdict.Scope{Delegates: []string{"helper", "admin"}}},
		"Level 3 is more than the 2":                              {Level: 3},
		"Depth 64 is more than the 63":                            {Depth: 64},
		"share of 4 is more than the cap of 3":                    {Shares: map[string]any{"drafts": 4}},
		"the grant ended":                                         {Until: time.Now().Add(-time.Hour)},
	} {
		h.Agent, h.Role = "worker-1", "worker"
		_, err := clerk.session.Handoff(clerk.ctx, h)
		require.ErrorAs(t, err, new(*enforce.Refusal))
		assert.Contains(t, err.Error(), reason)
	}
	_, err := clerk.session.Handoff(clerk.ctx, enforce.Handoff{Agent: "w", Role: "worker", Shares: map[string]any{"draft": 1}})
	require.ErrorContains(t, err, "no such budget")
	assert.Len(t, clerk.entries("refusal"), 7)
}

func TestHandoffLimitsHoldBelowItAndAfterARestart(t *testing.T) {
	clerk, key := newDesk(t, teamPolicy), identity.GenerateKey()
	token := clerk.handoff(enforce.Handoff{
		Key: key.PublicKey(), Scope: &verdict.Scope{Tools: []string{"draft"}}, Shares: map[string]any{"drafts": 2}, Depth: 2,
	})
	worker := clerk.at(t.Context(), clerk.Gate, enforce.SessionConfig{ID: "w", Key: key, Token: token})
	helper := worker.sub("", "helper")
	helper.refuses("search", `{}`, verdict.Deny, "guard:scope")
	helper.refusesSub("helper", "guard:scope")
	helper.runs("draft", `{}`, "")
	_, err := worker.session.Handoff(worker.ctx, enforce.Handoff{Agent: "h", Role: "helper", Shares: map[string]any{"drafts": 3}})
	assert.Contains(t, refusal(t, err, verdict.Deny, "guard:scope").Reason, "more than the 2")
	require.NoError(t, clerk.Close())

	gate, config := open(t, clerk.config), enforce.SessionConfig{ID: "w", Agent: "worker-1", Role: "worker"}
	_, _, err = gate.Start(t.Context(), config)
	refusal(t, err, verdict.Deny, "guard:session")
	config.Key = key
	worker = clerk.at(t.Context(), gate, config)
	worker.refuses("search", `{}`, verdict.Deny, "guard:scope")
	worker.runs("draft", `{}`, "")
	worker.refuses("draft", `{}`, verdict.Deny, "budget:drafts")
}

func TestReceiverShedsNothingByStartingItselfAgain(t *testing.T) {
	clerk := newDesk(t, teamPolicy)
	token := clerk.handoff(enforce.Handoff{Scope: &verdict.Scope{Tools: []string{"payroll"}}})
	again := clerk.at(clerk.ctx, clerk.Gate, enforce.SessionConfig{ID: "w", Agent: "worker-1", Token: token}).sub("w", "worker")
	again.refuses("search", `{}`, verdict.Deny, "guard:scope")
	again.runs("payroll", `{}`, payslip)
	require.NoError(t, again.session.Close())
	clerk.refuses("post", leak, verdict.Deny, "guard:leak")

	nameless := clerk.at(t.Context(), clerk.Gate, enforce.SessionConfig{Agent: "worker-1", Token: clerk.handoff(enforce.Handoff{})})
	nameless.sub(nameless.session.ID(), "worker").refuses("pay", `{}`, verdict.Deny, "guard:scope")
}

func TestResultBringsLabelsBack(t *testing.T) {
	clerk := newDesk(t, teamPolicy)
	worker := clerk.at(t.Context(), open(t, clerk.config), enforce.SessionConfig{Agent: "worker-1", Token: clerk.handoff(enforce.Handoff{})})
	worker.runs("payroll", `{}`, payslip)
	receipt, err := worker.session.Result(worker.ctx, []byte("done"))
	require.NoError(t, err)

	assert.Empty(t, clerk.session.Labels())
	_, err = clerk.session.Receive(clerk.ctx, receipt, []byte("changed"))
	refusal(t, err, verdict.Deny, "guard:session")
	from, err := clerk.session.Receive(clerk.ctx, receipt, []byte("done"))
	require.NoError(t, err)
	assert.Equal(t, verdict.Agent{ID: "worker-1", Role: "worker", Level: 2}, from)
	clerk.refuses("post", leak, verdict.Deny, "guard:leak")
}

func TestHandoffNarrowsAPolicyWithoutRoles(t *testing.T) {
	clerk := newDesk(t, allowAll)
	token := clerk.handoff(enforce.Handoff{Scope: &verdict.Scope{Tools: []string{"search"}, Hosts: []string{"localhost", "example.com"}}})
	helper := clerk.at(t.Context(), clerk.Gate, enforce.SessionConfig{Agent: "worker-1", Token: token}).sub("", "any")
	helper.runs("search", `{}`, "")
	helper.refuses("pay", `{}`, verdict.Deny, "guard:scope")
	assert.Equal(t, verdict.Allow, helper.Check(helper.ctx, "http", `{"url": "https://example.com/"}`).Verdict)
	assert.Equal(t, "guard:address", helper.Check(helper.ctx, "http", `{"url": "http://localhost/"}`).Rule)
}

func TestGateIssuesNothingPastItsPolicyAndLog(t *testing.T) {
	authority := reflect.TypeOf(newDesk(t, allowAll).Authority())
	for _, name := range []string{"Issue", "Invite", "Accept", "Resume"} {
		_, found := authority.MethodByName(name)
		assert.False(t, found, name)
	}
}

func TestKeysRotateWithoutStoppingWork(t *testing.T) {
	config := inMemory(t, teamPolicy)
	config.AuthorityKey, config.LogKey = identity.GenerateKey(), identity.GenerateKey()
	clerk := openDesk(t, config)
	before := clerk.handoff(enforce.Handoff{})

	key, err := clerk.Authority().Rotate(t.Context(), nil, time.Hour)
	require.NoError(t, err)
	_, err = clerk.Log().Rotate(t.Context(), nil, time.Hour)
	require.NoError(t, err)

	clerk.runs("search", `{}`, "")
	worker := clerk.at(t.Context(), clerk.Gate, enforce.SessionConfig{Agent: "worker-1", Token: before})
	chain, err := identity.NewVerifier(key).Verify(worker.handoff(enforce.Handoff{}), time.Now())
	require.NoError(t, err)
	assert.Len(t, chain.Links(), 3)
	assert.JSONEq(t, `{"grant": "`+worker.session.Grant()+`"}`, string(clerk.entries("renewal")[0].Event.Body.(json.RawMessage)))
	assert.JSONEq(t, `{"key": "`+key.String()+`"}`, string(clerk.entries("rotation")[0].Event.Body.(json.RawMessage)))
}
