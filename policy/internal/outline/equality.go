package outline

import "cel.dev/cel-go/common/ast"

// An Equality is a test of whether a part of the arguments is a constant.
type Equality struct {
	Path  []string // as in a Read
	Guard *Cond
	Value any // a string, boolean or float64
}

func (w *walker) noteEqualities(subject origin, others ...ast.Expr) {
	for _, e := range others {
		v, constant := Constant(e)
		for _, path := range subject.paths {
			if constant && len(path) > 1 && path[0] == "args" {
				w.Equalities = append(w.Equalities, Equality{path, w.guard, v})
			}
		}
	}
}
