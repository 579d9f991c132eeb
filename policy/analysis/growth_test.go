package analysis_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/policy/analysis"
)

// each writes a line for every number below n. In it # is the number, ^ the next
// one, % its last digit, and @ the digits before that.
func each(n int, line string) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.NewReplacer("#", fmt.Sprint(i), "^", fmt.Sprint((i+1)%n), "%", fmt.Sprint(i%10), "@", fmt.Sprint(i/10)).Replace(line))
	}
	return b.String()
}

// shapes are ways for a policy to be large. In the next version LIMIT rises and LOW falls.
var shapes = map[string]func(n int) string{
	"rules": func(n int) string {
		return "roles:\n" + each(10, "  r#: {tools: ['*']}\n") + "rules:\n" +
			each(n, `- {id: r#, verdict: deny, when: 'tool == "t@" && agent.role == "r%" && args.n > LIMIT'}`+"\n")
	},
	"rules of one tool": func(n int) string {
		return "rules:\n" + each(n, `- {id: r#, verdict: escalate, when: 'tool == "pay" && args.to == "c#" && args.n > LIMIT'}`+"\n")
	},
	"rules of any tool": func(n int) string {
		return "roles:\n" + each(n/10, "  r#: {tools: [a#, b#]}\n") + "rules:\n" +
			each(n, `- {id: r#, verdict: deny, when: 'agent.role == "r@" && args.to == "c#" && args.n > LIMIT'}`+"\n")
	},
	"duties": func(n int) string {
		return "rules:\n" + each(n, `- {id: r#, verdict: escalate, approvers: {level: LOW}, conditions: {set: {a: 'LIMIT'}, timeout: LIMITs}, when: 'tool == "t#"'}`+"\n")
	},
	"roles": func(n int) string {
		return "roles:\n" + each(n, "  r#: {tools: [t#, shared, sLIMIT], hosts: [h#.example.com], read: [d#/**]}\n") + "rules:\n" +
			each(n, `- {id: r#, verdict: escalate, when: 'tool in ["t#", "shared"] && agent.role == "r#" && args.n > LIMIT'}`+"\n")
	},
	"roles with wildcards": func(n int) string {
		return "roles:\n" + each(n, "  r#: {tools: ['t#_*']}\n") + "rules:\n" + each(n, `- {id: r#, verdict: deny, when: 'tool == "t#_pay" && args.n > LIMIT'}`+"\n")
	},
	"levels": func(n int) string {
		return "roles:\n" + each(n, "  r#: {tools: [t#], level: LOW}\n") + "rules:\n" + each(n, `- {id: r#, verdict: deny, when: 'tool == "t#" && agent.level < 1'}`+"\n")
	},
	"paths": func(n int) string {
		return "roles:\n  a: {delegates: [b], read: [" + each(n, "d#/**, ") + "], write: [" + each(n, "w#/LIMIT/*.txt, ") + "]}\n  b: {read: [" + each(n, "d#/LIMIT/**, ") + "]}\n" +
			"sources: [{label: l, when: 'tool == \"file.read\" && args.path.startsWith(\"/secret\")'}]\n"
	},
	"hosts": func(n int) string {
		return "roles:\n  a: {delegates: [b], hosts: [" + each(n, "h#.example.com, '*.d#.example.com', ") + "]}\n  b: {hosts: [" + each(n, "'*.xLIMIT.d#.example.com', ") + "]}\n" +
			"rules:\n" + each(n, `- {id: r#, verdict: deny, when: 'tool == "http" && args.host == "h#.example.com" && args.port > LIMIT'}`+"\n")
	},
	"tools and commands": func(n int) string {
		return "roles:\n  a: {delegates: [b], tools: [" + each(n, "t#, 'w#_*', ") + "], commands: [" + each(n, "git c#, ") + "]}\n  b: {tools: [" + each(n, "'w#_LIMIT*', ") + "], commands: [" + each(n, "git c# LIMIT, ") + "]}\n"
	},
	"a chain": func(n int) string {
		return "roles:\n" + each(n, "  r#: {tools: [a, b, t#, sLIMIT], read: [data/**], delegates: [r^]}\n")
	},
	"a hub": func(n int) string {
		return "roles:\n  hub: {delegates: ['*'], passes_on: {tools: [" + each(n, "t#, ") + "], read: [" + each(n, "d#/**, ") + "]}}\n" + each(n, "  r#: {tools: [t#], read: [d#/LIMIT/**]}\n")
	},
	"teams": func(n int) string {
		return "roles:\n" + each(n, "  g@_%: {tools: [a, t#, sLIMIT], passes_on: {tools: ['t*']}, delegates: ['g@_*']}\n")
	},
	"a catalogue": func(n int) string {
		return "roles: {a: {tools: ['*']}}\ntools:\n" + each(n, "  t#: {args: {n: number, sLIMIT: string}, irreversible: args.n > LIMIT, failed: result == LIMIT}\n")
	},
	"budgets and sources": func(n int) string {
		return "roles:\n" + each(n, "  r#: {tools: [t#]}\n") + "budgets:\n" + each(n, `- {id: b#, per: task, cap: LIMIT, when: tool == "t#"}`+"\n") +
			"sources:\n" + each(n, `- {label: l#, when: tool == "t#" && args.n > LIMIT}`+"\n") + "remember:\n" + each(n, `- {name: m#, when: tool == "t#", key: result.a}`+"\n")
	},
	"credentials": func(n int) string {
		return "roles:\n" + each(n, "  r#: {hosts: [h#.example.com], commands: [git], env: [LANG], read: [d#/**], credentials: [{host: h#.example.com, env: K#}, {host: h#.example.com, header: X, file: k#}]}\n") +
			"inside: {hosts: [" + each(n, "h#.example.com, ") + "]}\n"
	},
}

func versions(shape string) (before, after string) {
	const head = "name: p\ndefault: allow\n"
	return head + strings.NewReplacer("LIMIT", "5", "LOW", "3").Replace(shape), head + strings.NewReplacer("LIMIT", "6", "LOW", "2").Replace(shape)
}

func allocated(work func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func TestWorkGrowsWithThePolicyAndNoFaster(t *testing.T) {
	root := tempRoot(t)
	for name, shape := range shapes {
		var radius, diff [2]float64
		for i, n := range []int{60, 240} {
			before, after := versions(shape(n))
			a, b := compile(t, before), compile(t, after)
			radius[i] = allocated(func() {
				_, err := analysis.RadiusOf(a, root)
				require.NoError(t, err)
			})
			diff[i] = allocated(func() {
				_, err := analysis.Compare(a, b, root)
				require.NoError(t, err)
			})
		}
		assert.Less(t, radius[1]/radius[0], 5.5, "the radius of four times %s", name)
		assert.Less(t, diff[1]/diff[0], 5.5, "the diff of four times %s", name)
	}
}

func TestRolesThatFallAlikeAreReportedOnce(t *testing.T) {
	before, after := versions("roles: {a: {tools: [t], level: LOW}, b: {tools: [t], level: LOW}}\nrules: [{id: r, verdict: deny, when: agent.level > 2}]")
	d, err := analysis.Compare(compile(t, before), compile(t, after), tempRoot(t))
	require.NoError(t, err)
	require.Len(t, d.Changes, 3)
	assert.True(t, d.Widens)
	assert.Contains(t, d.Changes[0].Detail, "(2 roles go from level 3 to 2)")
}
