package outline

import (
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// A Sum is arithmetic on a value from outside the policy. CEL does not mix
// integers and doubles, so whether it fails depends on that value's type.
type Sum struct {
	At       int
	Guard    *Cond
	Operands [2]Operand
	// Numeric is false for a + that might join two strings or lists.
	Numeric bool
}

// An Operand is one side of a Sum.
type Operand struct {
	Type    string // "integer" or "number" if the checker knows, else ""
	Outside bool   // it comes from the call
	Arg     string // the argument that it is, if it is just that
}

var numberTypes = map[types.Kind]string{types.IntKind: "integer", types.UintKind: "integer", types.DoubleKind: "number"}

// arithmetic records a call that is a Sum, and reports whether it gives a number.
func (w *walker) arithmetic(e ast.Expr, name string, args []ast.Expr, from [2]origin) bool {
	switch name {
	case operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo:
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		if n := len(w.Sums); n > 0 && (w.lastSum == args[0].ID() || w.lastSum == args[1].ID()) {
			w.Sums[n-1].Numeric = true
		}
		return false
	default:
		return false
	}
	sum := Sum{At: w.at(e), Guard: w.guard, Numeric: name != operators.Add}
	for i, arg := range args {
		kind := w.tree.GetType(arg.ID()).Kind()
		o := Operand{Type: numberTypes[kind], Outside: kind == types.DynKind && len(from[i].paths) > 0, Arg: w.argument(arg)}
		if o.Type == "" && kind != types.DynKind {
			return false
		}
		sum.Operands[i], sum.Numeric = o, sum.Numeric || o.Type != ""
	}
	if sum.Operands[0].Outside || sum.Operands[1].Outside {
		w.Sums, w.lastSum = append(w.Sums, sum), e.ID()
	}
	return sum.Numeric
}
