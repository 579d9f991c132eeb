package policy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stilegate/stilegate/verdict"
)

func TestNaNGetsPastNoLimit(t *testing.T) {
	for _, c := range []struct{ when, bad, good string }{
		{`double(args.n) > 500`, `{"n":"NaN"}`, `{"n":"12"}`},
		{`double(args.n) > 500`, `{"n":"nan"}`, `{"n":12,"note":"NaN"}`},
		{`500 <= double(args.n.replace("$", "").trim())`, `{"n":" $Na$N"}`, `{"n":"$1"}`},
		{`double(args.n) * double(args.k) > 500`, `{"n":"Inf","k":0}`, `{"n":"1","k":0}`},
		{`args.l.map(i, double(i.n)).exists(n, n > 500)`, `{"l":[{"n":1},{"n":"NaN"}]}`, `{"l":[{"n":1}]}`},
		{`args.?n.optMap(n, double(n)).orValue(0.0) > args.k`, `{"n":"NaN","k":1}`, `{"k":1}`},
		{`math.greatest(1.0, double(args.n)) > 500`, `{"n":"NaN"}`, `{"n":1}`},
		{`math.least(double(args.n), 900.0) > 500`, `{"n":"NaN"}`, `{"n":1}`},
		{`args.l.map(n, double(n)).sort().last().value() > 500`, `{"l":["NaN", 1]}`, `{"l":[2, 1]}`},
		{`args.urgent && double(args.n) > 500`, `{"n":"NaN","urgent":true}`, `{"n":"NaN","urgent":false}`},
		{`double(args.n) / double(args.k) > 0.5`, `{"n":"Inf","k":"Inf"}`, `{"n":0,"k":"0"}`},
	} {
		p := compile(t, "default: allow\n"+when(`|`+"\n      tool == 'x' && "+c.when))
		bad, good := call(t, "x", c.bad), call(t, "x", c.good)
		err := p.Tool("x").Check(bad)
		assert.True(t, err != nil || p.Eval(bad).Verdict == verdict.Deny, c.when)
		assert.NoError(t, p.Tool("x").Check(good), c.when)
		assert.Equal(t, verdict.Allow, p.Eval(good).Verdict, c.when)
		assert.NoError(t, p.Tool("y").Check(call(t, "y", c.bad)), c.when)
	}
}

func TestNaNFailsEveryOtherCondition(t *testing.T) {
	p := compile(t, `default: allow
tools: {x: {irreversible: double(args.n) > 500}}
rules: [{id: r, when: tool == "x" && double(args.n) > 900, verdict: deny}]
sources: [{label: l, when: double(result) > 5}]
guards: {leak: {except: '!(double(args.n) > 5)'}}
budgets: [{id: b, when: tool == "x" && double(args.n) > 5, cap: 1, per: task}]`)
	a, tool := call(t, "x", `{"n":"NaN"}`), p.Tool("x")
	assert.Equal(t, verdict.Allow, p.Eval(a).Verdict, "as cel-go has it")
	assert.EqualError(t, tool.Check(a), "double(args.n) > 900 compares NaN, which is neither above nor below any number")
	assert.True(t, tool.Irreversible(a))
	assert.Equal(t, []string{"l"}, tool.Labels(a, "NaN"))
	assert.False(t, p.Excepts(verdict.GuardLeak, a))
	_, err := tool.Charges(a, nil)
	assert.ErrorContains(t, err, "compares NaN")

	ratio := compile(t, `tools: {x: {irreversible: double(args.bad) / double(args.all) > 0.5}}`)
	assert.False(t, ratio.Tool("x").Irreversible(call(t, "x", `{"bad":0,"all":0}`)))
}

