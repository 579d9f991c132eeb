package logic

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"

	"github.com/stilegate/stilegate/policy/internal/outline"
)

// A reader works on one expression.
type reader struct {
	*View
	tree   *ast.AST
	locals []string
	reach  *outline.Outline
}

func (v *View) read(source string) (*reader, ast.Expr) {
	checked, err := v.env.CheckResult(source)
	if err != nil {
		panic(fmt.Sprintf("logic: %q is from no compiled policy: %v", source, err))
	}
	return &reader{View: v, tree: checked.AST()}, checked.AST().Expr()
}

// loose lists the functions to which 2 and 2.0 are the same.
var loose = []string{
	operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
	operators.In, operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, overloads.TypeConvertDouble,
	overloads.Size, overloads.StartsWith, overloads.EndsWith, overloads.Contains, overloads.Matches,
}

// spell writes an expression in one way, whatever its layout, the names of its
// loop variables, and the order of parts whose order does not count. byValue
// says that the type of a number makes no difference here.
func (r *reader) spell(e ast.Expr, byValue bool) string {
	if path := r.path(e); path != "" {
		return r.qualify(path, byValue)
	}
	switch e.Kind() {
	case ast.LiteralKind:
		if v, ok := constantOf(e); ok && byValue {
			return "(" + spellConstant(v) + ")"
		}
		return fmt.Sprintf("%s(%q)", e.AsLiteral().Type().TypeName(), fmt.Sprint(e.AsLiteral().Value()))
	case ast.SelectKind:
		s := e.AsSelect()
		if parent := r.path(s.Operand()); parent != "" {
			return "has(" + r.qualify(parent+spellKey(s.FieldName()), true) + ")"
		}
		return fmt.Sprintf("select(%s, %s, %t)", r.spell(s.Operand(), byValue), s.FieldName(), s.IsTestOnly())
	case ast.CallKind:
		return r.spellCall(e, byValue)
	case ast.ListKind:
		return fmt.Sprintf("list(%s; %v)", strings.Join(r.spellAll(e.AsList().Elements(), false), ", "), e.AsList().OptionalIndices())
	case ast.MapKind:
		var entries []string
		for _, entry := range e.AsMap().Entries() {
			m := entry.AsMapEntry()
			entries = append(entries, fmt.Sprintf("%s: %s %t", r.spell(m.Key(), false), r.spell(m.Value(), false), m.IsOptional()))
		}
		return "map(" + strings.Join(entries, ", ") + ")"
	case ast.ComprehensionKind:
		c := e.AsComprehension()
		head := r.spell(c.IterRange(), false) + "; " + r.spell(c.AccuInit(), false)
		defer r.bind(c.AccuVar())()
		result := r.spell(c.Result(), false)
		defer r.bind(c.IterVar())()
		return fmt.Sprintf("loop(%s; %s; %s; %s)", head, r.spell(c.LoopCondition(), false), r.spell(c.LoopStep(), false), result)
	default: // a message, which is like no other
		return fmt.Sprintf("message(%p, %d)", r.tree, e.ID())
	}
}

func (r *reader) bind(name string) (unbind func()) {
	r.locals = append(r.locals, name)
	return func() { r.locals = r.locals[:len(r.locals)-1] }
}

func (r *reader) spellAll(list []ast.Expr, byValue bool) []string {
	parts := make([]string, len(list))
	for i, e := range list {
		parts[i] = r.spell(e, byValue)
	}
	return parts
}

func (r *reader) spellCall(e ast.Expr, byValue bool) string {
	name, args := e.AsCall().FunctionName(), outline.Operands(e)
	var parts []string
	switch name {
	case operators.LogicalAnd, operators.LogicalOr:
		parts = slices.Compact(slices.Sorted(slices.Values(r.spellAll(outline.Chain(e, name, nil), true))))
	case operators.Equals, operators.NotEquals:
		parts = slices.Sorted(slices.Values(r.spellAll(args, true)))
	case operators.OptSelect, operators.OptIndex:
		if parent, key := r.path(args[0]), textOf(args[1]); parent != "" && key != nil {
			return "optional(" + r.qualify(parent+spellKey(*key), byValue) + ")"
		}
	case operators.In:
		if label, in := r.labelTest(args); in != "" && !slices.Contains(r.Relabelled, label) {
			return spellLabel(label, in)
		}
		if values, ok := constantsOf(args[1]); ok {
			for _, v := range values {
				parts = append(parts, spellConstant(v))
			}
			return fmt.Sprintf("among(%s; %s)", r.spell(args[0], true), strings.Join(slices.Sorted(slices.Values(parts)), ", "))
		}
	}
	if parts == nil {
		parts = r.spellAll(args, slices.Contains(loose, name) || byValue && name == "orValue")
	}
	return name + "(" + strings.Join(parts, ", ") + ")"
}

