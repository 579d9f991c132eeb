package canon

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// subscript walks an array's index, and reports whether it means all elements.
func (w *walker) subscript(index syntax.ArithmExpr, in *state) (whole bool) {
	if node, ok := index.(*syntax.Word); ok && (node.Lit() == "@" || node.Lit() == "*") {
		return true
	}
	w.arithmetic(index, in)
	return false
}

func (w *walker) arithmetic(expr syntax.ArithmExpr, in *state) {
	defer w.leave()
	if !w.enter() {
		return
	}
	switch x := expr.(type) {
	case nil:
	case *syntax.Word:
		w.inText++
		w.substitutions(x.Parts, true, in)
		w.inText--
		w.evaluated(x)
	case *syntax.ParenArithm:
		w.arithmetic(x.X, in)
	case *syntax.UnaryArithm:
		if x.Op == syntax.Inc || x.Op == syntax.Dec {
			w.counted(x.X)
		}
		w.arithmetic(x.X, in)
	case *syntax.BinaryArithm:
		if op := x.Op.String(); strings.HasSuffix(op, "=") && op != "==" && op != "!=" && op != "<=" && op != ">=" {
			w.counted(x.X)
		}
		w.arithmetic(x.X, in)
		w.arithmetic(x.Y, in)
	default:
		w.misread("this arithmetic")
	}
}

// counted notes that arithmetic assigns to a variable.
func (w *walker) counted(target syntax.ArithmExpr) {
	name := ""
	if node, ok := target.(*syntax.Word); ok && len(node.Parts) == 1 {
		if name = node.Lit(); name == "" {
			if p, ok := node.Parts[0].(*syntax.ParamExp); ok && p.Param != nil && !p.Dollar.IsValid() {
				name, w.arrays = p.Param.Value, append(w.arrays, p.Param.Value)
			}
		}
	}
	w.assignInPassing(assignment{name: name, value: word{shape: single}, number: true})
}

// let differs from (( )) in that its words are a command's: they can redirect, and match files.
func (w *walker) let(c *syntax.LetClause, in *state) {
	if w.bashOrFails(true); strings.ContainsAny(w.text(c), "<>|&*?[(#") {
		w.opaque("the words of let cannot be told from redirections and patterns: use (( ))")
	}
	for _, expr := range c.Exprs {
		w.arithmetic(expr, in)
	}
}

func (w *walker) testExpr(expr syntax.TestExpr, in *state) {
	defer w.leave()
	if !w.enter() {
		return
	}
	switch x := expr.(type) {
	case *syntax.Word:
		w.substitutions(x.Parts, false, in)
	case *syntax.ParenTest:
		w.testExpr(x.X, in)
	case *syntax.UnaryTest:
		if name, ok := x.X.(*syntax.Word); x.Op == syntax.TsVarSet && (!ok || !syntax.ValidName(w.read(name).text) || w.read(name).shape != literal) {
			w.opaque(whyName)
		}
		w.testExpr(x.X, in)
	case *syntax.BinaryTest:
		for _, side := range [...]syntax.TestExpr{x.X, x.Y} {
			w.testExpr(side, in)
			switch x.Op {
			case syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr:
				node, _ := side.(*syntax.Word)
				w.evaluated(node)
			}
		}
	}
}
