package expr

import (
	"flag"
	"strings"
	"testing"

	"cel.dev/cel-go/cel"
	"github.com/stretchr/testify/require"
)

var (
	cases = flag.Int("cases", 150_000, "pairs of expression and call in each differential test")
	seed  = flag.Uint64("seed", 1, "seed of the differential tests")
)

const (
	callsEach = 64
	// noAnswer is cel-go passing its cost limit, or panicking, as it does when
	// bytes are looked up in a map literal.
	noAnswer = ""
)

// compileBoth returns the source checked by each side, or nils if either refuses it.
func compileBoth(env *Env, source string) (*Checked, cel.Program) {
	checked, err := env.Check(source)
	program, oracleErr := oracleProgram(source)
	if err != nil || oracleErr != nil {
		return nil, nil
	}
	return checked, program
}

func (c *call) expected(program cel.Program) string {
	v, _, _ := program.Eval(c.input)
	if v == nil {
		return noAnswer
	}
	return show(v)
}

// agree requires the oracle's answer. With an Unknown in the call an error will
// do too, but any other answer must be right whatever the Unknown stands for.
func (c *call) agree(t *testing.T, source, want, got string, err error) {
	if got != want && want != noAnswer && (!c.unknown || err == nil) {
		require.Equal(t, want, got, "%s\nerror: %v\n%#v", source, err, c.action)
	}
	if err != nil && strings.Contains(err.Error(), secret) {
		require.NotContains(t, err.Error(), secret, source)
	}
}

func (g *generator) calls(n int) []*call {
	calls := make([]*call, n)
	for i := range calls {
		calls[i] = g.call()
	}
	return calls
}

func TestExpressionsAgreeWithCELGo(t *testing.T) {
	g, env := newGenerator(*seed), NewEnv(catalogue, integers)
	var calls []*call
	var done, failures, expressions int
	for done < *cases {
		source := g.expression(pick(g, []byte("BBBSNLMOTA")...), 1+g.IntN(3))
		checked, program := compileBoth(env, source)
		if checked == nil {
			continue
		}
		if expressions++; expressions%16 == 1 {
			calls = g.calls(callsEach)
		}
		x := env.Compile(checked)
		for _, c := range calls {
			got, err := evaluate(x, &c.action)
			want := c.expected(program)
			if c.agree(t, source, want, got, err); want != noAnswer {
				done++
			}
			if err != nil {
				failures++
			}
		}
	}
	t.Logf("%d cases of %d expressions, %d of them errors", done, expressions, failures)
	require.Less(t, failures, done*3/4, "errors alone would prove little")
}

func TestTreesAgreeWithCELGo(t *testing.T) {
	g, env := newGenerator(*seed), NewEnv(catalogue, integers)
	outcomes := map[string]int{}
	var done, trees int
	for ; done < 3**cases; trees++ {
		var sources, shared []string
		var conditions []*Condition
		grower := env.Grower()
		var programs []cel.Program
		for size := 1 + g.IntN(pick(g, 4, 8, 16, 40, 300)); len(conditions) < size; {
			source, always := "true", g.IntN(50) == 0
			if !always {
				source = g.condition(&shared, trees%2 == 1)
			}
			checked, program := compileBoth(env, source)
			if checked == nil {
				continue
			}
			var condition *Condition
			if !always {
				condition = grower.Add(checked, 1)
			}
			sources, conditions, programs = append(sources, source), append(conditions, condition), append(programs, program)
		}
		tree := grower.Tree(conditions)
		for _, c := range g.calls(2 * callsEach) {
			hits, last := map[int]error{}, -1
			want := [2]int{-1, -1}
			tree.Each(&c.action, func(i int, err error) bool {
				require.Greater(t, i, last)
				hits[i], last = err, i
				if want[0] < 0 && err == nil {
					want[0] = i
				} else if want[0] < 0 && want[1] < 0 {
					want[1] = i
				}
				return true
			})
			for i, program := range programs {
				err, hit := hits[i]
				got, expected := "false", c.expected(program)
				if err != nil {
					got = "error"
				} else if hit {
					got = "true"
				}
				if expected != "true" && expected != "false" && expected != noAnswer {
					expected = "error"
				}
				if c.agree(t, sources[i], expected, got, err); expected != noAnswer {
					outcomes[got]++
					done++
				}
			}
			match, failed, err := tree.First(&c.action)
			require.Equal(t, want, [2]int{match, failed})
			require.Equal(t, failed >= 0, err != nil)
		}
	}
	t.Logf("%d cases in %d trees: %v", done, trees, outcomes)
	require.Len(t, outcomes, 3)
}

func FuzzExpression(f *testing.F) {
	g, env := newGenerator(7), NewEnv(catalogue, integers)
	for i := range 60 {
		f.Add(g.expression("BSNLMOTA"[i%8], 2), uint64(i))
	}
	f.Fuzz(func(t *testing.T, source string, seed uint64) {
		checked, err := env.Check(source)
		if err != nil || strings.Contains(source, secret) {
			return
		}
		x, c := env.Compile(checked), newGenerator(seed).call()
		got, err := evaluate(x, &c.action)
		program, oracleErr := oracleProgram(source, cel.CostLimit(100_000))
		// The oracle walks a map literal in any order.
		if oracleErr != nil || strings.Contains(source, "{") && (strings.Contains(source, ".map") || strings.Contains(source, ".filter")) {
			return
		}
		if strings.Contains(source, "has") && strings.Contains(c.expected(program), "none") { // cel-go lets it out of c ? has(a.?b.c) : d
			return
		}
		if err != nil && strings.HasSuffix(err.Error(), complaints[badKey]) { // cel-go is laxer than CEL
			return
		}
		c.agree(t, source, c.expected(program), got, err)
	})
}
