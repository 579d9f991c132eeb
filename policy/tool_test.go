package policy_test

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/internal/racetest"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

func TestCheckHoldsToTheCatalogue(t *testing.T) {
	p := compile(t, `tools:
  all: {args: {s: "string?", n: "number?", i: "integer?", b: "boolean?", l: "list?", o: "object?", a: "any?"}}
  one: {args: {id: string}}
  none: {args: {}}
  loose: {irreversible: true}`)
	for _, c := range []struct{ tool, args, want string }{
		{"all", `{"s":"","n":1,"i":2.0,"b":false,"l":[],"o":{},"a":[1]}`, ""},
		{"all", `{"s":null,"n":1.5}`, ""},
		{"all", `{"i":2.5}`, "i has the wrong type"},
		{"all", `{"n":"canary"}`, "n has the wrong type"},
		{"all", `{"s":1}`, "s has the wrong type"},
		{"all", `{"l":{}}`, "l has the wrong type"},
		{"all", `{"canary":null}`, "not listed"},
		{"one", `{}`, "id is missing"},
		{"one", `{"id":null}`, "id has the wrong type"},
		{"none", `{"canary":1}`, "takes none"},
		{"loose", `{"x":1}`, ""},
		{"unknown", `{"x":1}`, ""},
	} {
		err := p.Tool(c.tool).Check(&verdict.Action{Args: object(t, c.args)})
		if c.want == "" {
			assert.NoError(t, err, c.args)
		} else if assert.ErrorContains(t, err, c.want, c.args) {
			assert.NotContains(t, err.Error(), "canary")
		}
	}
	assert.Error(t, p.Tool("all").Check(&verdict.Action{Args: map[string]any{"n": math.NaN()}}))
	assert.NoError(t, p.Tool("all").Check(&verdict.Action{Args: map[string]any{"n": uint8(1), "i": float32(2)}}))
}

func TestCheckRefusesAnotherLetterCase(t *testing.T) {
	for _, c := range []struct{ when, bad, good string }{
		{`args.amount > 1`, `{"amount":1,"Amount":9}`, `{"amount":1,"Other":1}`},
		{`has(args.force)`, `{"FORCE":1}`, `{"force":1}`},
		{`"force" in args`, `{"Force":1}`, `{}`},
		{`args.?to.?host.orValue("") == "a"`, `{"to":{"Host":1}}`, `{"to":{"host":1},"Host":1}`},
		{`args["to"]["host"] == "a"`, `{"to":{"Host":1}}`, `{"cc":{"Host":1}}`},
		{`args.items.exists(i, i.price > 1)`, `{"items":[{},{"Price":1}]}`, `{"items":[{"price":1}],"Price":1}`},
		{`args.items.filter(i, i.a).map(i, i.b).all(j, j.c)`, `{"items":[{"b":{"C":1}}]}`, `{"items":[{"C":1}]}`},
		{`args.items[0].price > 1`, `{"items":[{"Price":1}]}`, `{"items":[{"tax":{"Price":1}}]}`},
		{`args.m.all(k, args.m[k].open)`, `{"m":{"x":{"Open":1}}}`, `{"m":{"X":{"open":1}}}`},
		{`(args.a + args.b).exists(x, x.id == 1)`, `{"b":[{"ID":1}]}`, `{"c":[{"ID":1}]}`},
		{`["cc", "bcc"].exists(k, k in args)`, `{"BCC":1}`, `{"TO":1}`},
		{`(tool == "x" && args.a) || (tool == "y" && args.b)`, `{"A":1}`, `{"B":1}`},
		{`tool == "x" ? args.a : args.b`, `{"A":1}`, `{"B":1}`},
		{`tool.startsWith("x") && args.a || tool.startsWith("y") && args.b`, `{"A":1}`, `{"B":1}`},
		{`args.l.exists(tool, tool == "y" && args.a)`, `{"A":1}`, `{"B":1}`},
	} {
		tool := compile(t, "rules:\n  - id: r\n    verdict: deny\n    when: |\n      "+c.when).Tool("x")
		assert.ErrorContains(t, tool.Check(&verdict.Action{Args: object(t, c.bad)}), "letter case", c.when)
		assert.NoError(t, tool.Check(&verdict.Action{Args: object(t, c.good)}), c.when)
	}
}

