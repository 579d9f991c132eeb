package analysis_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/policy/analysis"
	"github.com/stilegate/stilegate/verdict"
)

func compare(t testing.TB, root, before, after string) *analysis.Diff {
	d, err := analysis.Compare(compile(t, before), compile(t, after), root)
	require.NoError(t, err)
	return d
}

var comparison = regexp.MustCompile(`[<>]=?|&&|\|\||\b[124]\b`)

// mutate returns a policy that differs in one place.
func (g generator) mutate(p object) object {
	p = maps.Clone(p)
	rules := slices.Clone(p["rules"].([]object))
	roles, _ := p["roles"].(object)
	switch kind := g.IntN(10); {
	case kind < 6 && len(rules) > 0:
		i := g.IntN(len(rules))
		r := maps.Clone(rules[i])
		when := r["when"].(string)
		r["when"] = pick(g, when+" && "+g.test(), when+" || "+g.test(), comparison.ReplaceAllStringFunc(when, func(s string) string {
			return pick(g, s, map[string]string{"<": "<=", "<=": "<", ">": ">=", ">=": ">", "&&": "||", "||": "&&", "1": "2", "2": "1", "4": "2"}[s])
		}))
		if rules[i] = r; kind == 0 {
			rules = slices.Delete(rules, i, i+1)
		} else if kind == 1 {
			rules[i] = g.rule(r["id"].(string))
			rules[i]["when"] = when
		}
	case kind == 6:
		p["default"] = pick(g, "allow", "escalate", "deny")
	case kind == 7:
		p["tools"] = g.catalogue()
	case kind == 8 && roles != nil:
		roles = maps.Clone(roles)
		name, key := pick(g, roleNames...), pick(g, "level", "level", "tools", "read", "write", "hosts", "delegates", "passes_on")
		role := maps.Clone(roles[name].(object))
		role[key] = g.role()[key]
		roles[name], p["roles"] = role, roles
	default:
		rules = append(rules, g.rule("more"))
	}
	p["rules"] = rules
	return p
}

func TestDiffMissesNoWidening(t *testing.T) {
	root, cleared, tightened := tempRoot(t), 0, 0
	for seed := range 250 {
		g := seeded(seed)
		p := g.policy()
		before, after := asJSON(t, p), asJSON(t, g.mutate(p))
		if seed%2 == 0 {
			before, after = after, before
		}
		if before == after || compare(t, root, before, after).Widens {
			continue
		}
		var lines []string
		for id := range 40 {
			chain, _ := g.chain(t, id, g.call())
			lines = append(lines, chain...)
		}
		cleared++
		was := judge(t, compile(t, before), root, lines)
		for i, is := range judge(t, compile(t, after), root, lines) {
			require.False(t, was[i].Verdict.Stricter(is.Verdict), "%s\n%s\n%s", before, after, lines[i])
			if terms := was[i].Conditions; terms != nil && !is.Verdict.Stricter(verdict.Escalate) && was[i].Verdict != verdict.Deny {
				require.True(t, is.Conditions != nil && is.Conditions.Timeout <= terms.Timeout, "%s\n%s\n%s", before, after, lines[i])
			}
			if is.Verdict != was[i].Verdict {
				tightened++
			}
		}
	}
	t.Logf("%d pairs were cleared, and tightened %d calls", cleared, tightened)
	assert.Greater(t, cleared, 80)
}

// Rules alone are cheap to evaluate, so this tries many more of them.
func TestDiffMissesNoLooserRule(t *testing.T) {
	cleared := 0
	for seed := range 2500 {
		g := seeded(seed)
		p := object{"name": "p", "default": pick(g, "allow", "escalate", "deny"), "rules": []object{g.rule("a"), g.rule("b")}}
		if seed%10 == 0 { // enough to be indexed by tool
			for i := range 20 {
				r := g.rule(fmt.Sprint("r", i))
				r["when"] = fmt.Sprintf("tool == %q && %s", pick(g, toolNames...), g.test())
				p["rules"] = append(p["rules"].([]object), r)
			}
		}
		q := g.mutate(p)
		delete(q, "tools")
		before, after := compile(t, asJSON(t, p)), compile(t, asJSON(t, q))
		d, err := analysis.Compare(before, after, "")
		require.NoError(t, err)
		if d.Widens {
			continue
		}
		cleared++
		for range 100 {
			c := g.call()
			a := &verdict.Action{Tool: c.tool, Args: c.args, Agent: verdict.Agent{Role: pick(g, roleNames...), Level: g.IntN(4)}}
			if before.Eval(a).Verdict.Stricter(after.Eval(a).Verdict) {
				t.Fatalf("%s\n%s\n%+v", before.Source(), after.Source(), a)
			}
		}
	}
	assert.Greater(t, cleared, 1000)
}

