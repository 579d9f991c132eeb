package logic

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// holds works a formula out the plain way.
func holds(f *Formula, call map[*subject]any) bool {
	switch f.op {
	case constant:
		return f == True
	case not:
		return !holds(f.kids[0], call)
	case and, or:
		return slices.ContainsFunc(f.kids, func(kid *Formula) bool { return holds(kid, call) == (f.op == or) }) == (f.op == or)
	default:
		return f.on(call[f.subject]) == True
	}
}

func TestIndexesChangeNoAnswer(t *testing.T) {
	r, u := rand.New(rand.NewPCG(1, 2)), New()
	texts := []any{"a", "ab", "abc", "b", "c", "d"}
	tool, role, arg := u.subject("tool"), u.subject("agent.role"), u.subject("args.x")
	others := []any{opening(""), opening("a"), opening("ab")}
	var calls []map[*subject]any
	for _, a := range slices.Concat(texts, others) {
		for _, b := range slices.Concat(texts, others) {
			for _, c := range slices.Concat(texts, others, []any{missing, other}) {
				calls = append(calls, map[*subject]any{tool: a, role: b, arg: c})
			}
		}
	}
	term := func(s *subject) *Formula {
		is := s.test(among, texts[r.IntN(6)], texts[r.IntN(6)])
		switch r.IntN(12) {
		case 0:
			return True
		case 1:
			return Not(is)
		case 2:
			return s.test(prefix, texts[r.IntN(2)])
		case 3, 4, 5:
			return within(s.test(defined), is).Applies()
		}
		return is
	}
	rule := func() *Formula { return And(term(tool), term(role), term(arg)) }
	answers := map[bool]int{}
	for range 40 {
		rules := make([]*Formula, manyKids+1+r.IntN(200))
		for i := range rules {
			rules[i] = rule()
		}
		long := Or(rules...)
		met := make([]bool, len(calls))
		for i, call := range calls {
			met[i] = holds(long, call)
		}
		for i := range 40 {
			short, inside := rule(), i%2 == 0
			want := false
			for j, call := range calls {
				want = want || met[j] == inside && holds(short, call)
			}
			require.Equal(t, want, u.Possible(short, map[bool]*Formula{true: long, false: Not(long)}[inside]))
			answers[want]++
		}
	}
	require.Greater(t, min(answers[true], answers[false]), 100)
}
