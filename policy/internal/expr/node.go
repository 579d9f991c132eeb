package expr

import (
	"encoding/binary"
	"math"
	"strings"
	"sync/atomic"
)

// A node is one distinct part of the compiled expressions.
type node struct {
	run   func(*frame) value
	value value  // if it is constant
	place place  // if it is one
	check *check // of its first operand, if it is one

	op     string // a CEL function, or a word of the compiler's own
	args   []*node
	label  string // how errors quote it
	faults atomic.Pointer[fault]

	id     uint32
	uses   int32
	weight int32 // the steps that one run takes, its input's size aside
	needs  int32 // the outermost macro variable that it reads, or closed
	costly bool  // worth remembering if it is used twice
	slow   bool  // some part of it always calls cel-go or allocates
	loops  bool  // some part of it is a macro
	safe   bool  // it cannot fail
}

const closed = math.MaxInt32

func (n *node) constant() bool { return n.value.k != kUnset }

// node returns the node for op over args, and has build fill it in if it is
// new. Nodes of one op and args differ by detail.
func (c *compiler) node(op, detail string, args []*node, build func(*node)) *node {
	key := append(append(append(c.key[:0], op...), 0), detail...)
	for _, arg := range args {
		key = binary.LittleEndian.AppendUint32(key, arg.id)
	}
	c.key = binary.LittleEndian.AppendUint32(key, uint32(len(args)))
	n := c.nodes[string(c.key)]
	if n == nil {
		n = &node{op: op, args: args, id: uint32(len(c.nodes)), weight: 1, needs: closed}
		c.nodes[string(c.key)] = n
		foldable := len(args) > 0
		for _, arg := range args {
			n.weight += arg.weight
			n.needs = min(n.needs, arg.needs)
			n.slow = n.slow || arg.slow
			n.loops = n.loops || arg.loops
			foldable = foldable && arg.constant()
		}
		build(n)
		n.label = shorten(n.label)
		if foldable && c.fold && !n.loops {
			n.fold()
		}
	}
	n.uses += 1 + int32(len(c.scope)) // a macro uses its body many times
	return n
}

// fold makes n a constant, unless it fails or is large.
func (n *node) fold() {
	f := &frame{steps: 10_000 + 4*itemCopied*len(n.args)}
	if v := n.run(f); v.k != kErr {
		n.set(v)
	}
}

func (n *node) set(v value) {
	n.value, n.args, n.op, n.check, n.weight = v, nil, "", nil, 1
	n.slow, n.costly, n.safe = false, false, true
	n.run = func(*frame) value { return n.value }
}

func (n *node) shared() bool { return n.costly && n.uses > 1 && n.needs == closed }

// share makes each costly node that is used twice remember its result.
func (c *compiler) share() {
	for _, n := range c.nodes {
		if !n.shared() {
			continue
		}
		slot, run := c.memos, n.run
		c.memos++
		n.run = func(f *frame) value {
			if v := f.memo[slot]; v.k != kUnset {
				return v
			}
			v := run(f)
			f.memo[slot], f.filled = v, append(f.filled, slot)
			return v
		}
	}
}

const maxLabel = 120

func shorten(label string) string {
	if len(label) <= maxLabel {
		return label
	}
	return strings.ToValidUTF8(label[:maxLabel], "") + "…"
}

func labels(nodes []*node, separator string) string {
	var b strings.Builder
	for i, n := range nodes {
		if b.Len() > maxLabel {
			break
		}
		if i > 0 {
			b.WriteString(separator)
		}
		if separator == ", " {
			b.WriteString(n.label)
		} else {
			b.WriteString(n.operand())
		}
	}
	return b.String()
}

// operand returns the label, in brackets if n has an infix operator.
func (n *node) operand() string {
	if _, infix := infixes[n.op]; infix {
		return "(" + n.label + ")"
	}
	return n.label
}

var infixes = map[string]string{
	"_&&_": " && ", "_||_": " || ", "_==_": " == ", "_!=_": " != ", "_<_": " < ", "_<=_": " <= ", "_>_": " > ",
	"_>=_": " >= ", "_+_": " + ", "_-_": " - ", "_*_": " * ", "_/_": " / ", "_%_": " % ", "@in": " in ", "_?_:_": "",
}
