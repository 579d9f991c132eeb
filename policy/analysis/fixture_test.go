package analysis_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
)

type object = map[string]any

func compile(t testing.TB, src string) *policy.Policy {
	t.Helper()
	p, err := policy.Compile([]byte(src))
	require.NoError(t, err, src)
	return p
}

func asJSON(t testing.TB, v any) string {
	t.Helper()
	text, err := json.Marshal(v)
	require.NoError(t, err)
	return string(text)
}

// judge takes lines through a real gate that keeps nothing.
func judge(t testing.TB, p *policy.Policy, root string, lines []string) (answers []enforce.Answer) {
	t.Helper()
	e, err := enforce.DryRun(t.Context(), enforce.Config{Policy: p, Root: root})
	require.NoError(t, err)
	defer e.Close()
	for _, line := range lines {
		answer, err := e.Eval(t.Context(), []byte(line))
		require.NoError(t, err, line)
		answers = append(answers, answer)
	}
	return answers
}

// A generator makes policies and calls from a few words, so that they meet often.
type generator struct{ *rand.Rand }

func seeded(seed int) generator { return generator{rand.New(rand.NewPCG(uint64(seed), 7))} }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) some(from ...string) []string {
	out := []string{}
	for _, item := range from {
		if g.IntN(5) < 2 {
			out = append(out, item)
		}
	}
	return out
}

var (
	roleNames = []string{"a", "b", "c"}
	toolNames = []string{"pay", "get_x", "get_y", "send"}
)

func (g generator) test() string {
	return pick(g,
		fmt.Sprintf("tool == %q", pick(g, "pay", "send", "get_x")), fmt.Sprintf("tool.endsWith(%q)", pick(g, "http", "exec", "write")),
		fmt.Sprintf("tool != %q", pick(g, toolNames...)), `tool.startsWith("get_")`,
		fmt.Sprintf("args.n %s %s", pick(g, "<", "<=", ">", ">=", "==", "!="), pick(g, "1", "2", "2.5", "4")),
		fmt.Sprintf("args.s.%s(%q)", pick(g, "startsWith", "endsWith", "contains"), pick(g, "a", "ab", "b")),
		fmt.Sprintf("args.s in [%q, %q]", pick(g, "a", "ab"), pick(g, "b", "ba")),
		fmt.Sprintf("args.l.%s(x, x > %d)", pick(g, "all", "exists"), g.IntN(3)),
		pick(g, "has(args.n)", "has(args.s)", "args.f", "args.n / 2 > 1", "args.n < args.m", "size(args.l) > 1", `args.host == "x.example.com"`),
		fmt.Sprintf("agent.role == %q", pick(g, roleNames...)), fmt.Sprintf("agent.level %s 2", pick(g, "<", ">=")),
	)
}

func (g generator) condition(depth int) string {
	if depth == 0 || g.IntN(3) == 0 {
		return g.test()
	}
	a, b := g.condition(depth-1), g.condition(depth-1)
	return "(" + pick(g, a+" && "+b, a+" && "+b, a+" || "+b, "!("+a+")", g.test()+" ? "+a+" : "+b) + ")"
}

func (g generator) rule(id string) object {
	r := object{"id": id, "when": g.condition(2), "verdict": pick(g, "allow", "allow", "conditional", "escalate", "deny")}
	if r["verdict"] == "conditional" {
		r["conditions"] = object{"timeout": pick(g, "1s", "5s")}
	}
	return r
}

func (g generator) scope() object {
	return object{
		"tools": g.some("pay", "get_x", "get_*", "*_y", "send"), "hosts": g.some("x.example.com", "*.example.com", "y.example.org:8443"),
		"read": g.some("data/**", "**/*.csv", "data/[a-c]*"), "write": g.some("out/**", "data/[b-d]*", "mem:notes/*"),
		"commands": g.some("git", "git status", "grep"),
	}
}

func (g generator) role() object {
	role := g.scope()
	role["delegates"], role["passes_on"], role["level"] = g.some("a", "b", "c", "*"), g.scope(), g.IntN(4)
	if g.IntN(4) == 0 {
		role["depth"] = 1
	}
	return role
}

func (g generator) policy() object {
	rules := []object{}
	for i := range g.IntN(4) {
		rules = append(rules, g.rule(fmt.Sprint("r", i)))
	}
	p := object{"name": "generated", "default": pick(g, "allow", "allow", "escalate", "deny"), "rules": rules, "tools": g.catalogue()}
	if g.IntN(4) > 0 {
		p["roles"] = object{"a": g.role(), "b": g.role(), "c": g.role()}
	}
	return p
}

func (g generator) catalogue() object {
	return object{
		"pay":   pick(g, object{}, object{"irreversible": true}, object{"irreversible": "args.n > 2"}),
		"send":  pick(g, object{}, object{"args": object{"n": pick(g, "number?", "integer?", "any?"), "s": "string?", "l": "list?", "f": "any?", "m": "any?", "host": "any?"}}),
		"note":  pick(g, object{}, object{"writes": `"mem:" + args.s`}),
		"fetch": pick(g, object{}, object{"as": "http"}),
	}
}

// A sample is a call, and what it would touch.
type sample struct {
	tool                 string
	args                 object
	host, path, commands string
	port                 int
}

func (g generator) call() sample {
	switch g.IntN(8) {
	case 0:
		host, port := pick(g, "x.example.com", "z.example.com", "y.example.org"), pick(g, 443, 8443)
		return sample{tool: pick(g, "http", "fetch"), args: object{"url": fmt.Sprintf("https://%s:%d/", host, port)}, host: host, port: port}
	case 1, 2:
		path := pick(g, "data/b.csv", "data/a", "data/d", "out/x.csv", "else/x.csv")
		return sample{tool: pick(g, "file.read", "file.write"), args: object{"path": path}, path: path}
	case 3:
		command := pick(g, "git status", "git push", "grep x")
		return sample{tool: "exec", args: object{"argv": strings.Fields(command)}, commands: command}
	}
	args := object{}
	for _, arg := range []struct {
		name   string
		values []any
	}{
		{"n", []any{0, 1, 2, 2.2, 2.5, 3, 4, 5, "2"}}, {"s", []any{"a", "ab", "b", "ba", "cab", "", 1}}, {"m", []any{1, 3}},
		{"l", []any{[]any{}, []any{1}, []any{2, 3}, []any{0, 2}, []any{3, "x"}}}, {"f", []any{true, false, nil}},
	} {
		if g.IntN(6) > 0 {
			args[arg.name] = pick(g, arg.values...)
		}
	}
	return sample{tool: pick(g, "pay", "get_x", "get_y", "get_z", "send", "note"), args: args}
}

// chain returns the lines of a call at the end of a chain of handoffs, and the role that starts it.
func (g generator) chain(t testing.TB, id int, call sample) (lines []string, first string) {
	parent := ""
	for hop := range 1 + g.IntN(4) {
		session, role := fmt.Sprint("s", id, "-", hop), pick(g, roleNames...)
		line := object{"session": session, "agent": object{"id": session, "role": role}, "tool": call.tool, "args": call.args}
		if parent == "" {
			first = role
		} else {
			line["parent"] = parent
		}
		lines, parent = append(lines, asJSON(t, line)), session
	}
	return lines, first
}
