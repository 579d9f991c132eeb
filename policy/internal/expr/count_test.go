package expr

import (
	"testing"

	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/parser"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var operationsIn = map[string]int{
	``:                                     0,
	`tool == "a" && args.n >= 1`:           4,
	`!(args.n != 1) || size(tool) < 2`:     7,
	`tool in ["a.b", 'c||d', 1, 2, 3]`:     2,
	`1 in[1]`:                              2,
	`args.bind + args.inner + args.in_a`:   5,
	`"\"+" + '\\' + ""`:                    2,
	`r"\" + R'\' + br"\" + rB"\" + b"\"+"`: 4,
	`"""a"+"b""" + '''+\'''+'''`:           1,
	"1 // it's + 2\n+ 3 // -":              1,
	`1 + "unfinished + \`:                  1,
}

func TestOperationsAreCountedOutsideTextAndComments(t *testing.T) {
	for source, want := range operationsIn {
		assert.Equal(t, want, Operations(source), source)
	}
}

// No way of writing an expression hides its operations from the count.
func FuzzOperations(f *testing.F) {
	for source := range operationsIn {
		f.Add(source)
	}
	g := newGenerator(3)
	for range 200 {
		f.Add(g.expression('B', 3))
	}
	noMacros := must(parser.NewParser(parser.EnablePrattParser(true), parser.EnableOptionalSyntax(true)))
	f.Fuzz(func(t *testing.T, source string) {
		counted := Operations(source)
		tree, errs := noMacros.Parse(common.NewTextSource(source))
		if len(errs.GetErrors()) > 0 {
			return
		}
		var parsed int
		ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
			if e.Kind() != ast.LiteralKind && e.Kind() != ast.IdentKind {
				parsed++
			}
		}))
		require.GreaterOrEqual(t, counted, parsed, source)
	})
}
