package expr

import (
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
)

// A term is one operand of a condition's &&. If it has keys, it holds just when
// the answer to its question is one of them.
type term struct {
	node *node
	question
	keys []value
}

type question struct {
	subject *node
	by      test
}

func termsOf(root *node) []term {
	if root.op != operators.LogicalAnd {
		return []term{termOf(root)}
	}
	terms := make([]term, len(root.args))
	for i, n := range root.args {
		terms[i] = termOf(n)
	}
	return terms
}

func termOf(n *node) term {
	t := term{node: n}
	if n.op == operators.LogicalOr {
		for i, arg := range n.args {
			part := termOf(arg)
			if part.keys == nil || i > 0 && part.question != t.question {
				return term{node: n}
			}
			t.question, t.keys = part.question, append(t.keys, part.keys...)
		}
		return t
	}
	if len(n.args) != 2 {
		return t
	}
	switch x, y := n.args[0], n.args[1]; {
	case n.op == overloads.StartsWith && y.value.k == kString:
		t.question, t.keys = question{x, byPrefix}, []value{y.value}
	case n.op == operators.In && x.constant():
		t.question, t.keys = question{y, byItem}, keysOf(operators.Equals, x.value)
	case n.op == operators.Equals && x.constant():
		t.question, t.keys = question{y.raw(), byValue}, keysOf(n.op, x.value)
	case (n.op == operators.Equals || n.op == operators.In) && y.constant():
		t.question, t.keys = question{x.raw(), byValue}, keysOf(n.op, y.value)
	}
	// A fork runs its subject even where the rules would have stopped short of it.
	if t.keys == nil || t.subject.slow || t.subject.loops {
		return term{node: n}
	}
	return t
}
