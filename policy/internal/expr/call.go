package expr

import (
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
)

// An operation is a function of one or two values, neither an error. For one,
// y is kUnset. It returns kUnset for operands that it leaves to cel-go.
type operation func(f *frame, x, y value) value

// A signature is a function's name and its number of operands, target included.
type signature struct {
	name  string
	arity int
}

var operations = map[signature]operation{
	{operators.Equals, 2}:        func(f *frame, x, y value) value { return f.equal(x, y, 0) },
	{operators.NotEquals, 2}:     func(f *frame, x, y value) value { return negate(f.equal(x, y, 0)) },
	{operators.Less, 2}:          relations[operators.Less].apply,
	{operators.LessEquals, 2}:    relations[operators.LessEquals].apply,
	{operators.Greater, 2}:       relations[operators.Greater].apply,
	{operators.GreaterEquals, 2}: relations[operators.GreaterEquals].apply,
	{operators.In, 2}:            (*frame).member,
	{operators.Add, 2}:           add,
	{operators.Subtract, 2}:      subtract,
	{operators.Multiply, 2}:      multiply,
	{operators.Divide, 2}:        divide,
	{operators.Modulo, 2}:        modulo,
	{operators.Negate, 1}:        minus,
	{"size", 1}:                  size,
	{"type", 1}:                  typeOf,
	{"int", 1}:                   toInt,
	{"double", 1}:                toDouble,
	{"string", 1}:                toString,
	{"contains", 2}:              contains,
	{"startsWith", 2}:            startsWith,
	{"endsWith", 2}:              endsWith,
	{"lowerAscii", 1}:            recase('A', 'Z'),
	{"upperAscii", 1}:            recase('a', 'z'),
	{"trim", 1}:                  trim,
	{"split", 2}:                 split,
	{"join", 1}:                  func(f *frame, x, _ value) value { return join(f, x, ofString("")) },
	{"join", 2}:                  join,
	{"first", 1}:                 func(f *frame, x, _ value) value { return f.end(x, 0) },
	{"last", 1}:                  func(f *frame, x, _ value) value { return f.end(x, x.len()-1) },
	{"sets.contains", 2}:         func(f *frame, x, y value) value { return f.members(y, x, false) },
	{"sets.intersects", 2}:       func(f *frame, x, y value) value { return f.members(x, y, true) },
	{"optional.of", 1}:           func(f *frame, x, _ value) value { return f.wrap(x) },
	{"hasValue", 1}:              hasValue,
	{"value", 1}:                 valueOf,
}

// longOperations take three operands.
var longOperations = map[signature]func(f *frame, x, y, z value) value{
	{"replace", 3}: replace,
	{"slice", 3}:   slice,
}

// cheap holds the functions that are as quick to run again as to remember.
var cheap = map[string]bool{
	operators.Equals: true, operators.NotEquals: true, operators.Less: true, operators.LessEquals: true,
	operators.Greater: true, operators.GreaterEquals: true, operators.LogicalNot: true,
	overloads.StartsWith: true, overloads.EndsWith: true,
}

// call compiles a call of a function that needs all of its operands.
func (c *compiler) call(e ast.Expr) *node {
	call := e.AsCall()
	name, exprs := call.FunctionName(), call.Args()
	if call.IsMemberFunction() {
		exprs = append([]ast.Expr{call.Target()}, exprs...)
	}
	var overload string
	if ids := c.ast.GetOverloadIDs(e.ID()); len(ids) == 1 {
		overload = ids[0]
	}
	return c.node(name, overload, c.all(exprs), func(n *node) {
		n.label, n.costly = callLabel(name, n.args, call.IsMemberFunction()), !cheap[name]
		general := dialect().functions[name].bind(overload)
		if name == operators.LogicalNot {
			n.negation(general)
			return
		}
		op := c.operation(n)
		if op == nil {
			n.callMany(longOperations[signature{name, len(exprs)}], general)
			return
		}
		n.callFew(general.guard(op), general)
		if n.check = c.checkOf(n); n.check != nil && n.check.how != fitsPattern {
			n.checked(op)
		}
	})
}

// operation returns the operation for n, if it has one.
func (c *compiler) operation(n *node) operation {
	if n.op == overloads.Matches && n.args[1].value.k == kString {
		return c.pattern(n.args[1].value.str())
	}
	if op := clock(n); op != nil {
		return op
	}
	return operations[signature{n.op, len(n.args)}]
}

func (n *node) negation(general *binding) {
	operand := n.args[0]
	n.run = func(f *frame) value {
		v := operand.run(f)
		if v.k == kBool || v.k == kErr {
			return negate(v)
		}
		return n.blame(general.call(f, []value{v}))
	}
}

func (n *node) callFew(op operation, general *binding) {
	first, arity := n.args[0], len(n.args)
	second := n.args[arity-1]
	n.run = func(f *frame) value {
		x, y := first.run(f), value{}
		if x.k == kErr {
			return x
		}
		if arity == 2 {
			if y = second.value; y.k == kUnset {
				y = second.run(f)
			}
			if y.k == kErr {
				return y
			}
		}
		v := op(f, x, y)
		if v.k == kUnset {
			v = general.call(f, []value{x, y}[:arity])
		}
		return n.blame(v)
	}
}

// checked spares a call whose check can tell the rest of its work.
func (n *node) checked(op operation) {
	subject, check := n.args[0].raw(), n.check
	n.costly = false
	n.run = func(f *frame) value {
		v := subject.run(f)
		if holds, known := check.on(v); known {
			return ofBool(holds != check.negated)
		} else if v.isNaN() && check.how == inOrder {
			return n.blame(op(f, v, n.args[1].value))
		}
		return n.notA(mismatch, v)
	}
}

func (n *node) callMany(op func(f *frame, x, y, z value) value, general *binding) {
	args := n.args
	n.slow = n.slow || op == nil
	n.run = func(f *frame) value {
		operands := make([]value, 0, 4)
		for _, arg := range args {
			v := arg.run(f)
			if v.k == kErr {
				return v
			}
			operands = append(operands, v)
		}
		var v value
		if op != nil {
			v = op(f, operands[0], operands[1], operands[2])
		}
		if v.k == kUnset {
			v = general.call(f, operands)
		}
		return n.blame(v)
	}
	if n.op == "optional.none" {
		n.set(value{k: kNone})
	}
}

func callLabel(name string, args []*node, member bool) string {
	if infix, ok := infixes[name]; ok {
		return labels(args, infix)
	}
	if name == operators.LogicalNot || name == operators.Negate {
		return name[:1] + args[0].operand()
	}
	name = strings.ReplaceAll(name, "@", "")
	if member {
		name, args = args[0].operand()+"."+name, args[1:]
	}
	return name + "(" + labels(args, ", ") + ")"
}
