package expr

import (
	"math"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
)

// A check is one of the commonest tests of a value against a constant. It is
// data, so that a tree can run it without a closure or a frame.
type check struct {
	how     method
	negated bool
	order   relation
	limit   float64
	prefix  string
	keys    []value
	set     *lookup[bool] // of keys, unless there is just one
	pattern *dfa
}

type method uint8

const (
	isTrue method = iota
	inOrder
	hasPrefix
	inSet
	fitsPattern
)

// maxUncounted is the longest text that is matched without counting steps.
const maxUncounted = 1 << 12

// on reports whether v passes, negation aside. It cannot tell for an error, a value of the
// wrong type, NaN, or a long text that needs its steps counted.
func (c *check) on(v value) (holds, known bool) {
	switch c.how {
	case isTrue:
		holds, known = v.n != 0, v.k == kBool
	case inOrder:
		d := v.float()
		holds, known = d < c.limit && c.order[0] || d == c.limit && c.order[1] || d > c.limit && c.order[2], v.number() && !math.IsNaN(d)
	case hasPrefix:
		known = v.k == kString
		holds = known && strings.HasPrefix(v.str(), c.prefix)
	case inSet:
		if known = v.k > kErr; c.set != nil {
			holds = c.set.get(v)
		} else {
			holds = sameKey(c.keys[0], v)
		}
	case fitsPattern:
		known = v.k == kString && v.len() <= maxUncounted
		holds = known && c.pattern.match(v.str())
	}
	return holds, known
}

// checkOf returns the check that a call makes of its first operand, or nil.
func (c *compiler) checkOf(n *node) *check {
	if len(n.args) != 2 || !n.args[1].constant() {
		return nil
	}
	fixed := n.args[1].value
	if r, ok := relations[n.op]; ok && fixed.small() {
		return &check{how: inOrder, order: r, limit: fixed.float()}
	}
	if keys := keysOf(n.op, fixed); keys != nil {
		return among(keys, n.op == operators.NotEquals)
	}
	switch {
	case fixed.k != kString:
	case n.op == overloads.StartsWith:
		return &check{how: hasPrefix, prefix: fixed.str()}
	case n.op == overloads.Matches:
		if m := c.patterns[fixed.str()]; m != nil && m.dfa != nil {
			return &check{how: fitsPattern, pattern: m.dfa}
		}
	}
	return nil
}

func among(keys []value, negated bool) *check {
	c := &check{how: inSet, keys: keys, negated: negated}
	if len(keys) != 1 {
		c.set = new(lookup[bool])
		for _, key := range keys {
			c.set.put(key, true)
		}
	}
	return c
}
