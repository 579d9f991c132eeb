package policy_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/internal/racetest"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

const warehouse = `
rules:
  - {id: ship, when: tool == "ship", verdict: allow}
  - {id: heavy, when: tool == "ship" && args.kg > 30, verdict: deny, severity: high, category: safety}
  - {id: heavy-too, when: tool == "ship" && args.kg > 40, verdict: deny}
  - {id: docks, when: 'tool == "park" && args.dock in [3, 4]', verdict: allow}
  - {id: pallet, when: tool == "scan" && args.code == 9007199254740995, verdict: allow}
  - {id: restock, when: tool == "restock" && args.units > 10, verdict: escalate}
  - {id: lift, when: tool == "lift", verdict: allow}
  - {id: crowd, when: tool == "lift" && args.metres > 1 && facts.crowd > 0, verdict: escalate}
  - {id: roof, when: tool == "lift" && args.metres > 8, verdict: freeze}
  - {id: sky, when: tool == "lift" && args.metres > 80, verdict: freeze, freezes: fleet}
`

func TestEval(t *testing.T) {
	p := compile(t, warehouse)
	for _, c := range []struct {
		name, tool, args string
		want             verdict.Verdict
		rule, reason     string
	}{
		{"at the limit", "ship", `{"kg":30}`, verdict.Allow, "ship", ""},
		{"just over it", "ship", `{"kg":30.5}`, verdict.Deny, "heavy", "args.kg > 30"},
		{"the first of equals is named", "ship", `{"kg":5e1}`, verdict.Deny, "heavy", ""},
		{"a wrong type tightens", "ship", `{"kg":"2"}`, verdict.Deny, "heavy", "could not be checked"},
		{"so does a missing argument", "ship", `{}`, verdict.Deny, "heavy", "could not be checked"},
		{"a whole double is in a list of integers", "park", `{"dock":3.0}`, verdict.Allow, "docks", ""},
		{"no match", "park", `{"dock":3.5}`, verdict.Deny, "default", "No rule allows"},
		{"a failing allow rule allows nothing", "park", `{}`, verdict.Deny, "default", "Rule docks could not be checked"},
		{"big integers are exact", "scan", `{"code":9007199254740995}`, verdict.Allow, "pallet", ""},
		{"their neighbours differ", "scan", `{"code":9007199254740996}`, verdict.Deny, "default", ""},
		{"a match displaces a stricter default", "restock", `{"units":11}`, verdict.Escalate, "restock", ""},
		{"a failure does not", "restock", `{}`, verdict.Deny, "default", "restock"},
		{"a missing fact", "lift", `{"metres":2}`, verdict.Escalate, "crowd", "could not be checked"},
		{"a failing freeze only denies", "lift", `{}`, verdict.Deny, "roof", "could not be checked"},
		{"the strictest wins", "lift", `{"metres":9}`, verdict.Freeze, "roof", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := p.Eval(call(t, c.tool, c.args))
			assert.Equal(t, c.want, d.Verdict)
			assert.Equal(t, c.rule, d.Rule)
			assert.Contains(t, d.Reason, c.reason)
			assert.Equal(t, p.ID(), d.Policy)
		})
	}
	d := p.Eval(call(t, "ship", `{"kg":31}`))
	assert.Equal(t, verdict.High, d.Severity)
	assert.Equal(t, "safety", d.Category)
}

func TestTheCatalogueSettlesNumberTypes(t *testing.T) {
	p := compile(t, shop+`rules: [{id: r, when: tool == "pay" && args.sum * 1.5 == 3.0 && args.count * 2 == 4, verdict: allow}]`)
	assert.Equal(t, verdict.Allow, p.Eval(call(t, "pay", `{"sum":2,"count":2.0}`)).Verdict)
}

func TestWidestFreezeWins(t *testing.T) {
	p := compile(t, warehouse)
	assert.Equal(t, verdict.PerSession, p.Eval(call(t, "lift", `{"metres":9}`)).Freezes)
	assert.Equal(t, verdict.PerFleet, p.Eval(call(t, "lift", `{"metres":90}`)).Freezes)
}

