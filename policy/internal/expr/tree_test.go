package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/verdict"
)

func TestTreeDoesNotAllocate(t *testing.T) {
	tree := realisticTree(t)
	for tool := range realistic {
		for _, args := range []object{realisticCall(tool).Args, nil} {
			a := realisticCall(tool)
			hits := 0
			assert.Zero(t, allocations(func() {
				onStack := *a
				onStack.Args, hits = args, 0
				_, _, _ = tree.First(&onStack)
				tree.Each(&onStack, func(int, error) bool { hits++; return true })
			}), tool)
			assert.Equal(t, args == nil, hits > 0, tool)
		}
	}
}

func TestTreeIsSafeToShare(t *testing.T) {
	w := newWorkload(200)
	tree := treeOf(t, w.sources...)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for _, a := range w.actions {
				match, _, err := tree.First(&a)
				assert.NoError(t, err)
				assert.Equal(t, w.first(&a), match)
				a.Args = nil
				if _, _, err = tree.First(&a); err != nil {
					assert.EqualError(t, err, "args.path is missing")
				}
			}
		})
	}
	wg.Wait()
}

// counted is a list that counts how often it is read.
type counted struct {
	traits.Lister
	reads *int
}

func (c counted) Get(i ref.Val) ref.Val {
	*c.reads++
	return c.Lister.Get(i)
}

func TestSharedTestsRunOnce(t *testing.T) {
	var sources []string
	for i := range 20 {
		sources = append(sources, fmt.Sprintf(`args.l.filter(v%d, v%[1]d.matches("^a")).size() > %[1]d + 5`, i))
	}
	var reads int
	list := counted{types.NewStringList(types.DefaultTypeAdapter, []string{"a", "b", "c"}), &reads}
	match, failed, _ := treeOf(t, sources...).First(&verdict.Action{Args: object{"l": list}})
	assert.Equal(t, []int{-1, -1, 3}, []int{match, failed, reads})
}

// measure returns how many rules a branch stores, and the most that one leaf runs.
func (b *branch) measure() (stored, leaf int) {
	for s := &b.sieve; s != nil; s = s.more {
		leaf += len(s.rules)
	}
	stored = leaf
	for _, k := range b.forks {
		stored += len(k.whole)
		var below []*branch
		for _, p := range k.prefixes {
			below = append(below, &p.branch)
		}
		for _, s := range k.exact.strings.slots {
			if s.used {
				below = append(below, s.value)
			}
		}
		below = slices.AppendSeq(below, maps.Values(k.exact.numbers))
		for _, next := range below {
			s, l := next.measure()
			stored, leaf = stored+s, max(leaf, l)
		}
	}
	return stored, leaf
}

func TestTreeForksOnAnyField(t *testing.T) {
	for _, form := range []string{`args.a.b == "%d"`, `facts.n in [%d, 1e6 + %[1]d.0]`, `args.path.startsWith("/%d/")`,
		`"%d" in session.labels`, `args.to.lowerAscii() == "%d" || args.to.lowerAscii() == "x%[1]d"`} {
		var sources []string
		for i := range 100 {
			sources = append(sources, fmt.Sprintf(form, i))
		}
		_, leaf := treeOf(t, sources...).root.measure()
		assert.Equal(t, 1, leaf, form)
	}
}

func TestTreeSizeIsBounded(t *testing.T) {
	var sources []string
	for i := range 300 {
		var terms []string
		for field := range 12 {
			terms = append(terms, fmt.Sprintf("args.f%d in [0, 1, 2, 3, %d]", field, i))
		}
		sources = append(sources, strings.Join(terms, " && "))
	}
	stored, _ := treeOf(t, sources...).root.measure()
	assert.Less(t, stored, 2*treeCopies) // a copy below every key would make 5^12 of each
}

func TestOneCostlyRuleCutsTheRestShort(t *testing.T) {
	tree := treeOf(t, `args.l.all(x, args.l.all(y, x == y))`, `args.l.all(x, x == 0)`, `size(args.l) > 0`)
	a := &verdict.Action{Args: object{"l": make([]int, 100_000)}}
	match, failed, err := tree.First(a)
	require.ErrorContains(t, err, "cost limit")
	assert.Equal(t, []int{2, 0}, []int{match, failed})
}

func TestTreeMatchesTextOfAnyLength(t *testing.T) {
	tree := treeOf(t, `!args.s.matches("^a+$")`)
	for _, n := range []int{maxUncounted - 1, maxUncounted, maxUncounted + 1} {
		for end, want := range map[string]int{"a": -1, "b": 0} {
			match, _, err := tree.First(&verdict.Action{Args: object{"s": strings.Repeat("a", n-1) + end}})
			require.NoError(t, err)
			assert.Equal(t, want, match, n)
		}
	}
}
