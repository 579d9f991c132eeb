package analysis_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/policy/analysis"
	"github.com/stilegate/stilegate/verdict"
)

func tempRoot(t testing.TB) string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	return root
}

func radii(t *testing.T, src string) map[string]*analysis.Radius {
	all, err := analysis.RadiusOf(compile(t, src), tempRoot(t))
	require.NoError(t, err)
	return all
}

func TestRadiusIsNeverTooSmall(t *testing.T) {
	root, passed, handed := tempRoot(t), 0, 0
	for seed := range 120 {
		g := seeded(seed)
		src := asJSON(t, g.policy())
		p := compile(t, src)
		all, err := analysis.RadiusOf(p, root)
		require.NoError(t, err)

		var lines, firsts []string
		var calls []sample
		for id := range 40 {
			call := g.call()
			chain, first := g.chain(t, id, call)
			if len(p.Roles()) == 0 {
				first = analysis.AnyRole
			}
			for _, line := range chain {
				lines, firsts, calls = append(lines, line), append(firsts, first), append(calls, call)
			}
		}
		for i, answer := range judge(t, p, root, lines) {
			if answer.Verdict.Stricter(verdict.Escalate) {
				continue
			}
			r, c := all[firsts[i]], calls[i]
			require.True(t, covers(t, r, root, c, p.Tool(c.tool).As), "%s\n%s\n%s", src, lines[i], asJSON(t, r))
			j := slices.IndexFunc(r.Approvals, func(a analysis.Approval) bool { return a.Tool == c.tool })
			if j >= 0 && r.Approvals[j].Always {
				require.Equal(t, verdict.Escalate, answer.Verdict, "%s\n%s", src, lines[i])
			} else if answer.Verdict == verdict.Escalate {
				require.NotEmpty(t, r.Approvals, "%s\n%s", src, lines[i])
			}
			if passed++; strings.Contains(lines[i], "parent") && len(p.Roles()) > 0 {
				handed++
			}
		}
	}
	t.Logf("%d calls passed, %d of them after a handoff between roles", passed, handed)
	assert.Greater(t, handed, 200)
}

func covers(t *testing.T, r *analysis.Radius, root string, c sample, as func() (string, map[string]string)) bool {
	scope, err := verdict.Scope{Tools: r.Tools, Hosts: r.Hosts, Read: r.Read, Write: r.Write, Commands: r.Commands}.Anchor(root, nil)
	require.NoError(t, err)
	m, err := scope.Compile()
	require.NoError(t, err)
	switch builtin, _ := as(); {
	case c.tool == verdict.HTTP:
		return m.Host(c.host, c.port)
	case builtin == verdict.HTTP:
		return m.Host(c.host, c.port) && m.Tool(c.tool)
	case c.tool == verdict.FileRead:
		return m.Read(filepath.Join(root, c.path))
	case c.tool == verdict.FileWrite:
		return m.Write(filepath.Join(root, c.path))
	case c.tool == verdict.Exec:
		program, word, _ := strings.Cut(c.commands, " ")
		return m.Command(program, []any{word})
	}
	return m.Tool(c.tool)
}

func TestRadiusOfHandoffs(t *testing.T) {
	all := radii(t, `{name: p, default: allow, roles: {
  lead: {tools: [search], read: ["data/**"], delegates: [worker], passes_on: {tools: [draft, file]}},
  worker: {tools: [search, draft, pay], read: ["**/*.csv"], delegates: [clerk], passes_on: {tools: [file]}},
  clerk: {tools: [file, pay]},
  shallow: {delegates: [worker], depth: 1, passes_on: {tools: ["*"]}}}}`)
	assert.Equal(t, []string{"draft", "file", "search"}, all["lead"].Tools)
	assert.Equal(t, []string{"data/**", "data/**/*.csv"}, all["lead"].Read)
	assert.Equal(t, map[string]verdict.Scope{"worker": {Tools: []string{"draft"}}, "clerk": {Tools: []string{"file"}}}, all["lead"].Through)
	assert.Equal(t, []string{"draft", "pay", "search"}, all["shallow"].Tools)
}

