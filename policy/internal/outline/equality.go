package outline

import "cel.dev/cel-go/common/ast"

// An Equality is a test of whether a part of the arguments is among constants.
type Equality struct {
	Path   []string // as in a Read
	Guard  *Cond
	Values []any // strings, booleans and float64s
}

func (w *walker) noteEqualities(subject origin, others ...ast.Expr) {
	var values []any
	for _, e := range others {
		if v, constant := Constant(e); constant {
			values = append(values, v)
		}
	}
	for _, path := range subject.paths {
		if values != nil && len(path) > 1 && path[0] == "args" {
			w.Equalities = append(w.Equalities, Equality{path, w.guard, values})
		}
	}
}
