package policy_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"cel.dev/cel-go/cel"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// manyRules returns n different conditions, and a policy of them.
func manyRules(n int) (conditions []string, src []byte) {
	var b strings.Builder
	b.WriteString("name: many\ndefault: allow\nrules:\n")
	for i := range n {
		when := fmt.Sprintf(`tool == "tool_%d" && agent.role == "role_%d" && args.path.startsWith("/data/%d/") && args.amount > %d`, i/5, i%5, i, 100+i)
		conditions = append(conditions, when)
		fmt.Fprintf(&b, "  - id: rule-%d\n    when: %s\n    verdict: %s\n", i, when, []string{"deny", "escalate", "allow"}[i%3])
	}
	return conditions, []byte(b.String())
}

func heap() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc) / 1e6
}

func BenchmarkCompile(b *testing.B) {
	conditions, src := manyRules(10_000)
	b.Run("policy", func(b *testing.B) {
		var p *policy.Policy
		var err error
		before := heap()
		for b.Loop() {
			p, err = policy.Compile(src)
			require.NoError(b, err)
		}
		b.ReportMetric(heap()-before, "MB-held")
		require.Empty(b, p.Warnings())
	})
	b.Run("cel-go", func(b *testing.B) {
		object := cel.MapType(cel.StringType, cel.DynType)
		env, err := cel.NewEnv(cel.Variable("tool", cel.StringType), cel.Variable("args", object), cel.Variable("agent", object))
		require.NoError(b, err)
		for b.Loop() {
			for _, when := range conditions {
				checked, issues := env.Compile(when)
				require.NoError(b, issues.Err())
				_, err = env.Program(checked)
				require.NoError(b, err)
			}
		}
	})
}

func BenchmarkEval(b *testing.B) {
	_, src := manyRules(1000)
	p, err := policy.Compile(src)
	require.NoError(b, err)
	a := &verdict.Action{Tool: "tool_100", Agent: verdict.Agent{Role: "role_1"}, Args: map[string]any{"path": "/data/501/a", "amount": 900}}
	require.Equal(b, "rule-501", p.Eval(a).Rule)
	for b.Loop() {
		p.Eval(a)
	}
}

func BenchmarkCheck(b *testing.B) {
	p, args := desk(b), map[string]any{"order_id": "A1", "amount": 12.5, "note": "n"}
	for b.Loop() {
		if p.Tool("refund").Check(&verdict.Action{Args: args}) != nil {
			b.Fatal("refused")
		}
	}
}