// labelTest takes apart `"x" in session.labels`, or `in carried`.
func (r *reader) labelTest(args []ast.Expr) (label, in string) {
	if text, path := textOf(args[0]), r.path(args[1]); text != nil && (path == "session.labels" || path == "carried") {
		return *text, path
	}
	return "", ""
}

func spellLabel(label, in string) string { return fmt.Sprintf("labelled(%q, %s)", label, in) }

// path spells a chain of fixed keys from a variable, or returns "".
func (r *reader) path(e ast.Expr) string {
	var parent ast.Expr
	var key *string
	switch {
	case e.Kind() == ast.IdentKind:
		for i, local := range slices.Backward(r.locals) {
			if local == e.AsIdent() {
				return "#" + strconv.Itoa(i)
			}
		}
		return strings.TrimPrefix(e.AsIdent(), ".")
	case e.Kind() == ast.SelectKind && !e.AsSelect().IsTestOnly():
		parent, key = e.AsSelect().Operand(), new(e.AsSelect().FieldName())
	case e.Kind() == ast.CallKind && e.AsCall().FunctionName() == operators.Index:
		parent, key = e.AsCall().Args()[0], textOf(e.AsCall().Args()[1])
	}
	if key != nil {
		if path := r.path(parent); path != "" {
			return path + spellKey(*key)
		}
	}
	return ""
}

var identifier = regexp.MustCompile(`^\w+$`)

// Table returns the path of a table of session.seen, for [View.Marked].
func Table(name string) string { return "session.seen" + spellKey(name) }

func spellKey(key string) string {
	if identifier.MatchString(key) {
		return "." + key
	}
	return "." + strconv.Quote(key)
}

// qualify adds to a path all else that its value depends on.
func (r *reader) qualify(path string, byValue bool) string {
	overlaps := func(part string) bool {
		return strings.HasPrefix(path+".", part+".") || strings.HasPrefix(part, path+".")
	}
	if slices.ContainsFunc(r.Marked, overlaps) || len(r.Relabelled) > 0 && (overlaps("session.labels") || overlaps("carried")) {
		return path + Mark
	}
	if byValue {
		return path
	}
	var kinds []string
	for _, n := range r.numbers[path] {
		if r.reach == nil {
			r.reach = outline.Of(r.tree)
		}
		if r.reach.Cond.Admits("tool", n.tool) {
			kinds = append(kinds, n.spelling)
		}
	}
	if kinds == nil {
		return path
	}
	return fmt.Sprintf("typed(%s; %s)", path, strings.Join(slices.Sorted(slices.Values(kinds)), ", "))
}

func textOf(e ast.Expr) *string {
	if v, ok := outline.Constant(e); ok {
		if text, ok := v.(string); ok {
			return &text
		}
	}
	return nil
}

func constantOf(e ast.Expr) (any, bool) {
	if e.Kind() == ast.LiteralKind && e.AsLiteral() == types.NullValue {
		return nil, true
	}
	return outline.Constant(e)
}

// constantsOf returns the items of a list of constants that is not empty.
func constantsOf(e ast.Expr) (values []any, ok bool) {
	if e.Kind() != ast.ListKind {
		return nil, false
	}
	for _, item := range e.AsList().Elements() {
		v, ok := constantOf(item)
		if !ok {
			return nil, false
		}
		values = append(values, v)
	}
	return values, values != nil
}

func spellConstant(v any) string {
	if v == nil {
		return "null"
	}
	return fmt.Sprintf("%#v", v)
}
