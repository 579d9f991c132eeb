// Package outline works out, without running it, what a checked CEL expression
// reads and to which calls it can apply. It errs one way only: an expression
// may read less, and apply to fewer calls, than its outline says.
package outline

import (
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/parser"
)

// An Outline describes one expression.
type Outline struct {
	Cond       *Cond
	Tests      []*Test // all of them, also those within macros
	Reads      []Read
	Sums       []Sum
	Equalities []Equality
	Arg        string // the argument that it is, if it is just that
	Args       bool   // it reads args
	Result     bool   // it reads result
	Constant   bool   // it reads no variable
	Orders     bool   // it has <, <=, > or >=
	Converts   bool   // it calls double(), which can make NaN of text
}

// Any stands in a path for a key that only a run can tell, or for every key.
const Any = "\x00"

// A Read is a look at one key under args, facts or session.
type Read struct {
	// Path starts with the variable. Lists leave no step in it: each element
	// has the path of its list.
	Path     []string
	At       int    // in the source, in runes
	Guard    *Cond  // of the caller alone; where it is No, the read makes no difference
	Optional bool   // a missing key is no error
	Key      string // for an entry of a table in session.seen, CEL for its key, or ""
}

// Of outlines a checked expression.
func Of(tree *ast.AST) *Outline {
	w := walker{Outline: &Outline{Constant: true}, tree: tree, conds: map[int64]*Cond{}}
	w.Cond, w.Arg = w.cond(tree.Expr()), w.argument(tree.Expr())
	w.walk(tree.Expr())
	return w.Outline
}

// KeepCaller lets go of Cond, Sums, and all Tests but those of the tool and the agent.
func (o *Outline) KeepCaller() {
	o.Cond, o.Sums = nil, nil
	o.Tests = slices.Clone(slices.DeleteFunc(o.Tests, func(t *Test) bool { return !t.ofCaller() }))
}

type walker struct {
	*Outline
	tree      *ast.AST
	conds     map[int64]*Cond
	guard     *Cond
	locals    []binding
	localUses int
	lastSum   int64 // its node
}

// at returns where a node starts in the source, in runes.
func (w *walker) at(e ast.Expr) int {
	span, _ := w.tree.SourceInfo().GetOffsetRange(e.ID())
	return int(max(span.Start, 0))
}

type binding struct {
	name string
	origin
}

// An origin is where a value, or an element of it, may have come from.
type origin struct {
	paths [][]string
	texts []string // string literals
}

// maxOrigins keeps nested macros from multiplying paths without end.
const maxOrigins = 256

func (o *origin) add(more origin) {
	for _, path := range more.paths {
		if len(o.paths) < maxOrigins && !slices.ContainsFunc(o.paths, func(p []string) bool { return slices.Equal(p, path) }) {
			o.paths = append(slices.Clip(o.paths), path)
		}
	}
	o.texts = append(o.texts, more.texts[:min(len(more.texts), maxOrigins-len(o.texts))]...)
}

func (w *walker) local(name string) (origin, bool) {
	for _, b := range slices.Backward(w.locals) {
		if b.name == name {
			return b.origin, true
		}
	}
	return origin{}, false
}

// global returns a variable's name without the dot that passes over locals.
func global(e ast.Expr) string { return strings.TrimPrefix(e.AsIdent(), ".") }

// walk follows an expression whose whole value is used.
func (w *walker) walk(e ast.Expr) origin {
	o := w.visit(e)
	for _, path := range o.paths {
		if len(path) == 1 && path[0] != "args" || len(path) <= 3 && path[0] == "session" && path[1] == "seen" {
			w.Reads = append(w.Reads, Read{Path: append(slices.Clip(path), Any), At: w.at(e), Guard: w.guard, Optional: true})
		}
	}
	return o
}

func (w *walker) visit(e ast.Expr) (o origin) {
	switch e.Kind() {
	case ast.LiteralKind:
		if s, ok := e.AsLiteral().(types.String); ok {
			o.texts = []string{string(s)}
		}
	case ast.IdentKind:
		return w.variable(e)
	case ast.SelectKind:
		s := e.AsSelect()
		if o = w.pick(e, s.Operand(), nil, s.FieldName(), s.IsTestOnly()); s.IsTestOnly() {
			return origin{}
		}
	case ast.CallKind:
		return w.call(e)
	case ast.ListKind:
		for _, element := range e.AsList().Elements() {
			o.add(w.walk(element))
		}
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			w.walk(entry.AsMapEntry().Key())
			w.walk(entry.AsMapEntry().Value())
		}
	case ast.StructKind:
		for _, field := range e.AsStruct().Fields() {
			w.walk(field.AsStructField().Value())
		}
	case ast.ComprehensionKind:
		return w.loop(e.AsComprehension())
	}
	return o
}