const base = `
name: desk
default: allow
roles:
  lead: {level: 2, tools: [look, refund, mail, "get_*"], hosts: ["*.example.com", "*.internal"], read: [data/**, keys/**], write: [out/**], commands: [git],
    delegates: [aide], depth: 2, passes_on: {tools: [search]}, credentials: [{host: api.example.com, env: KEY}, {host: b.example.com, file: keys/b}]}
  aide: {tools: [search, pay]}
tools:
  refund: {args: {order: string, amount: number, note: "string?"}, failed: 'result == "no"'}
  pay: {irreversible: true}
  get_note: {reads: '"mem:" + args.name'}
remember: [{name: owner, when: tool == "look", key: result.id, value: result.customer}]
rules:
  - {id: ceiling, when: tool == "refund" && args.amount > 500, verdict: deny, reason: Too much.}
  - {id: own, when: 'tool == "refund" && session.seen.owner[args.order] != facts.customer', verdict: deny}
  - {id: large, when: tool == "refund" && args.amount > 100, verdict: escalate, approvers: {group: finance, count: 2}}
  - {id: short, when: tool == "search", verdict: conditional, conditions: {timeout: 30s, notify: [ops], set: {limit: "20"}}}
  - {id: away, when: 'tool == "mail" && !args.to.all(a, a.endsWith("@example.com"))', verdict: freeze, freezes: agent}
  - {id: senior, when: tool == "get_all" && agent.level >= 2, verdict: deny}
  - {id: careful, when: 'tool == "get_web" && "pii" in session.labels', verdict: deny}
sources: [{label: pii, when: tool == "look"}]
inside: {hosts: [api.example.com], tools: [look]}
guards: {leak: {except: tool == "mail" && args.to == facts.email}, loop: {repeats: 5}}
budgets:
  - {id: refunds, when: tool == "refund", amount: args.amount, cap: 2000, per: agent, window: 24h}
  - {id: model, unit: usd, cap: 5, per: task}
prices: {"big-*": {input: 3, output: 15}}
people: [{name: ann, key: ssh-ed25519 AAAA ann@home, groups: [finance], level: 2, line: 1}]
`

