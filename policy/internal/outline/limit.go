package outline

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
)

// A Limit is an ordering of what double() makes of the call's arguments. Text
// can make that NaN, for which every ordering is false.
type Limit struct {
	At      int64 // the conversion
	Guard   *Cond
	Arg     string // the argument that is converted, if it is just that
	Negated bool   // the ordering stands under an odd number of !
}

// noteLimits looks at a call whose operands have been walked. first is the
// origin of the first, and the doubles from earlier on are within them.
func (w *walker) noteLimits(e ast.Expr, name string, args []ast.Expr, first origin, earlier int) {
	switch name {
	case "math.isNaN", "math.isFinite":
		w.TestsNaN = true
	case overloads.TypeConvertDouble:
		kind := w.tree.GetType(args[0].ID()).Kind()
		if kind == types.DynKind && slices.ContainsFunc(first.paths, func(path []string) bool { return path[0] == "args" }) ||
			kind == types.StringKind && w.Args {
			w.doubles = append(w.doubles, Limit{At: e.ID(), Guard: w.guard, Arg: w.argument(args[0])})
		}
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		for _, l := range w.doubles[earlier:] {
			l.Negated = w.negated
			w.Limits = append(w.Limits, l)
		}
		w.doubles = w.doubles[:earlier]
	}
}