func TestLetterCaseCoversEveryPartOfThePolicy(t *testing.T) {
	p := compile(t, `
tools: {x: {irreversible: args.a, as: exec, from: {command: b}}}
rules: [{id: r, when: tool == "x", verdict: conditional, conditions: {set: {c: 1}}}]
budgets: [{id: b, when: tool == "x", key: args.d, amount: args.e, cap: 1, per: task}]
sources: [{label: l, when: tool == "x" && args.f}]
remember: [{name: m, when: tool == "x", key: args.g}]
guards: {leak: {except: tool == "x" && args.h}}`)
	for _, key := range []string{"A", "B", "C", "D", "E", "F", "G", "H", "Dir"} {
		assert.Error(t, p.Tool("x").Check(&verdict.Action{Args: map[string]any{key: 1}}), key)
		assert.NoError(t, p.Tool("y").Check(&verdict.Action{Args: map[string]any{key: 1}}), key)
	}
}

func TestLetterCaseIsThatOfEncodingJSON(t *testing.T) {
	tool := compile(t, `rules: [{id: r, when: 'args["skié"] > 0', verdict: deny}]`).Tool("x")
	for _, key := range []string{"SKIÉ", "ſkié", "s\u212aié", "skıé", "skİé", "skie", "s_kié"} {
		var decoded struct {
			V int `json:"skié"`
		}
		require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `{"%s":1}`, key), &decoded))
		assert.Equal(t, decoded.V == 1, tool.Check(&verdict.Action{Args: map[string]any{key: 1}}) != nil, key)
	}
}

func TestCatalogue(t *testing.T) {
	p := desk(t)
	assert.True(t, p.Tool("refund").Irreversible(call(t, "refund", `{}`)))
	assert.False(t, p.Tool("search").Irreversible(call(t, "search", `{}`)))
	for args, want := range map[string]bool{`{"method":"GET"}`: false, `{"method":"DELETE"}`: true, `{}`: true} {
		assert.Equal(t, want, p.Tool("http").Irreversible(call(t, "http", args)), args)
	}

	refund, a := p.Tool("refund"), call(t, "refund", `{}`)
	assert.True(t, refund.ReadsResult())
	assert.False(t, p.Tool("read_customer").ReadsResult())
	assert.True(t, refund.Failed(a, "Error: no such order"))
	assert.False(t, refund.Failed(a, "done"))
	assert.False(t, refund.Failed(a, map[string]any{"Error": true}))

	as, from := p.Tool("bash").As()
	assert.Equal(t, verdict.Exec, as)
	assert.Equal(t, map[string]string{"command": "cmd"}, from)

	reads, writes, err := p.Tool("memory_write").Touches(call(t, "memory_write", `{"namespace":"notes/a"}`))
	require.NoError(t, err)
	assert.Empty(t, reads)
	assert.Equal(t, []string{"mem:notes/a"}, writes)
	_, _, err = p.Tool("memory_write").Touches(call(t, "memory_write", `{}`))
	assert.Error(t, err)
}

func TestUnnamedToolsSharePlans(t *testing.T) {
	p := desk(t)
	assert.Same(t, p.Tool("never heard of"), p.Tool("nor of this"))
	assert.False(t, p.Tool("never heard of").Inside())
	assert.True(t, p.Tool("local_notes").Inside())
	assert.True(t, p.Tool("refund").Inside())
	assert.False(t, p.Tool("send_email").Inside())
}