func TestCheckRefusesAConstantInAnotherType(t *testing.T) {
	for _, c := range []struct{ when, bad, good string }{
		{`args.force == true`, `{"force":"True"}`, `{"force":"false"}`},
		{`true == args.?o.?force.orValue(false)`, `{"o":{"force":"true"}}`, `{"force":"true"}`},
		{`args.account in [7, 8]`, `{"account":" 8.0"}`, `{"account":"9"}`},
		{`args.account == "7"`, `{"account":7}`, `{"account":"7"}`},
		{`args.id == "1234567890123456789"`, `{"id":1234567890123456789}`, `{"id":1234567890123456788}`},
		{`args.v in ["1.10", "2"]`, `{"v":2}`, `{"v":1.1}`},
		{`args.force == true && args.env == "live"`, `{"force":"true","env":"live"}`, `{"force":"true","env":"test"}`},
		{`7 in args.accounts`, `{"accounts":[1,"7"]}`, `{"accounts":[7,"1"]}`},
		{`args.items.exists(i, i.id == 7)`, `{"items":[{"id":"7"}]}`, `{"items":[{"n":"7"}]}`},
		{`args.m.exists(k, args.m[k] == 7)`, `{"m":{"canary":"7"}}`, `{"n":{"a":"7"}}`},
		{`args.a == 7 || args.b in [7, "7"]`, `{"a":"7","b":1}`, `{"a":1,"b":"7"}`},
		{`tool == "x" && args.a == 7 || tool == "y" && args.b == 7`, `{"a":"7"}`, `{"b":"7"}`},
	} {
		tool := compile(t, "default: allow\n"+when("|\n      "+c.when)).Tool("x")
		if err := tool.Check(call(t, "x", c.bad)); assert.ErrorContains(t, err, "quotes", c.when) {
			assert.NotContains(t, err.Error(), "canary")
		}
		assert.NoError(t, tool.Check(call(t, "x", c.good)), c.when)
	}
	allows := compile(t, `rules: [{id: r, when: args.dry == true, verdict: allow}]`)
	assert.NoError(t, allows.Tool("x").Check(call(t, "x", `{"dry":"true"}`)), "missing a rule that allows gains nothing")
}

func TestASpellingIsRefusedOnlyWhereItGetsPastSomething(t *testing.T) {
	rule := func(fallback, verdict, when string) string {
		return "default: " + fallback + "\nrules:\n- {id: r, verdict: " + verdict + ", when: '" + when + "'}\n"
	}
	const seven, nan = `{"n":"7"}`, `{"n":"NaN"}`
	for _, c := range []struct {
		policy, args string
		refused      bool
	}{
		{rule("allow", "escalate", `args.n == 7`), seven, true},
		{rule("allow", "escalate", `args.n != 7`), seven, false},
		{rule("allow", "deny", `!(args.n in [7, 8])`), seven, false},
		{rule("allow", "deny", `args.n == 7 && facts.missing`), seven, true},
		{rule("deny", "escalate", `args.n == 7`), seven, false},
		{rule("deny", "deny", `args.n == 7`) + "tools: {x: {as: exec}}", seven, true},
		{rule("allow", "deny", `args.n == 7`) + "tools: {x: {args: {n: string}}}", seven, false},
		{rule("allow", "deny", `args.n == 7`) + "tools: {x: {args: {n: any}}}", seven, true},
		{rule("allow", "deny", `args.n == 7`) + "- {id: s, verdict: deny}", seven, false},
		{rule("allow", "deny", `args.n == 7 && agent.level > 1`) + `- {id: s, verdict: deny, when: args.n.startsWith("x")}`, seven, false},
		{rule("allow", "escalate", `args.n == 7`) + "- {id: s, verdict: escalate}", seven, false},
		{rule("allow", "escalate", `args.n == 7`) + "- {id: s, verdict: escalate, approvers: {user: true}}", seven, true},
		{"default: allow\ntools: {x: {irreversible: args.n == 7}}", seven, true},
		{"default: allow\ntools: {x: {irreversible: args.n != 7}}", seven, false},
		{"default: allow\nsources: [{label: l, when: args.n == 7 || result.private}]", seven, true},
		{"default: allow\nbudgets: [{id: b, when: args.n == 7, cap: 1, per: task}]", seven, true},
		{"default: allow\nbudgets: [{id: b, when: args.n != 7, cap: 1, per: task}]", seven, false},

		{rule("allow", "escalate", `double(args.n) > 5`), nan, true},
		{rule("allow", "deny", `!(double(args.n) <= 5)`), nan, false},
		{rule("escalate", "allow", `double(args.n) <= 5`), nan, false},
		{rule("escalate", "allow", `!(double(args.n) > 5)`), nan, true},
		{rule("allow", "allow", `!(double(args.n) > 5)`), nan, false},
		{rule("deny", "allow", `!(double(args.n) > 5)`) + "- {id: s, verdict: allow}", nan, false},
		{rule("allow", "allow", `double(args.n) <= 5`) + "- {id: s, verdict: escalate, when: facts.missing}", nan, false},
	} {
		a := call(t, "x", c.args)
		err := compile(t, c.policy).Tool("x").Check(a)
		assert.Equal(t, c.refused, err != nil, "%s\n%v", c.policy, err)
		assert.Equal(t, object(t, c.args), a.Args, "the call is left as it is")
	}
}
