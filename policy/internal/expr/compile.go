package expr

import (
	"strconv"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// A compiler turns checked expressions into nodes that share one frame.
type compiler struct {
	program
	nodes    map[string]*node
	patterns map[string]*matcher
	key      []byte
	fold     bool // work constant parts out now

	ast   *ast.AST
	scope []variable // of the macros around the part in hand
}

func (e *Env) compiler() *compiler {
	return &compiler{program: program{numbers: e.numbers}, fold: true,
		nodes: map[string]*node{}, patterns: map[string]*matcher{}}
}

func (c *compiler) root(checked *Checked) *node {
	c.ast = checked.AST()
	return c.compile(c.ast.Expr())
}

func (c *compiler) compile(e ast.Expr) *node {
	switch e.Kind() {
	case ast.LiteralKind:
		return c.literal(e.AsLiteral())
	case ast.IdentKind:
		return c.ident(e)
	case ast.SelectKind:
		sel, how := e.AsSelect(), required
		if sel.IsTestOnly() {
			how = presence
		}
		return c.selection(sel.Operand(), c.literal(types.String(sel.FieldName())), how)
	case ast.ListKind:
		return c.list(e.AsList())
	case ast.MapKind:
		return c.mapLiteral(e.AsMap())
	case ast.StructKind:
		return c.message(e.AsStruct())
	case ast.ComprehensionKind:
		return c.macro(e.AsComprehension())
	}
	call := e.AsCall()
	switch name, args := call.FunctionName(), call.Args(); name {
	case operators.Index:
		return c.selection(args[0], c.compile(args[1]), required)
	case operators.OptIndex, operators.OptSelect:
		return c.selection(args[0], c.compile(args[1]), ifPresent)
	case operators.LogicalAnd, operators.LogicalOr:
		terms := c.terms(name, e, nil)
		return c.node(name, "", terms, (*node).junction)
	case operators.Conditional:
		return c.node(name, "", c.all(args), (*node).conditional)
	case "or", "orValue":
		return c.node(name, "", c.all([]ast.Expr{call.Target(), args[0]}), (*node).otherwise)
	case "dyn":
		return c.compile(args[0])
	}
	return c.call(e)
}

func (c *compiler) all(exprs []ast.Expr) []*node {
	nodes := make([]*node, len(exprs))
	for i, e := range exprs {
		nodes[i] = c.compile(e)
	}
	return nodes
}

// terms appends the operands of a run of && or of ||.
func (c *compiler) terms(op string, e ast.Expr, terms []*node) []*node {
	if e.Kind() != ast.CallKind || e.AsCall().FunctionName() != op {
		return append(terms, c.compile(e))
	}
	for _, arg := range e.AsCall().Args() {
		terms = c.terms(op, arg, terms)
	}
	return terms
}

func spell(v ref.Val) string {
	if s, ok := v.(types.String); ok {
		return strconv.Quote(string(s))
	}
	return types.Format(v)
}

func (c *compiler) literal(v ref.Val) *node {
	text := spell(v)
	return c.node(v.Type().TypeName(), text, nil, func(n *node) {
		n.label = text
		n.set(ofCEL(v))
	})
}

// junction builds && or ||. One deciding term wins over any errors.
func (n *node) junction() {
	n.label = labels(n.args, infixes[n.op])
	terms, decides := n.args, n.op == operators.LogicalOr
	n.run = func(f *frame) value {
		result := ofBool(!decides)
		for _, term := range terms {
			if v := term.run(f); v.is(decides) {
				return v
			} else if v.k != kBool && result.k != kErr {
				result = term.notA(notBool, v)
			}
		}
		return result
	}
}

func (n *node) conditional() {
	test, yes, no := n.args[0], n.args[1], n.args[2]
	n.label = test.operand() + " ? " + yes.operand() + " : " + no.operand()
	n.run = func(f *frame) value {
		switch v := test.run(f); {
		case v.k != kBool:
			return test.notA(notBool, v)
		case v.n != 0:
			return yes.run(f)
		}
		return no.run(f)
	}
}

// otherwise builds or and orValue, which run their argument only if they need it.
func (n *node) otherwise() {
	first, second, unwrap := n.args[0], n.args[1], n.op == "orValue"
	n.label = first.operand() + "." + n.op + "(" + second.label + ")"
	n.run = func(f *frame) value {
		switch v := first.run(f); {
		case v.k >= kSome && unwrap:
			return n.blame(v.unwrap())
		case v.k >= kSome || v.k == kErr:
			return v
		case v.k == kNone:
			return second.run(f)
		default:
			return n.blame(failOn(mismatch, v))
		}
	}
}
