package expr

import (
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
)

// specialise gives the commonest tests against a constant closures of their own.
func (n *node) specialise() {
	if len(n.args) != 2 || !n.args[1].constant() {
		return
	}
	subject, fixed := n.args[0].raw(), n.args[1].value
	if r, ok := relations[n.op]; ok && fixed.small() {
		n.limit(subject, r, fixed.float())
	} else if n.op == overloads.StartsWith && fixed.k == kString {
		n.prefix(subject, fixed.str())
	} else if keys := keysOf(n.op, fixed); keys != nil {
		n.oneOf(subject, keys, n.op != operators.NotEquals)
	}
}

func (n *node) limit(subject *node, r relation, limit float64) {
	n.run = func(f *frame) value {
		v := subject.run(f)
		if !v.number() {
			return n.notA(mismatch, v)
		}
		switch d := v.float(); {
		case d < limit:
			return ofBool(r[0])
		case d > limit:
			return ofBool(r[2])
		default:
			return ofBool(r[1] && d == limit) // it may be NaN
		}
	}
}

func (n *node) prefix(subject *node, prefix string) {
	n.run = func(f *frame) value {
		v := subject.run(f)
		if v.k != kString {
			return n.notA(mismatch, v)
		}
		return ofBool(strings.HasPrefix(v.str(), prefix))
	}
}

func (n *node) oneOf(subject *node, keys []value, want bool) {
	set := new(lookup[bool])
	for _, key := range keys {
		set.put(key, true)
	}
	n.costly = false
	n.run = func(f *frame) value {
		v := subject.run(f)
		if v.k == kErr {
			return v
		}
		return ofBool(set.get(v) == want)
	}
}