func TestRadiusUnderRules(t *testing.T) {
	r := radii(t, `
name: p
roles: {a: {tools: ["*"], hosts: [ok.example.com, no.example.com], write: [out/**]}}
tools: {pay: {irreversible: true}}
rules:
  - {id: yes, when: 'tool in ["look", "pay", "mail", "wipe"] || tool == "http" && args.host == "ok.example.com"', verdict: allow}
  - {id: never, when: tool == "wipe", verdict: deny}
  - {id: many, when: tool == "mail" && size(args.to) > 5, verdict: escalate}
sources: [{label: pii, when: tool == "look"}, {label: hr, when: tool == "wipe"}]
inside: {tools: [look, pay]}
guards: {leak: {except: tool == "mail"}, loop: {except: tool == "wipe"}}
budgets:
  - {id: money, when: tool == "pay", amount: args.n, unit: usd, cap: 20, per: agent, window: 24h}
  - {id: each, when: tool == "mail", key: args.to, cap: 1, per: fleet}
  - {id: idle, when: tool == "wipe", cap: 1, per: fleet}
`)["a"]
	assert.Equal(t, []string{"look", "mail", "pay"}, r.Tools)
	assert.Equal(t, []string{"ok.example.com"}, r.Hosts)
	assert.Empty(t, r.Write)
	assert.Equal(t, []analysis.Approval{{Tool: "mail", Rules: []string{"many"}}, {Tool: "pay", Always: true, Rules: []string{"guard:irreversible"}}}, r.Approvals)
	require.Len(t, r.Spend, 2)
	assert.Equal(t, "20 usd per agent in 24h", r.Spend[0].String())
	assert.Contains(t, r.Unbounded, "spend has no cap on calls of http, look, mail")
	assert.Equal(t, []analysis.Exception{{Guard: "guard:leak", When: `tool == "mail"`}}, r.Exceptions)
	assert.Equal(t, []string{"can read data labelled pii, and reach outside by mail, ok.example.com, with an exception to guard:leak"}, r.Findings)
}

func TestRadiusOfCommands(t *testing.T) {
	for src, confined := range map[string]bool{
		`roles: {a: {commands: [ls], read: [data/**]}}`:                            true,
		`roles: {a: {commands: [ls], read: [data/**], sandbox: none}}`:             false,
		`roles: {a: {commands: [ls], read: [data/**]}}, tools: {bash: {as: exec}}`: false,
	} {
		r := radii(t, "{name: p, default: allow, "+src+"}")["a"]
		assert.Equal(t, confined, !slices.Contains(r.Write, "/**") && !slices.Contains(r.Hosts, "*:*"), src)
		assert.Equal(t, confined, !strings.Contains(strings.Join(r.Unbounded, ""), "sandbox"), src)
	}
}

func TestRadiusFollowsLinks(t *testing.T) {
	root, elsewhere := tempRoot(t), tempRoot(t)
	require.NoError(t, os.Symlink(filepath.Join(elsewhere, "not-yet"), filepath.Join(root, "data")))
	all, err := analysis.RadiusOf(compile(t, `{name: p, default: allow, roles: {a: {read: [data/**]}}}`), root)
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.ToSlash(elsewhere) + "/not-yet/**"}, all["a"].Read)
}

func TestWithoutRolesTheRadiusHasEveryRolesApprovals(t *testing.T) {
	p := compile(t, `{name: p, default: allow, rules: [{id: r, verdict: escalate, when: 'tool == "pay" && agent.role == "clerk"'}]}`)
	radii, err := analysis.RadiusOf(p, tempRoot(t))
	require.NoError(t, err)
	assert.Equal(t, []analysis.Approval{{Tool: "pay", Rules: []string{"r"}}}, radii[analysis.AnyRole].Approvals)
}
