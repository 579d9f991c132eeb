package outline

import (
	"regexp"
	"sync"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
)

var textOps = map[string]Op{
	overloads.StartsWith: Prefix, overloads.EndsWith: Suffix, overloads.Contains: Contains, overloads.Matches: Matches,
}

// cond returns the skeleton of a boolean expression.
func (w *walker) cond(e ast.Expr) *Cond {
	c, done := w.conds[e.ID()]
	if !done {
		c = w.skeleton(e)
		w.conds[e.ID()] = c
	}
	return c
}

func (w *walker) skeleton(e ast.Expr) *Cond {
	switch v, _ := Constant(e); v {
	case true:
		return nil
	case false:
		return negate(nil)
	}
	if e.Kind() != ast.CallKind {
		return unknown
	}
	name, args := e.AsCall().FunctionName(), Operands(e)
	switch name {
	case operators.LogicalAnd:
		return w.joined(and, Chain(e, name, nil))
	case operators.LogicalOr:
		return w.joined(or, Chain(e, name, nil))
	case operators.Conditional:
		return w.joined(choice, args)
	case operators.LogicalNot:
		return negate(w.cond(args[0]))
	case operators.Equals:
		return w.compare(args, In, In)
	case operators.NotEquals:
		return negate(w.compare(args, In, In))
	case operators.Less:
		return w.compare(args, Below, Above)
	case operators.GreaterEquals:
		return negate(w.compare(args, Below, Above))
	case operators.Greater:
		return w.compare(args, Above, Below)
	case operators.LessEquals:
		return negate(w.compare(args, Above, Below))
	case operators.In:
		return w.test(args[0], In, args[1], members(args[1]))
	}
	if op, ok := textOps[name]; ok && len(args) == 2 {
		return w.test(args[0], op, args[1], args[1:])
	}
	return unknown
}

func (w *walker) joined(k kind, parts []ast.Expr) *Cond {
	c := &Cond{kind: k, kids: make([]*Cond, len(parts))}
	for i, part := range parts {
		c.kids[i] = w.cond(part)
	}
	return c
}

// Chain flattens a && b && c, or the like.
func Chain(e ast.Expr, name string, parts []ast.Expr) []ast.Expr {
	if e.Kind() != ast.CallKind || e.AsCall().FunctionName() != name {
		return append(parts, e)
	}
	for _, arg := range e.AsCall().Args() {
		parts = Chain(arg, name, parts)
	}
	return parts
}

// Operands returns a call's receiver, if it has one, and its arguments.
func Operands(e ast.Expr) []ast.Expr {
	call := e.AsCall()
	if call.IsMemberFunction() {
		return append([]ast.Expr{call.Target()}, call.Args()...)
	}
	return call.Args()
}

// members returns what `in` looks among, if e is a list or map literal.
func members(e ast.Expr) []ast.Expr {
	if e.Kind() == ast.ListKind {
		return e.AsList().Elements()
	}
	var keys []ast.Expr
	if e.Kind() == ast.MapKind {
		for _, entry := range e.AsMap().Entries() {
			if entry.AsMapEntry().IsOptional() {
				return nil
			}
			keys = append(keys, entry.AsMapEntry().Key())
		}
	}
	return keys
}

func (w *walker) compare(args []ast.Expr, op, mirrored Op) *Cond {
	if args[0].Kind() == ast.LiteralKind {
		return w.test(args[1], mirrored, args[0], args[:1])
	}
	return w.test(args[0], op, args[1], args[1:])
}

func (w *walker) test(subject ast.Expr, op Op, at ast.Expr, constants []ast.Expr) *Cond {
	t := &Test{Field: w.field(subject), Op: op, At: w.at(at), Values: make([]any, 0, len(constants))}
	if t.Field == "" || len(constants) == 0 {
		return unknown
	}
	for _, e := range constants {
		v, ok := Constant(e)
		_, number := v.(float64)
		_, text := v.(string)
		if !ok || (op == Below || op == Above) && !number || op >= Prefix && !text {
			return unknown
		}
		t.Values = append(t.Values, v)
	}
	if op == Matches {
		if t.Field != "tool" { // compiling it again is dear, and nothing would ask
			return unknown
		}
		var err error
		if t.pattern, err = regexp.Compile(t.Values[0].(string)); err != nil {
			return unknown
		}
	}
	if len(t.Values) > 16 {
		t.set = sync.OnceValue(func() map[any]bool {
			set := make(map[any]bool, len(t.Values))
			for _, v := range t.Values {
				set[v] = true
			}
			return set
		})
	}
	w.Tests = append(w.Tests, t)
	return &Cond{kind: leaf, test: t}
}

// field spells a plain chain of selections from a variable, or returns "".
func (w *walker) field(e ast.Expr) string {
	switch e.Kind() {
	case ast.IdentKind:
		if _, local := w.local(e.AsIdent()); !local {
			return global(e)
		}
	case ast.SelectKind:
		if s := e.AsSelect(); !s.IsTestOnly() {
			if parent := w.field(s.Operand()); parent != "" {
				return parent + "." + s.FieldName()
			}
		}
	}
	return ""
}

// argument returns NAME for the expression args.NAME, and otherwise "".
func (w *walker) argument(e ast.Expr) string {
	if s := e.AsSelect(); e.Kind() == ast.SelectKind && !s.IsTestOnly() && w.field(s.Operand()) == "args" {
		return s.FieldName()
	}
	return ""
}

// Constant returns a literal string, boolean, or number that a float64 holds exactly.
func Constant(e ast.Expr) (any, bool) {
	const exact = 1 << 53
	if e.Kind() != ast.LiteralKind {
		return nil, false
	}
	switch v := e.AsLiteral().(type) {
	case types.String:
		return string(v), true
	case types.Bool:
		return bool(v), true
	case types.Double:
		return float64(v), true
	case types.Int:
		return float64(v), -exact < v && v < exact
	case types.Uint:
		return float64(v), v < exact
	}
	return nil, false
}