func TestDiffOfEachKey(t *testing.T) {
	const same, wider, narrower, either = "same", "wider", "narrower", "either"
	root := tempRoot(t)
	for _, c := range [][3]string{
		{"name: desk", "name: other # a comment\nversion: 2", same},
		{"Too much.", "Ask finance., severity: high", same},
		{"id: ceiling", "id: limit", same},
		{`tool == "refund" && args.amount > 500`, `'(500.0 < args["amount"])   &&  "refund" == tool'`, same},
		{`args.amount > 500`, `!(args.amount <= 500)`, same},
		{`a, a.endsWith`, `who, who.endsWith`, same},
		{"[look, refund, mail,", "[mail, refund, look,", same},
		{"[data/**,", "[./data/**,", same},
		{"name: ann, key: ssh-ed25519 AAAA ann@home", "name: anne, key: ssh-ed25519 AAAA", same},
		{"24h", "1d", same},

		{"default: allow", "default: escalate", narrower},
		{"> 500", "> 400", narrower},
		{"> 500", ">= 500", narrower},
		{"> 100, verdict: escalate, approvers: {group: finance, count: 2}", "> 100, verdict: deny", narrower},
		{`"@example.com"`, `".a@example.com"`, narrower},
		{"freezes: agent", "freezes: fleet", narrower},
		{"count: 2", "count: 3", narrower},
		{"count: 2", "count: 2, level: 1", narrower},
		{"30s", "10s", narrower},
		{"[ops]", "[ops, audit]", narrower},
		{`"get_*"`, `"get_all", get_web, get_note`, narrower},
		{"[git]", "[git status]", narrower},
		{"[git]", "[git], sandbox: gvisor", narrower},
		{"depth: 2", "depth: 1", narrower},
		{"{tools: [search]}", "{}", narrower},
		{`"*.example.com"`, `api.example.com`, narrower},
		{"{host: api.example.com, env: KEY}, ", "", narrower},
		{`note: "string?"`, `note: string`, narrower},
		{"amount: number", "amount: integer", narrower},
		{`result == "no"`, `result == "no" && args.amount < 5`, narrower},
		{`{label: pii, when: tool == "look"}`, `{label: pii, when: tool == "look"}, {label: hr, when: tool == "get_x"}`, narrower},
		{`{label: pii, when: tool == "look"}`, `{label: pii, when: 'tool in ["look", "get_x"]'}`, narrower},
		{", tools: [look]}", "}", narrower},
		{"== facts.email", "== facts.email && facts.ok", narrower},
		{"repeats: 5", "repeats: 3", narrower},
		{"cap: 2000", "cap: 1999.99", narrower},
		{"24h", "48h", narrower},
		{"output: 15", "output: 16", narrower},
		{"groups: [finance], ", "", narrower},
		{"level: 2, line", "level: 1, line", narrower},

		{"  aide:", "  root: {tools: [pay]}\n  aide:", wider},
		{"pay: {irreversible: true}", "pay: {}", wider},
		{"irreversible: true", "irreversible: args.n > 1", wider},
		{`{reads: '"mem:" + args.name'}`, "{}", wider},
		{"[search, pay]", "[search, pay], hosts: [x.org]", wider},
		{`{"big-*"`, `{small: {input: 1, output: 1}, "big-*"`, wider},
		{`{"big-*"`, `{"big-2*": {input: 1, output: 15}, "big-*"`, wider},
		{"name: desk", "name: desk\nquorum: 1", wider},

		{"result.customer", "facts.customer", either},
		{`limit: "20"`, `limit: "200"`, either},
		{"{group: finance, count: 2}", "{user: true}", either},
		{"per: agent", "per: session", either},
		{"id: refunds", "id: fresh", either},
		{"amount: args.amount", "amount: args.amount / 2.0", either},
		{"env: KEY", "env: ADMIN_KEY", either},
		{", {host: b.example.com, file: keys/b}", "", either},
		{"AAAA", "BBBB", either},
		{"level: 2, tools", "level: 1, tools", either},
		{`"*.internal"`, "db.internal", either},
		{"  pay:", "  mail: {as: exec}\n  pay:", either},
		{"people: [{name: ann, key: ssh-ed25519 AAAA ann@home, groups: [finance], level: 2, line: 1}]", "", either},
	} {
		t.Run(c[1], func(t *testing.T) {
			require.Contains(t, base, c[0])
			changed := strings.Replace(base, c[0], c[1], 1)
			there, back := compare(t, root, base, changed), compare(t, root, changed, base)
			assert.Equal(t, c[2] == wider || c[2] == either, there.Widens, "%+v", there.Changes)
			assert.Equal(t, c[2] == narrower || c[2] == either, back.Widens, "back: %+v", back.Changes)
			assert.Equal(t, c[2] == same, len(there.Changes) == 0, "%+v", there.Changes)
		})
	}
}

func TestDiffOfRulesTogether(t *testing.T) {
	const look = `{id: look, when: tool == "look", verdict: allow}`
	const python = `{id: python, when: tool == "exec" && args.program == "python", verdict: allow}`
	for _, c := range []struct {
		before, after string
		widens        bool
	}{
		{`{id: a, when: 'tool in ["x", "y"]', verdict: deny}`, `{id: b, when: tool == "y", verdict: deny}, {id: c, when: tool == "x", verdict: deny}`, false},
		{look + `, {id: a, when: tool == "pay", verdict: escalate}`, look, false},
		{look, `{id: look, when: tool == "look" && args.n < 5, verdict: allow}`, false},
		{look, `{id: look, when: tool == "look", verdict: conditional, conditions: {set: {n: "5"}}}`, false},
		{`{id: a, when: args.n < 5, verdict: allow}`, `{id: a, when: args.n < 5, verdict: conditional, conditions: {set: {n: "9"}}}`, true},
		{look + `, {id: a, when: args.n > 5, verdict: deny}`, look + `, {id: a, when: has(args.n) && args.n > 5, verdict: deny}`, true},
		{look + `, {id: a, when: size(args.l) > 3, verdict: deny}`, look + `, {id: a, when: args.l.size() >= 4, verdict: deny}`, false},
		{look, look + `, {id: a, when: tool == "pay", verdict: escalate}`, true},
		// Beside an allowed command, neither a bare exec nor a link's target meets the default.
		{python + `, {id: a, when: tool == "exec" && args.program == "exec", verdict: deny}`, python, true},
		{python + `, {id: a, when: tool == "exec" && args.program == "python2", verdict: deny}`, python, true},
	} {
		d := compare(t, "", "{name: p, rules: ["+c.before+"]}", "{name: p, rules: ["+c.after+"]}")
		assert.Equal(t, c.widens, d.Widens, "%s: %+v", c.after, d.Changes)
	}
}