func TestRecheckHasNoDefault(t *testing.T) {
	p := compile(t, warehouse)
	assert.Equal(t, verdict.Decision{Verdict: verdict.Allow, Policy: p.ID()}, p.Recheck(call(t, "other", `{}`)))
	assert.Equal(t, verdict.Escalate, p.Recheck(call(t, "restock", `{}`)).Verdict)
	assert.Equal(t, "heavy", p.Recheck(call(t, "ship", `{"kg":31}`)).Rule)
}

func TestExplain(t *testing.T) {
	e := compile(t, warehouse).Explain(call(t, "lift", `{"metres":9}`))
	assert.Equal(t, "roof", e.Decision.Rule)
	require.Len(t, e.Rules, 3)
	assert.Equal(t, policy.Finding{Rule: "roof", Verdict: verdict.Freeze, Line: 12}, e.Rules[0])
	assert.Equal(t, "crowd", e.Rules[1].Rule)
	assert.NotEmpty(t, e.Rules[1].Error)
	assert.Equal(t, "lift", e.Rules[2].Rule)
}

func TestConditions(t *testing.T) {
	p := compile(t, `default: allow
rules:
  - {id: a, when: has(args.a), verdict: conditional, conditions: {set: {n: 1}, timeout: 1m, notify: [ops]}}
  - {id: b, when: has(args.b), verdict: conditional, conditions: {set: {n: args.b}, timeout: 5s, notify: [ops, risk]}}
  - {id: c, when: has(args.c) && args.c > 0, verdict: escalate, conditions: {set: {mode: '"safe"'}}}
  - {id: d, when: has(args.d), verdict: conditional, conditions: {set: {n: args.d.count}}}
  - {id: e, when: has(args.e), verdict: deny}
`)
	one, safe := map[string]any{"n": int64(1)}, map[string]any{"n": int64(1), "mode": "safe"}
	for _, c := range []struct {
		args  string
		want  verdict.Verdict
		rule  string
		terms *verdict.Conditions
	}{
		{`{}`, verdict.Allow, "default", nil},
		{`{"a":0}`, verdict.Conditional, "a", &verdict.Conditions{Set: one, Timeout: time.Minute, Notify: []string{"ops"}}},
		{`{"a":0,"b":1}`, verdict.Conditional, "a", &verdict.Conditions{Set: one, Timeout: 5 * time.Second, Notify: []string{"ops", "risk"}}},
		{`{"a":0,"c":1}`, verdict.Escalate, "c", &verdict.Conditions{Set: safe, Timeout: time.Minute, Notify: []string{"ops"}}},
		{`{"a":0,"c":"breaks the rule"}`, verdict.Escalate, "c", &verdict.Conditions{Set: safe, Timeout: time.Minute, Notify: []string{"ops"}}},
		{`{"a":0,"b":2}`, verdict.Deny, "b", nil},
		{`{"d":{}}`, verdict.Deny, "d", nil},
		{`{"a":0,"e":0}`, verdict.Deny, "e", nil},
	} {
		d := p.Eval(call(t, "x", c.args))
		assert.Equal(t, c.want, d.Verdict, c.args)
		assert.Equal(t, c.rule, d.Rule, c.args)
		assert.Equal(t, c.terms, d.Conditions, c.args)
	}
	assert.Equal(t, verdict.Conditional, p.Eval(call(t, "x", `{"a":0,"b":1.0}`)).Verdict, "1 is 1.0")
}

func TestApprovers(t *testing.T) {
	p := compile(t, `
rules:
  - {id: a, when: args.n > 1, verdict: escalate}
  - {id: b, when: args.n > 2, verdict: escalate, approvers: [{user: true}, {group: risk, level: 2, count: 3}]}
`)
	anyone := policy.Approvers{Rule: "a", Count: 1}
	all := []policy.Approvers{anyone, {Rule: "b", Count: 1, User: true}, {Rule: "b", Group: "risk", Level: 2, Count: 3}}
	assert.Empty(t, p.Approvers(call(t, "x", `{"n":1}`)))
	assert.Equal(t, all, p.Approvers(call(t, "x", `{"n":3}`)))
	assert.Equal(t, all, p.Approvers(call(t, "x", `{}`)), "an error spares no approver")
	assert.Equal(t, []policy.Approvers{anyone}, p.Approvers(call(t, "x", `{"n":2}`)))
}