func TestCharges(t *testing.T) {
	p := compile(t, `budgets:
  - {id: tokens, unit: Tokens, cap: 9, per: task}
  - {id: pay, when: tool == "pay" && args.live, amount: args.sum, cap: 9, per: agent}
  - {id: once, when: tool == "close", key: args.id, cap: 1, per: fleet}`)
	charges := func(tool, args string) string {
		list, err := p.Tool(tool).Charges(call(t, tool, args), nil)
		if err != nil {
			var e *policy.ChargeError
			require.ErrorAs(t, err, &e)
			return e.Part + " of " + e.Budget
		}
		text := ""
		for _, c := range list {
			text += fmt.Sprintf("%s[%s]=%s,%t ", c.Budget.ID, c.Key, c.Amount, c.Metered)
		}
		return text
	}
	const tokens = "tokens[]=0,true "
	assert.Equal(t, tokens, charges("other", `{}`))
	assert.Equal(t, tokens, charges("pay", `{"live":false}`))
	assert.Equal(t, tokens+"pay[]=0.1,false ", charges("pay", `{"live":true,"sum":0.1}`))
	assert.Equal(t, "condition of pay", charges("pay", `{"sum":1}`))
	for _, sum := range []string{`"sum":-1`, `"sum":"1"`, `"sum":null`, `"other":1`} {
		assert.Equal(t, "amount of pay", charges("pay", `{"live":true,`+sum+`}`), sum)
	}
	for id, key := range map[string]string{`7`: "7", `7.0`: "7", `"7"`: "7", `-0.0`: "0", `1e7`: "10000000", `["a",7.0]`: `["a",7]`} {
		assert.Equal(t, tokens+"once["+key+"]=1,false ", charges("close", `{"id":`+id+`}`), id)
	}
	assert.Equal(t, "key of once", charges("close", `{"id":null}`))
}

func TestMetered(t *testing.T) {
	p := compile(t, `budgets:
  - {id: all, unit: usd, cap: 9, per: task}
  - {id: broken, when: facts.trial, unit: usd, cap: 9, per: task}
  - {id: others, when: agent.role == "other", unit: usd, cap: 9, per: task}
  - {id: keyed, key: tool, unit: usd, cap: 9, per: task}
  - {id: priced, amount: 1, unit: usd, cap: 9, per: task}
  - {id: tokens, unit: tokens, cap: 9, per: task}`)
	want := []verdict.Charge{{Budget: p.Budgets()[0], Metered: true}, {Budget: p.Budgets()[1], Metered: true}}
	assert.Equal(t, want, p.Metered("USD", &verdict.Action{}))
}

func TestSources(t *testing.T) {
	p := compile(t, `sources:
  - {label: pii, when: tool == "find" && args.table == "people"}
  - {label: secret, when: tool == "find" && args.table != "public" && result.secret}
  - {label: keys, when: 'tool == "file.read" && args.path.startsWith("/srv/keys/")'}
  - {label: config, when: 'tool == "file.read" && args.path == "/etc/app.conf"'}
  - {label: Untrusted, when: 'tool == "file.read" && agent.role == "web" && args.path.endsWith(".html")'}`)
	find := p.Tool("find")
	assert.Equal(t, []string{"pii", "secret"}, find.Labels(call(t, "find", `{"table":"people"}`), "text fails the test"))
	assert.Empty(t, find.Labels(call(t, "find", `{"table":"stock"}`), map[string]any{"secret": false}))
	assert.Equal(t, []string{"secret"}, find.MayLabel(call(t, "find", `{"table":"stock"}`)))
	assert.Empty(t, find.MayLabel(call(t, "find", `{"table":"public"}`)))

	for dir, want := range map[string][]string{
		"/": {"keys", "config"}, "/srv": {"keys"}, "/srv/keys": {"keys"}, "/srv/keys/a": {"keys"},
		"/srv/key": nil, "/srv/keys2": nil, "/etc": {"config"}, "/etc/app.conf": {"config"}, "/tmp": nil,
	} {
		assert.Equal(t, want, p.Tool(verdict.FileRead).MayLabelUnder(verdict.Agent{}, dir), dir)
	}
	assert.Equal(t, []string{"untrusted"}, p.Tool(verdict.FileRead).MayLabelUnder(verdict.Agent{Role: "web"}, "/tmp"))
}