func TestDiffOfFirstRoles(t *testing.T) {
	for role, want := range map[string]string{
		`commands: [git], env: [TOKEN]`:         "gains env for its commands: TOKEN",
		`commands: [git], read: [/srv/**]`:      "gains read for its commands: /srv/**",
		`commands: [git], write: [/srv/out]`:    "gains write for its commands: /srv/out",
		`commands: [git], hosts: ["*.x.org"]`:   "gains hosts for its commands: *.x.org",
		`read: [/srv/**], hosts: ["*.x.org"]`:   "",
		`commands: [git], env: [LANG=C]`:        "",
		`commands: [git], write: [o/**, "m:*"]`: "",
	} {
		d := compare(t, tempRoot(t), "{name: p, default: allow}", "{name: p, default: allow, roles: {a: {"+role+"}}}")
		if assert.Equal(t, want != "", d.Widens, "%s: %+v", role, d.Changes) && d.Widens {
			assert.Equal(t, want, d.Changes[0].Detail)
		}
	}
}

func TestDiffOfAVariableThatWasACredential(t *testing.T) {
	for env, widens := range map[string]bool{"API_KEY": true, `"API_*"`: true, `"API_KEY=sk-*"`: true, "API_KEY=none": false, "LANG": false} {
		role := "{name: p, default: allow, roles: {a: {commands: [git], env: [" + env + "], hosts: [x.org]"
		d := compare(t, "", role+", credentials: [{host: x.org, env: API_KEY}]}}}", role+"}}}")
		assert.Equal(t, widens, d.Widens, "%s: %+v", env, d.Changes)
	}
}

func TestDiffGivesAnExample(t *testing.T) {
	d := compare(t, "", base, strings.Replace(base, "> 500", "> 900", 1))
	require.Len(t, d.Changes, 1)
	assert.Equal(t, "ceiling", d.Changes[0].Name)
	assert.Contains(t, d.Changes[0].Example, `tool is "refund", args.amount is 501`)
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	d := compare(t, "", `{name: p, roles: {a: {}}}`, "{name: '<b>', roles: {a: {tools: ['x`|@all ![i](u)', 'y\\|z']}}}")
	assert.Contains(t, d.Markdown(), "### Policy ` <b> `\n")
	assert.Contains(t, d.Markdown(), "| widens | roles | ` a ` | `` gains tools: x`\\|@all ![i](u), y\\\\u007cz `` |  |\n")
}

func manyRules(n, limit int) string {
	var src strings.Builder
	src.WriteString("name: p\ndefault: allow\nroles: {a: {tools: ['*']}}\nrules:\n")
	for i := range n {
		fmt.Fprintf(&src, "  - {id: r%d, when: tool == \"t%d\" && args.n%d > %d, verdict: deny}\n", i, i/10, i%10, limit)
	}
	return src.String()
}

func BenchmarkCompare(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		before, after := compile(b, manyRules(n, 500)), compile(b, manyRules(n, 400))
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				d, err := analysis.Compare(before, after, "")
				require.NoError(b, err)
				require.False(b, d.Widens)
			}
		})
		b.Run(fmt.Sprint("radius/", n), func(b *testing.B) {
			for b.Loop() {
				_, err := analysis.RadiusOf(before, "")
				require.NoError(b, err)
			}
		})
	}
}
