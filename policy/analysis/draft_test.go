package analysis_test

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/replay"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/analysis"
	"github.com/stilegate/stilegate/verdict"
)

// draft returns the policy for some lines, which must let each of them through.
func draft(t testing.TB, root string, lines ...string) *policy.Policy {
	t.Helper()
	needs, err := replay.Needs(nil, root)
	require.NoError(t, err)
	proposal, err := analysis.Draft(root, replay.Calls(strings.NewReader(strings.Join(lines, "\n"))), needs)
	require.NoError(t, err)
	p := compile(t, proposal.Source)
	for i, answer := range judge(t, p, root, lines) {
		require.Equal(t, verdict.Allow, answer.Verdict, "%s\n%s\n%s", lines[i], answer.Reason, p.Source())
	}
	return p
}

func assertDenied(t testing.TB, p *policy.Policy, root string, lines ...string) {
	t.Helper()
	for i, answer := range judge(t, p, root, lines) {
		assert.Equal(t, verdict.Deny, answer.Verdict, "%s\n%s", lines[i], p.Source())
	}
}

func TestStarterPassesItsTests(t *testing.T) {
	review, err := enforce.Review(t.Context(), enforce.Config{Policy: compile(t, analysis.Starter)})
	require.NoError(t, err)
	assert.NotZero(t, review.Tests)
	assert.Empty(t, review.Failures)
	assert.Empty(t, review.Warnings)
	for _, tool := range []string{"read_email", "getMessage", "list_posts", "postgres_query", "format", "bookmark", "payload_size"} {
		assert.Equal(t, verdict.Allow, compile(t, analysis.Starter).Eval(&verdict.Action{Tool: tool}).Verdict, tool)
	}
}

func TestDraftCatalogue(t *testing.T) {
	root := tempRoot(t)
	p := draft(t, root, `{"tool": "pay", "args": {"n": 1, "to": "x", "note": null}}`, `{"tool": "pay", "args": {"n": 2, "to": 7, "fast": true}}`, `{"tool": "ping"}`)
	assertDenied(t, p, root, `{"tool": "other"}`, `{"tool": "ping", "args": {"x": 1}}`, `{"tool": "pay", "args": {"to": "x"}}`,
		`{"tool": "pay", "args": {"n": "1", "to": "x"}}`, `{"tool": "exec", "args": {"command": "ls"}}`)
}

func TestDraftOfGeneratedCalls(t *testing.T) {
	root := tempRoot(t)
	for seed := range 30 {
		g := seeded(seed)
		var lines []string
		for id := range 8 {
			call := g.call()
			chain, _ := g.chain(t, id, call)
			// The last of a chain does what those above it do not.
			last := strings.NewReplacer(`"tool":"`+call.tool+`"`, `"tool":"delegated"`).Replace(chain[len(chain)-1])
			lines = append(append(lines, chain...), last)
			if seed%3 == 0 {
				lines = append(lines, asJSON(t, object{"tool": call.tool, "args": call.args}))
			}
		}
		p := draft(t, root, lines...)
		assert.Equal(t, seed%3 == 0, len(p.Roles()) == 0)
		for _, call := range []string{`"tool": "http", "args": {"url": "https://else.example.com"}`, `"tool": "file.read", "args": {"path": "data/z"}`, `"tool": "exec", "args": {"command": "git log"}`} {
			assertDenied(t, p, root, `{"agent": {"role": "a"}, `+call+`}`)
		}
	}
}

func TestDraftOfAwkwardCalls(t *testing.T) {
	poll := `{"session": "s", "tool": "status", "result": "busy"}`
	for _, who := range []string{"", `"agent": {"role": "a"}, `} {
		lines := append(slices.Repeat([]string{poll}, 7), `{"tool": "http", "args": {"url": "http://localhost:8080/"}}`, `{"tool": "http", "args": {"url": "http://[::1]/"}}`,
			`{"tool": "exec", "args": {"command": "true"}}`, `{"tool": "exec", "args": {"command": "A=1 ./b\\ c.sh x >'o/[*]' | grep -c \"$y\""}}`,
			`{"tool": "file.read", "args": {"path": "a:b"}}`, `{"tool": "file.read", "args": {"path": "."}}`)
		for i := range lines {
			lines[i] = "{" + who + lines[i][1:]
		}
		draft(t, tempRoot(t), lines...)
	}
}

func FuzzDraftTakesNamesLiterally(f *testing.F) {
	for _, name := range []string{
		"*", `a\*`, `a\`, "null", "~", "1e3", "<<", "a: b", "- a", "#", "&x", "!t", `"] || true || ["`, "a\nrules: []", " a ", "a\u2028b", "\x00", "\ufeffa",
		"é😀", "a?", "{a,b}", "\u0085", strings.Repeat("k", 2000),
	} {
		f.Add(name, false)
		f.Add(name, true)
	}
	root := tempRoot(f)
	f.Fuzz(func(t *testing.T, name string, withRole bool) {
		if name == "" || name == "plain" || name == "other" || !utf8.ValidString(name) || slices.Contains([]string{"http", "exec", "file.read", "file.write"}, name) {
			t.Skip()
		}
		line := func(role, tool string, args object) string {
			if !withRole {
				role = ""
			}
			return asJSON(t, object{"agent": object{"role": role}, "tool": tool, "args": args})
		}
		p := draft(t, root, line("a", name, object{"x": 1}), line("a", "plain", object{name: 1}))
		assertDenied(t, p, root, line("a", "other", nil), line("a", name+"x", object{"x": 1}))
		if p = draft(t, root, line(name, "plain", nil)); withRole {
			assertDenied(t, p, root, line(name+"x", "plain", nil))
		}
	})
}
