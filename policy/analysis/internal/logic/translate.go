package logic

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"

	"github.com/stilegate/stilegate/policy/internal/outline"
)

func (c *Cond) not() *Cond { return &Cond{c.False, c.True} }

func (r *reader) cond(e ast.Expr) *Cond {
	if v, ok := outline.Constant(e); ok {
		return &Cond{Is(v == true), Is(v == false)}
	}
	var c *Cond
	switch e.Kind() {
	case ast.CallKind:
		c = r.call(e)
	case ast.SelectKind:
		c = r.has(e.AsSelect())
	case ast.ComprehensionKind:
		r.noteLoop(e)
	default:
	}
	if c == nil {
		return boolean(r.subjectOf(e))
	}
	return c
}

func boolean(s *subject) *Cond { return &Cond{s.test(among, true), s.test(among, false)} }

func (r *reader) subjectOf(e ast.Expr) *subject {
	s := r.subject(r.spell(e, true))
	if e.Kind() == ast.CallKind && e.AsCall().FunctionName() == overloads.Size {
		s.whole = true
	}
	return s
}

// has leaves out agent and session, where it means something else.
func (r *reader) has(e ast.SelectExpr) *Cond {
	parent := r.path(e.Operand())
	if root, _, _ := strings.Cut(parent, "."); !e.IsTestOnly() || root != "args" && root != "facts" {
		return nil
	}
	s := r.subject(parent + spellKey(e.FieldName()))
	if parent == "args" || parent == "facts" {
		return &Cond{s.test(present), Not(s.test(present))}
	}
	return &Cond{s.test(present), s.test(absent)}
}

// call returns nil for what it does not understand.
func (r *reader) call(e ast.Expr) *Cond {
	name, args := e.AsCall().FunctionName(), outline.Operands(e)
	switch name {
	case operators.LogicalAnd, operators.LogicalOr:
		var trues, falses []*Formula
		for _, part := range outline.Chain(e, name, nil) {
			c := r.cond(part)
			trues, falses = append(trues, c.True), append(falses, c.False)
		}
		if name == operators.LogicalAnd {
			return &Cond{And(trues...), Or(falses...)}
		}
		return &Cond{Or(trues...), And(falses...)}
	case operators.LogicalNot:
		return r.cond(args[0]).not()
	case operators.Conditional:
		c, a, b := r.cond(args[0]), r.cond(args[1]), r.cond(args[2])
		return &Cond{Or(And(c.True, a.True), And(c.False, b.True)), Or(And(c.True, a.False), And(c.False, b.False))}
	case operators.Equals:
		return r.equal(args[0], args[1])
	case operators.NotEquals:
		return r.equal(args[0], args[1]).not()
	case operators.Less:
		return r.less(args[0], args[1])
	case operators.Greater:
		return r.less(args[1], args[0])
	case operators.GreaterEquals:
		return r.less(args[0], args[1]).not()
	case operators.LessEquals:
		return r.less(args[1], args[0]).not()
	case operators.In:
		return r.in(e, args)
	case overloads.StartsWith, overloads.EndsWith, overloads.Contains, overloads.Matches:
		if part := textOf(args[1]); part != nil {
			return r.textTest(name, r.subjectOf(args[0]), *part)
		}
	}
	return nil
}

// within returns a test that fails outside its domain.
func within(domain, test *Formula) *Cond { return &Cond{test, And(domain, Not(test))} }

func (r *reader) equal(a, b ast.Expr) *Cond {
	if _, ok := constantOf(a); ok {
		a, b = b, a
	}
	if v, ok := constantOf(b); ok {
		s := r.subjectOf(a)
		return within(s.test(defined), s.test(among, v))
	}
	x, y := r.spell(a, true), r.spell(b, true)
	return boolean(r.subject(fmt.Sprintf("equal(%s, %s)", min(x, y), max(x, y))))
}

func (r *reader) less(a, b ast.Expr) *Cond {
	compare := func(s *subject, o op, n float64) *Cond { return within(s.test(isNumber), s.test(o, n)) }
	va, _ := constantOf(a)
	vb, _ := constantOf(b)
	if n, ok := vb.(float64); ok {
		return compare(r.subjectOf(a), below, n)
	} else if n, ok := va.(float64); ok {
		return compare(r.subjectOf(b), above, n)
	}
	x, y, o := r.spell(a, true), r.spell(b, true), below
	if x > y {
		x, y, o = y, x, above
	}
	return compare(r.subject(fmt.Sprintf("order(%s, %s)", x, y)), o, 0)
}

func (r *reader) in(e ast.Expr, args []ast.Expr) *Cond {
	if values, ok := constantsOf(args[1]); ok {
		s := r.subjectOf(args[0])
		return within(s.test(defined), s.test(among, values...))
	}
	label, list := r.labelTest(args)
	if list == "" {
		return nil
	}
	holds := r.subject(spellLabel(label, list)).test(among, true)
	if slices.Contains(r.Relabelled, label) {
		holds = Or(holds, r.subjectOf(e).test(among, true))
	}
	return within(True, holds)
}

func (r *reader) textTest(function string, s *subject, part string) *Cond {
	test, opaque := s.test(prefix, part), r.subject(fmt.Sprintf("open(%s, %s, %q)", function, s.name, part)).test(among, true)
	switch function {
	case overloads.EndsWith:
		test = r.endsWith(s, part)
	case overloads.Matches:
		pattern, err := regexp.Compile(part)
		if err != nil {
			return nil
		}
		test.op, test.pattern, test.open = matches, pattern, opaque
	case overloads.Contains:
		test.op, test.open = contains, opaque
		test = Or(test, s.test(prefix, part), r.endsWith(s, part))
	}
	return within(s.test(isText), test)
}

// noteLoop recognises all and exists by their step, which joins the result so far to the body.
func (r *reader) noteLoop(e ast.Expr) {
	c, s := e.AsComprehension(), r.subjectOf(e)
	if s.loop != nil || c.LoopStep().Kind() != ast.CallKind {
		return
	}
	step := c.LoopStep().AsCall()
	if name := step.FunctionName(); name == operators.LogicalAnd || name == operators.LogicalOr {
		over := fmt.Sprint(name, len(r.locals), r.spell(c.IterRange(), false))
		defer r.bind(c.AccuVar())()
		defer r.bind(c.IterVar())()
		s.loop, r.hasLoops = &loop{over, r.cond(step.Args()[1])}, true
	}
}
