package expr

import (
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
	sources = append(sources, "args.v", "!args.v", "has(args.v)", `args.v in [true, "0", 0]`, strings.Repeat("args.v > -2 && ", maxColumns)+"args.v > 0")
	calls := []object{{}}
	for _, v := range []any{-1, int64(-1), int64(0), math.Copysign(0, -1), math.SmallestNonzeroFloat64, 0.5, math.Nextafter(0.5, 0), int64(1<<53 - 1),
		int64(1<<53 + 1), uint64(math.MaxUint64), math.Inf(1), math.Inf(-1), math.NaN(), "0", true, false, nil, []any{0}, verdict.Unknown{}} {
		calls = append(calls, object{"v": v})
	}
	for _, source := range sources {
		tree, alone := treeOf(t, source), compiled(t, source)
		require.NotEmpty(t, tree.root.columns, source)
		for _, args := range calls {
			a, want := &verdict.Action{Args: args}, map[int]string{}
			if holds, err := alone.Bool(a, nil); err != nil {
				want[0] = err.Error()
			} else if holds {
				want[0] = "true"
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
