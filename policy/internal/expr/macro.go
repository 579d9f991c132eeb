package expr

import (
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// A variable is a name that a macro binds.
type variable struct {
	name string
	node *node
}

// macro compiles a comprehension. The parser makes them only from the macros of
// the dialect, each of which is known by the operator of its step.
func (c *compiler) macro(e ast.ComprehensionExpr) *node {
	if e.LoopStep().Kind() != ast.CallKind { // optMap and sortBy name a value, and do not loop
		return c.binder("bind", e.AccuVar(), e.AccuInit(), e.Result())
	}
	name, over := e.IterVar(), e.IterRange()
	step := e.LoopStep().AsCall()
	added := func(sum ast.Expr) ast.Expr { return sum.AsCall().Args()[1].AsList().Elements()[0] }
	switch args := step.Args(); {
	case step.FunctionName() == operators.LogicalAnd:
		return c.binder("all", name, over, args[1])
	case step.FunctionName() == operators.LogicalOr:
		return c.binder("exists", name, over, args[1])
	case step.FunctionName() == operators.Add:
		return c.binder("map", name, over, added(e.LoopStep()))
	case e.AccuInit().Kind() == ast.ListKind:
		return c.binder("filter", name, over, args[0], added(args[1]))
	default:
		return c.binder("exists_one", name, over, args[0])
	}
}

// binder compiles a macro whose body sees a variable that comes from source.
func (c *compiler) binder(op, name string, source ast.Expr, body ...ast.Expr) *node {
	from, slot := c.compile(source), len(c.scope)
	c.vars = max(c.vars, slot+1)
	detail := strconv.Itoa(slot)
	item := c.node("variable", detail+strconv.FormatBool(op == "bind"), []*node{from}, func(n *node) {
		n.needs, n.weight, n.loops = int32(slot), 1, true
		if n.label = from.label; op != "bind" {
			n.label = from.operand() + "[*]"
		}
		n.run = func(f *frame) value { return n.blame(f.vars[slot]) }
	})
	c.scope = append(c.scope, variable{name, item})
	args := append([]*node{from}, c.all(body)...)
	c.scope = c.scope[:slot]

	return c.node("macro "+op, detail, args, func(n *node) {
		n.label, n.costly, n.loops = from.operand()+"."+op+"(…)", true, true
		if int(n.needs) >= slot {
			n.needs = closed
		}
		l := loop{from, slot, int(n.weight - from.weight)}
		var run func(*frame) value
		switch op {
		case "bind":
			run = func(f *frame) value {
				f.vars[slot] = from.run(f)
				return args[1].run(f)
			}
		case "all", "exists":
			run = l.quantifier(args[1], op == "exists")
		case "exists_one":
			run = l.exactlyOne(args[1])
		case "map":
			run = l.collect(nil, args[1])
		case "filter":
			run = l.collect(args[1], args[2])
		}
		n.run = func(f *frame) value {
			v := run(f)
			f.vars[slot] = value{}
			return n.blame(v)
		}
	})
}

// A loop is a macro over the items of a list or the keys of a map.
type loop struct {
	over   *node
	slot   int
	weight int // the steps of one turn
}

// items returns a list to loop over, or an error.
func (l loop) items(f *frame, ordered bool) value {
	switch v := l.over.run(f); {
	case v.k == kList:
		return v
	case v.k == kMap:
		keys, ok := f.keys(v)
		if !ok {
			return fail(tooCostly)
		}
		if ordered { // the same call must get the same verdict each time
			f.steps -= len(keys) * itemBuilt
			slices.SortFunc(keys, byKey)
		}
		return ofSlice(keys)
	case v.k == kString && v.n == 0, v.k == kOther && emptyBytes(v): // as in cel-go
		return ofSlice([]value(nil))
	default:
		return l.over.notA(notIterable, v)
	}
}

func emptyBytes(v value) bool {
	b, ok := v.x.(types.Bytes)
	return ok && len(b) == 0
}

func byKey(a, b value) int {
	if a.k != b.k {
		return int(a.k) - int(b.k)
	}
	if a.k == kString {
		return strings.Compare(a.str(), b.str())
	}
	c, _ := order(a, b)
	return c
}

// turn moves to item i, and reports whether there are steps left for it.
func (l loop) turn(f *frame, items value, i int) bool {
	f.vars[l.slot] = items.at(i)
	return f.spend(l.weight)
}

// quantifier is all or exists. One deciding item wins over any errors.
func (l loop) quantifier(test *node, decides bool) func(*frame) value {
	return func(f *frame) value {
		items := l.items(f, false)
		if items.k == kErr {
			return items
		}
		result := ofBool(!decides)
		for i := range items.len() {
			if !l.turn(f, items, i) {
				return fail(tooCostly)
			}
			if v := test.run(f); v.is(decides) {
				return v
			} else if v.k != kBool && result.k != kErr {
				result = test.notA(notBool, v)
			}
		}
		return result
	}
}

func (l loop) exactlyOne(test *node) func(*frame) value {
	return func(f *frame) value {
		items := l.items(f, false)
		if items.k == kErr {
			return items
		}
		var count uint64
		for i := range items.len() {
			if !l.turn(f, items, i) {
				return fail(tooCostly)
			}
			v := test.run(f)
			if v.k != kBool {
				return test.notA(notBool, v)
			}
			count += v.n
		}
		return ofBool(count == 1)
	}
}

// collect is map and filter. A nil test keeps every item.
func (l loop) collect(test, transform *node) func(*frame) value {
	return func(f *frame) value {
		items := l.items(f, true)
		if items.k == kErr {
			return items
		}
		kept, ok := f.newValues(items.len())
		if !ok {
			return fail(tooCostly)
		}
		kept = kept[:0]
		for i := range items.len() {
			if !l.turn(f, items, i) {
				return fail(tooCostly)
			}
			if test != nil {
				if v := test.run(f); v.k != kBool {
					return test.notA(notBool, v)
				} else if v.n == 0 {
					continue
				}
			}
			v := transform.run(f)
			if v.k == kErr {
				return v
			}
			kept = append(kept, v)
		}
		return ofSlice(kept)
	}
}