func TestReasonsHoldNoArguments(t *testing.T) {
	for _, when := range []string{
		`args.v == "canary"`, `args.v in ['x', r'canary']`, `args.v.contains("""canary""")`, `args.n == 424242`, `args.n in [1, 424242]`,
		`facts.m[args.v] > 0`, `int(args.v) > 0`, `timestamp(args.v) > now`, `args.v.matches(args.v + "(")`, `[1][args.n] == 1`,
		"args.v != '' // canary", `ip(args.v).isLoopback()`,
	} {
		p := compile(t, "default: allow\nrules:\n  - id: r\n    verdict: deny\n    when: |\n      "+when)
		a := call(t, "x", `{"v":"canary","n":424242}`)
		a.Facts = map[string]any{"m": map[string]any{}}
		d := p.Eval(a)
		assert.Equal(t, verdict.Deny, d.Verdict, when)
		assert.NotRegexp(t, "canary|424242", d.Reason, when)
	}
}

func TestTablesReadAsEmpty(t *testing.T) {
	p := compile(t, `default: allow
remember: [{name: flagged, key: result.id}]
rules: [{id: r, when: args.id in session.seen.flagged, verdict: deny}]`)
	assert.Equal(t, verdict.Allow, p.Eval(call(t, "x", `{"id":"a"}`)).Verdict)
}

func TestRememberedNumbersAreFound(t *testing.T) {
	p := compile(t, `default: allow
remember: [{name: flagged, key: result.id}]
rules: [{id: r, when: args.id in session.seen.flagged, verdict: deny}]`)
	kept := p.Tool("x").Remember(call(t, "x", `{}`), map[string]any{"id": 1234567.0})
	require.Len(t, kept, 1)
	for args, want := range map[string]verdict.Verdict{
		`{"id":1234567}`: verdict.Deny, `{"id":1234567.0}`: verdict.Deny, `{"id":"1234567"}`: verdict.Deny, `{"id":8}`: verdict.Allow,
	} {
		a := call(t, "x", args)
		a.Session.Seen = map[string]any{"flagged": map[string]any{kept[0].Key: kept[0].Value}}
		assert.Equal(t, want, p.Eval(a).Verdict, args)
		a.Session.Seen = p.Tool("x").SeenBy(a)
		assert.Equal(t, want, p.Eval(a).Verdict, args)
	}
}

func TestRulesFor(t *testing.T) {
	p := compile(t, `rules: [
  {id: all, verdict: allow}, {id: clerks, when: agent.role == "clerk" && tool == "x", verdict: deny},
  {id: juniors, when: agent.level < 2 || agent.id == "b", verdict: escalate}]`)
	idsFor := func(agent verdict.Agent) (ids []string) {
		for _, r := range p.RulesFor(agent) {
			ids = append(ids, r.ID)
		}
		return ids
	}
	assert.Equal(t, []string{"all", "clerks", "juniors"}, idsFor(verdict.Agent{Role: "clerk"}))
	assert.Equal(t, []string{"all"}, idsFor(verdict.Agent{Level: 2}))
	assert.Equal(t, []string{"all", "juniors"}, idsFor(verdict.Agent{ID: "b", Level: 2}))
}

func TestEvalDoesNotAllocate(t *testing.T) {
	racetest.SkipAllocations(t)
	p := desk(t)
	seen := verdict.Session{Seen: map[string]any{"owner": map[string]any{"A1": "c1"}}}
	for want, a := range map[string]*verdict.Action{
		"default":         {Tool: "refund", Args: map[string]any{"order_id": "A1", "amount": 5}},
		"large-refund":    {Tool: "refund", Args: map[string]any{"order_id": "A1", "amount": 200.5}},
		"refund-ceiling":  {Tool: "refund", Args: map[string]any{"order_id": "A1", "amount": 900}},
		"own-orders-only": {Tool: "refund", Args: map[string]any{"order_id": "never looked up", "amount": 5}},
		"short-searches":  {Tool: "search", Agent: verdict.Agent{Role: "researcher"}},
	} {
		a.Session, a.Facts = seen, map[string]any{"customer": "c1"}
		assert.Equal(t, want, p.Eval(a).Rule)
		assert.Zero(t, testing.AllocsPerRun(100, func() { p.Eval(a) }), want)
	}
}