func TestRemember(t *testing.T) {
	tool, a := desk(t).Tool("get_order"), call(t, "get_order", `{}`)
	assert.Equal(t, []policy.Memory{{Name: "owner", Key: "A1", Value: "c1"}}, tool.Remember(a, map[string]any{"id": "A1", "customer": "c1"}))
	assert.Equal(t, []policy.Memory{{Name: "owner", Key: "A1", Forget: true}}, tool.Remember(a, map[string]any{"id": "A1"}))
	assert.Empty(t, tool.Remember(a, "Error: not found"))
}

func TestWhatACallReads(t *testing.T) {
	seen := `{"t":{"a":1,"b":2},"u":{"c":3}}`
	for _, c := range []struct {
		when, seen  string
		calls, fact bool
	}{
		{`args.k == "a"`, `null`, false, false},
		{`session.seen.t[args.k] == facts.f`, `{"t":{"a":1}}`, false, true},
		{`args.k in session.seen.t && has(session.seen.u.c)`, `{"t":{"a":1},"u":{"c":3}}`, false, false},
		{`session.seen["t"][?(args.k + "z")].hasValue() && facts.other`, `{"t":{}}`, false, false},
		{`session.seen.t[args.missing] == facts[args.k]`, `{"t":{}}`, false, true},
		{`args.l.all(k, k in session.seen.t)`, `{"t":{"a":1,"b":2}}`, false, false},
		{`size(session.seen.u) > size(facts)`, `{"u":{"c":3}}`, false, true},
		{`session.seen[args.k].c == 1`, seen, false, false},
		{`size(session.seen) > session.calls["x"]`, seen, true, false},
		{`tool == "y" && size(session.seen) > session.calls["x"] + facts.f`, `null`, false, false},
	} {
		tool := compile(t, "remember: [{name: t, key: result}, {name: u, key: result}]\nrules:\n  - id: r\n    verdict: deny\n    when: |\n      "+c.when).Tool("x")
		a := call(t, "x", `{"k":"a"}`)
		a.Session.Seen = object(t, seen)
		assert.Equal(t, object(t, c.seen), tool.SeenBy(a), c.when)
		assert.Equal(t, c.calls, tool.ReadsCalls(), c.when)
		assert.Equal(t, c.fact, tool.ReadsFact("f"), c.when)
	}
}

func TestReadsArgs(t *testing.T) {
	p := compile(t, `rules: [{id: a, when: tool == "a" && size(args) > 1, verdict: deny}, {id: b, when: tool == "b", verdict: deny}]`)
	assert.True(t, p.Tool("a").ReadsArgs())
	assert.False(t, p.Tool("b").ReadsArgs())
	assert.False(t, p.Tool("c").ReadsArgs())
}

func TestToolDoesNotAllocate(t *testing.T) {
	racetest.SkipAllocations(t)
	p := desk(t)
	buf := make([]verdict.Charge, 0, 4)
	for _, name := range []string{"refund", "read_customer", "unheard_of"} {
		a := &verdict.Action{Tool: name, Args: map[string]any{"order_id": "A1", "amount": 1234.5, "note": "n"}}
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			tool := p.Tool(name)
			_, err := tool.Charges(a, buf)
			if err != nil || tool.Check(&verdict.Action{Args: a.Args}) != nil || p.Excepts(verdict.GuardLeak, a) {
				t.Fail()
			}
			tool.Irreversible(a)
			tool.MayLabel(a)
			tool.Labels(a, nil)
			tool.Remember(a, nil)
		}), name)
	}
}
