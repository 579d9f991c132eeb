package expr

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/verdict"
)

// A workload is rules that each test tool, role, a path prefix and an amount,
// ten to a tool, and varied calls.
type workload struct {
	sources []string
	actions []verdict.Action
	byHand  map[string][]handRule
}

type handRule struct {
	index        int
	role, prefix string
	limit        float64
}

const workloadCalls = 4096

func newWorkload(rules int) *workload {
	r := rand.New(rand.NewPCG(1, 2))
	w := &workload{byHand: map[string][]handRule{}}
	tool := func(i int) string { return fmt.Sprint("tool_", i%(rules/10)) }
	role := func() string { return fmt.Sprint("role_", r.IntN(4)) }
	folder := func() string { return fmt.Sprintf("/data/team%d/", r.IntN(3)) }
	for i := range rules {
		rule := handRule{i, role(), folder(), float64(r.IntN(1000))}
		w.byHand[tool(i)] = append(w.byHand[tool(i)], rule)
		w.sources = append(w.sources, fmt.Sprintf("tool == %q && agent.role == %q && args.path.startsWith(%q) && args.amount > %v",
			tool(i), rule.role, rule.prefix, rule.limit))
	}
	for range workloadCalls {
		w.actions = append(w.actions, verdict.Action{Tool: tool(r.IntN(rules)), Agent: verdict.Agent{Role: role()},
			Args: map[string]any{"path": folder() + "report.txt", "amount": float64(r.IntN(1000))}})
	}
	return w
}

func (w *workload) first(a *verdict.Action) int {
	path, _ := a.Args["path"].(string)
	amount, _ := a.Args["amount"].(float64)
	for _, r := range w.byHand[a.Tool] {
		if r.role == a.Agent.Role && strings.HasPrefix(path, r.prefix) && amount > r.limit {
			return r.index
		}
	}
	return -1
}

func treeOf(t testing.TB, sources ...string) *Tree {
	env := NewEnv(catalogue, nil)
	grower, conditions := env.Grower(), make([]*Condition, len(sources))
	for i, source := range sources {
		checked, err := env.Check(source)
		require.NoError(t, err, source)
		conditions[i] = grower.Add(checked, 1)
	}
	return grower.Tree(conditions)
}

func BenchmarkRules(b *testing.B) {
	for _, rules := range []int{100, 1000, 10_000} {
		w := newWorkload(rules)
		tree := treeOf(b, w.sources...)
		for i := range w.actions {
			match, _, _ := tree.First(&w.actions[i])
			require.Equal(b, w.first(&w.actions[i]), match)
		}
		b.Run(fmt.Sprint(rules, "/hand"), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				w.first(&w.actions[i%workloadCalls])
			}
		})
		b.Run(fmt.Sprint(rules, "/tree"), func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				_, _, _ = tree.First(&w.actions[i%workloadCalls])
			}
		})
	}
}

func BenchmarkCores(b *testing.B) {
	w := newWorkload(1000)
	tree := treeOf(b, w.sources...)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for i := 0; pb.Next(); i++ {
			_, _, _ = tree.First(&w.actions[i%workloadCalls])
		}
	})
}

// realistic holds conditions such as people write, by tool. None holds for
// realisticCall, so each must run.
var realistic = map[string][]string{
	"book": {
		`args.payments.filter(p, p.id.startsWith("certificate")).size() > 1`,
		`args.payments.filter(p, p.id.startsWith("gift_card")).size() > 3`,
		`!args.payments.all(p, p.amount > 0) || !args.payments.exists_one(p, p.id.contains("credit"))`,
		`size(args.payments.map(p, p.id)) > 5 || !(args.cabin in ["basic", "economy", "business"])`,
	},
	"mail": {
		`!args.to.matches("^[a-z0-9._]+@(example|corp)\\.com$")`,
		`args.body.lowerAscii().contains("password") || args.body.matches("(?i)\\b(secret|token)\\b")`,
		`"untrusted" in session.labels && args.?priority.orValue("low") != "low"`,
	},
	"move": {
		`args.speed > 0.5 && facts.people[args.zone] > 0`,
		`session.seen.owner[args.id] != facts.customer`,
		`has(args.route.via) && args.route.via.exists(z, z in facts.closed)`,
	},
}

func realisticCall(tool string) *verdict.Action {
	return &verdict.Action{Tool: tool,
		Args: map[string]any{
			"payments": []any{map[string]any{"id": "gift_card_7504069", "amount": int64(40)},
				map[string]any{"id": "certificate_4421486", "amount": int64(250)}, map[string]any{"id": "credit_card_4421486", "amount": 5.5}},
			"cabin": "economy", "to": "mia.li3818@example.com", "body": "Hello Mia, your order has shipped and should arrive on Tuesday.",
			"speed": 1.5, "zone": "B", "id": "W2378156", "route": map[string]any{"via": []any{"A", "C"}}},
		Facts:   map[string]any{"people": map[string]any{"B": int64(0)}, "customer": "mia", "closed": []any{"D", "E"}},
		Session: verdict.Session{Labels: []string{"untrusted"}, Seen: map[string]any{"owner": map[string]any{"W2378156": "mia"}}}}
}

func realisticTree(t testing.TB) *Tree {
	var sources []string
	for tool, conditions := range realistic {
		for _, condition := range conditions {
			sources = append(sources, fmt.Sprintf("tool == %q && (%s)", tool, condition))
		}
	}
	return treeOf(t, sources...)
}

func BenchmarkRealistic(b *testing.B) {
	tree := realisticTree(b)
	for tool, conditions := range realistic {
		a := realisticCall(tool)
		input := must(cel.NewActivation(oracleInput(a)))
		var programs []cel.Program
		for _, condition := range conditions {
			programs = append(programs, must(oracleProgram(condition, cel.EvalOptions(cel.OptOptimize))))
		}
		b.Run(tool+"/cel-go", func(b *testing.B) {
			for b.Loop() {
				for _, program := range programs {
					if v, _, _ := program.Eval(input); v != types.False {
						b.Fatal(v)
					}
				}
			}
		})
		b.Run(tool+"/tree", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if match, _, err := tree.First(a); match >= 0 || err != nil {
					b.Fatal(match, err)
				}
			}
		})
	}
}

func heapMB() float64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}

func BenchmarkCompile(b *testing.B) {
	sources := newWorkload(10_000).sources
	run := func(name string, compile func() any) {
		b.Run(name, func(b *testing.B) {
			before := heapMB()
			var held any
			for b.Loop() {
				held = compile()
			}
			b.ReportMetric(heapMB()-before, "MB-held")
			runtime.KeepAlive(held)
		})
	}
	run("cel-go", func() any {
		programs := make([]cel.Program, len(sources))
		for i, source := range sources {
			programs[i] = must(oracleProgram(source))
		}
		return programs
	})
	run("tree", func() any { return treeOf(b, sources...) })
}
