package policy

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
		compiler.compileExpressions(maxParts)
		require.Empty(t, doc.Errors)
		assert.Less(t, (live()-before)/len(c.src), c.times, name)
		runtime.KeepAlive(compiler)
	}
}

func TestThePartsOfAllExpressionsAreLimited(t *testing.T) {
	// The rules share args, "n" and args.n, and each adds a constant and a test.
	rules := func(n int) []byte { return denying(n, func(i int) string { return fmt.Sprint("args.n > ", i) }) }
	const limit = 3 + 2*1000
	_, err := compile("", rules(1000), limit)
	require.NoError(t, err)
	for _, n := range []int{1001, 3000} {
		_, err = compile("", rules(n), limit)
		require.EqualError(t, err, `policy:3004:11: with this the policy's expressions have more than 2003 parts; join tests of one value, as in args.to in ["a", "b"]`)
	}
	_, err = compile("", append(rules(1000), "sources: [{label: l, when: 'true'}]"...), limit)
	require.ErrorContains(t, err, "more than 2003 parts")
	_, err = compile("", denying(1, func(int) string { return "args.n in [" + joined(3000, "%d", ",") + "]" }), 5)
	require.NoError(t, err, "a list of constants is one part")
}
