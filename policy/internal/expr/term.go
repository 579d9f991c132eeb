package expr

import (
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
)

// A term is one operand of a condition's &&. If it has keys, it holds just when
// the answer to its question is one of them.
type term struct {
	probe probe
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
	q, keys := questionOf(n)
	return term{probeOf(n), q, keys}
}

// questionOf returns no keys for a test that no fork can take.
func questionOf(n *node) (q question, keys []value) {
	if n.op == operators.LogicalOr {
		for i, arg := range n.args {
			asked, more := questionOf(arg)
			if more == nil || i > 0 && asked != q {
				return question{}, nil
			}
			q, keys = asked, append(keys, more...)
		}
		return q, keys
	}
	if len(n.args) != 2 {
		return question{}, nil
	}
	switch x, y := n.args[0], n.args[1]; {
	case n.op == overloads.StartsWith && y.value.k == kString:
		q, keys = question{x, byPrefix}, []value{y.value}
	case n.op == operators.In && x.constant():
		q, keys = question{y, byItem}, keysOf(operators.Equals, x.value)
	case n.op == operators.Equals && x.constant():
		q, keys = question{y.raw(), byValue}, keysOf(n.op, x.value)
	case (n.op == operators.Equals || n.op == operators.In) && y.constant():
		q, keys = question{x.raw(), byValue}, keysOf(n.op, y.value)
	}
	// A fork runs its subject even where the rules would have stopped short of it.
	if keys == nil || q.subject.slow || q.subject.loops {
		return question{}, nil
	}
	return q, keys
}