func (w *walker) variable(e ast.Expr) origin {
	if o, ok := w.local(e.AsIdent()); ok {
		w.localUses++
		return o
	}
	w.Constant = false
	name := global(e)
	w.Args, w.Result = w.Args || name == "args", w.Result || name == "result"
	if name == "args" || name == "facts" || name == "session" || name == "result" {
		return origin{paths: [][]string{{name}}}
	}
	return origin{}
}

func (w *walker) loop(c ast.ComprehensionExpr) origin {
	each, total := w.walk(c.IterRange()), w.walk(c.AccuInit())
	// A loop over a map sees its keys, which have no parts to read.
	if w.tree.GetType(c.IterRange().ID()).Kind() == types.MapKind {
		each = origin{}
	}
	outer := len(w.locals)
	w.locals = append(w.locals, binding{c.AccuVar(), total}, binding{c.IterVar(), each})
	w.walk(c.LoopCondition())
	total.add(w.walk(c.LoopStep()))
	w.locals = append(w.locals[:outer], binding{c.AccuVar(), total})
	result := w.walk(c.Result())
	w.locals = w.locals[:outer]
	return result
}

// pick follows container[key], or container.name if key is nil.
func (w *walker) pick(e, container, key ast.Expr, name string, optional bool) (o origin) {
	from := w.visit(container)
	if e.Kind() == ast.CallKind && e.AsCall().FunctionName() == operators.In {
		w.noteEqualities(from, key)
	}
	optional = optional || w.tree.GetType(container.ID()).TypeName() == types.OptionalType.TypeName()
	names, uses := []string{name}, w.localUses
	keyKind := types.StringKind
	if key != nil {
		keyKind, names = w.tree.GetType(key.ID()).Kind(), w.walk(key).texts
		if key.Kind() != ast.LiteralKind || names == nil {
			names = append(slices.Clip(names), Any)
		} else {
			keyKind = types.StringKind // the checker gives the name in a.?name no type
		}
	}
	for _, path := range from.paths {
		if keyKind != types.StringKind && len(path) > 1 && path[0] != "session" { // it may be a list
			if o.add(origin{paths: [][]string{path}}); keyKind == types.IntKind {
				continue
			}
		}
		r := Read{At: w.at(e), Guard: w.guard, Optional: optional}
		if len(path) == 3 && path[0] == "session" && path[1] == "seen" && uses == w.localUses {
			r.Key = w.source(key, name)
		}
		for _, name := range names[:min(len(names), maxOrigins)] {
			if r.Path = append(slices.Clip(path), name); len(o.paths) < maxOrigins {
				o.paths = append(o.paths, r.Path)
			}
			w.Reads = append(w.Reads, r)
		}
	}
	return o
}

// source writes a key as CEL, or returns "" if it cannot.
func (w *walker) source(key ast.Expr, name string) string {
	if key == nil {
		return strconv.Quote(name)
	}
	text, _ := parser.Unparse(key, w.tree.SourceInfo()) // "" on an error
	return text
}

func (w *walker) call(e ast.Expr) (o origin) {
	name, args := e.AsCall().FunctionName(), Operands(e)
	switch name {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		return w.pick(e, args[0], args[1], "", name != operators.Index)
	case operators.In:
		if kind := w.tree.GetType(args[1].ID()).Kind(); kind == types.MapKind || kind == types.DynKind {
			w.pick(e, args[1], args[0], "", true)
			return o
		}
	case operators.LogicalAnd:
		w.under(w.cond(e), Chain(e, name, nil)...)
		return o
	case operators.LogicalOr:
		w.under(negate(w.cond(e)), Chain(e, name, nil)...)
		return o
	case operators.Conditional:
		w.walk(args[0])
		o = w.under(w.cond(args[0]), args[1])
		o.add(w.under(negate(w.cond(args[0])), args[2]))
		return o
	}
	var from [2]origin
	for i, arg := range args {
		one := w.walk(arg)
		if o.add(origin{paths: one.paths}); i < len(from) {
			from[i] = one
		}
	}
	kind := w.tree.GetType(e.ID()).Kind()
	switch name {
	case operators.Equals, operators.NotEquals:
		w.noteEqualities(from[0], args[1])
		w.noteEqualities(from[1], args[0])
	case operators.In:
		w.noteEqualities(from[0], members(args[1])...)
		w.noteEqualities(from[1], args[0])
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		w.Orders = true
	case overloads.TypeConvertDouble:
		w.Converts = true
	}
	if w.arithmetic(e, name, args, from) {
		return origin{}
	}
	switch kind {
	case types.DynKind, types.ListKind, types.MapKind, types.OpaqueKind:
		return o // such as orValue, slice, or + on lists
	default:
		return origin{}
	}
}

// under walks expressions that make no difference where guard is No.
func (w *walker) under(guard *Cond, parts ...ast.Expr) (o origin) {
	outer := w.guard
	w.guard = Both(guard.OfCaller(), outer)
	for _, part := range parts {
		o.add(w.walk(part))
	}
	w.guard = outer
	return o
}
