package policy

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/policy/internal/expr"
	"github.com/stilegate/stilegate/policy/internal/strict"
)

func denying(n int, when func(i int) string) []byte {
	src := []byte("name: p\nrules:\n")
	for i := range n {
		src = fmt.Appendf(src, "  - id: rule-%d\n    when: %s\n    verdict: deny\n", i, when(i))
	}
	return src
}

func joined(n int, format, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, separator)
}

func live() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

// The compiler is at its largest when the last expression is done.
func TestTheCompilerKeepsNoParseTrees(t *testing.T) {
	_, err := Compile(denying(1, func(int) string { return "true" })) // which sets CEL up
	require.NoError(t, err)
	for name, c := range map[string]struct {
		src   []byte
		times int
	}{
		"many rules": {denying(2000, func(i int) string {
			return fmt.Sprintf(`tool == "tool_%d" && agent.role == "role_%d" && args.path.startsWith("/data/%d/") && args.amount > %[3]d`, i/5, i%5, i)
		}), 35},
		"long lists": {denying(10, func(i int) string {
			return "args.host in [" + joined(1000, fmt.Sprintf(`"h%d-%%d.example.com"`, i), ", ") + "]"
		}), 16},
		"long conditions": {denying(10, func(i int) string { return joined(1000, fmt.Sprintf("args.n == %d%%d", i+1), " || ") }), 60},
	} {
		before := live()
		doc := strict.Parse(c.src)
		compiler := newCompiler(doc)
		compiler.compileExpressions()
		require.Empty(t, doc.Errors)
		assert.Less(t, (live()-before)/len(c.src), c.times, name)
		runtime.KeepAlive(compiler)
	}
}

func TestTooManyOperationsAreRefusedBeforeAnyIsParsed(t *testing.T) {
	// Each of these rules has 50,000 operations, and none parses.
	rules := func(n int) []byte {
		return denying(n, func(i int) string { return fmt.Sprint(i%30+i/31*100, " ", strings.Repeat("!", 50_000), "@") })
	}
	const tooMany = `with this the policy's expressions have more than 1500000 operations; join tests of one value, as in args.to in ["a", "b"]`
	_, err := Compile(rules(31)) // the last repeats the first, and so counts for nothing
	require.ErrorContains(t, err, "policy:4:")
	require.NotContains(t, err.Error(), tooMany)
	_, err = Compile(rules(40))
	require.EqualError(t, err, "policy:97:11: "+tooMany)
	_, err = Compile(append(rules(30), "sources: [{label: l, when: args.b}]"...))
	require.EqualError(t, err, "policy:93:28: "+tooMany)
}

func TestKeysWithinKeysAreCompiledOnlySoFar(t *testing.T) {
	for depth, compiled := range map[int]int{1: 1, 3: 3, 50: 14} {
		u := &unit{wording: wording{source: strings.Repeat("session.seen.a[", depth) + "args.x" + strings.Repeat("]", depth)}}
		u.compile(expr.NewEnv(nil, nil))
		require.NoError(t, u.err)
		assert.Len(t, u.lookups, compiled, depth)
	}
}
