package expr

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/verdict"
)

// outcomes returns, for each condition that holds or fails, "true" or its error.
func outcomes(tree *Tree, a *verdict.Action) map[int]string {
	all := map[int]string{}
	tree.Each(a, func(i int, err error) bool {
		if all[i] = "true"; err != nil {
			all[i] = err.Error()
		}
		return true
	})
	return all
}

func TestASieveTellsApartPrefixesThatDifferInOneByte(t *testing.T) {
	var texts, sources []string
	for n := range 3 * word {
		same := strings.Repeat("\x00", n)
		texts = append(texts, same)
		for i := range n {
			texts = append(texts, same[:i]+"a"+same[i+1:])
		}
	}
	for _, text := range texts {
		sources = append(sources, fmt.Sprintf("!args.s.startsWith(%q)", text)) // no fork takes a negation
	}
	tree := treeOf(t, sources...)
	require.NotNil(t, tree.root.more)
	for _, text := range texts {
		want := map[int]string{}
		for i, prefix := range texts {
			if !strings.HasPrefix(text, prefix) {
				want[i] = "true"
			}
		}
		require.Equal(t, want, outcomes(tree, &verdict.Action{Args: object{"s": text}}), "%q", text)
	}
}

func TestASieveAgreesWithEachConditionAlone(t *testing.T) {
	var sources []string
	for _, op := range []string{"<", "<=", ">", ">=", "==", "!="} {
		for _, n := range []string{"-1", "0", "0.5", "9007199254740991"} {
			sources = append(sources, "args.v "+op+n, "!(args.v "+op+n+") && args.v < 1")
		}
	}
	sources = append(sources, "args.v", "!args.v", "has(args.v)", "has(args.v) == false", `args.v in [true, "0", 0]`, strings.Repeat("args.v > -2 && ", maxColumns)+"args.v > 0")
	calls := []object{{}}
	for _, v := range []any{-1, int8(-1), uint8(0), float32(0.5), json.Number("0"), int64(math.MinInt64), int64(-1), int64(0), math.Copysign(0, -1), math.SmallestNonzeroFloat64, 0.5, math.Nextafter(0.5, 0), int64(1<<53 - 1),
		int64(1<<53 + 1), uint64(math.MaxUint64), math.Inf(1), math.Inf(-1), math.NaN(), "0", true, false, nil, []any{0}, verdict.Unknown{}} {
		calls = append(calls, object{"v": v})
	}
	for _, source := range sources {
		tree, alone := treeOf(t, source, source), compiled(t, source)
		require.NotEmpty(t, tree.root.columns, source)
		for _, args := range calls {
			a, want := &verdict.Action{Args: args}, map[int]string{}
			if holds, err := alone.Bool(a, nil); err != nil {
				want[0], want[1] = err.Error(), err.Error()
			} else if holds {
				want[0], want[1] = "true", "true"
			}
			require.Equal(t, want, outcomes(tree, a), "%s on %v", source, args)
		}
	}
}

func TestAToolsRulesReadEachPlaceOnce(t *testing.T) {
	w := newWorkload(100)
	tree := treeOf(t, w.sources...)
	require.Len(t, tree.root.forks, 1)
	for _, a := range w.actions {
		b := tree.root.forks[0].exact.strings.get(a.Tool)
		require.Empty(t, b.forks)
		require.Len(t, b.columns, 3, "role, path and amount")
		require.Equal(t, b.all, b.plain, "no rule needs a closure")
	}
}

func TestTheFirstRuleIsFoundOnEitherSideOfASievesEnd(t *testing.T) {
	for _, n := range []int{63, 64, 65, 128, 129} {
		for _, form := range []string{"args.v < %d && args.w != 0", "args.v < %d && args.w + 1 > 1"} { // the second has a rest
			var sources []string
			for i := range n {
				sources = append(sources, fmt.Sprintf(form, i+1))
			}
			tree := treeOf(t, sources...)
			for v := range n + 1 {
				want := v
				if v == n {
					want = -1
				}
				a := &verdict.Action{Args: object{"v": v, "w": 1}}
				match, failed, _ := tree.First(a)
				require.Equal(t, []int{want, -1, n - v}, []int{match, failed, len(outcomes(tree, a))})
				delete(a.Args, "w")
				match, failed, _ = tree.First(a)
				require.Equal(t, []int{-1, want, n - v}, []int{match, failed, len(outcomes(tree, a))})
			}
		}
	}
}

func TestASieveTakesOnlyWhatItIsQuickerAt(t *testing.T) {
	rules := func(n int, form string, share int) *branch {
		var sources []string
		for i := range n {
			sources = append(sources, fmt.Sprintf(form, i/share))
		}
		return &treeOf(t, sources...).root
	}
	require.Empty(t, rules(60, "args.f%d > 5", 1).columns, "no two rules ask the same")
	require.Len(t, rules(60, "args.f%d > 5", 2).columns, maxColumns)
	require.Len(t, rules(16, `args.s.startsWith("/%d/")`, 1).forks, 1, "a fork leaves one of them")
	require.Empty(t, rules(16, `args.s.startsWith("/%d/")`, 4).forks)
}
