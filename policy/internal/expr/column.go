package expr

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/stilegate/stilegate/verdict"
)

// A column is one sort of check of one place, as at most one term of each rule has it.
type column struct {
	heading
	asking uint64 // the rules that have such a term
	wanted uint64 // those of them that hold on a hit; the others hold without one

	exact  lookup[uint64]
	limits []limit
	starts []start
}

type heading struct {
	place
	how method
}

// A limit holds the rules that a number hits by reaching it.
type limit struct {
	least float64
	rules uint64
}

// A start holds the rules that a text hits by starting with a prefix.
type start struct {
	head, tail uint64 // its first and last eight bytes
	mask       uint64 // of those, if it has fewer
	rules      uint64
	prefix     string
}

// hits is [check.on] for each term of the column.
func (c *column) hits(v value) (rules uint64, known bool) {
	switch c.how {
	case inSet:
		return c.exact.get(v), v.k > kErr
	case inOrder:
		return c.reached(v.float()), v.number() && !v.isNaN()
	case hasPrefix:
		if v.k != kString {
			return 0, false
		}
		return c.started(v.str()), true
	default:
		return c.asking & -v.n, v.k == kBool
	}
}

// on is hits of the column's place. It goes straight from the commonest Go values.
func (c *column) on(a *verdict.Action) (rules uint64, known bool) {
	var text string
	switch c.in {
	case inTool:
		text = a.Tool
	case inRole:
		text = a.Agent.Role
	default:
		v, there := c.entry(a)
		if c.presence {
			return c.asking & -ofBool(there).n, c.how == isTrue
		} else if text, known = v.(string); known {
			break
		} else if n, ok := v.(int64); ok && c.how == inOrder {
			return c.reached(float64(n)), true
		} else if !there {
			return 0, false
		}
		return c.hits(ofGo(v))
	}
	if c.how == inSet {
		return c.exact.strings.get(text), true
	}
	return c.started(text), c.how == hasPrefix
}

func (c *column) reached(n float64) (rules uint64) {
	for _, l := range c.limits {
		if more := rules | l.rules; n >= l.least {
			rules = more
		}
	}
	return rules
}

func (c *column) started(text string) (rules uint64) {
	b, le := unsafe.Slice(unsafe.StringData(text), len(text)), binary.LittleEndian
	for i := range c.starts {
		s := &c.starts[i]
		switch n := max(len(s.prefix), word); {
		case n <= len(b) && n <= 2*word:
			if more := rules | s.rules; ((le.Uint64(b)^s.head)|(le.Uint64(b[n-word:n])^s.tail))&s.mask == 0 {
				rules = more
			}
		case strings.HasPrefix(text, s.prefix):
			rules |= s.rules
		}
	}
	return rules
}

func (c *column) add(p probe, rule uint64) {
	wanted := !p.negated
	switch c.how {
	case inSet:
		for _, key := range p.keys {
			c.exact.put(key, c.exact.get(key)|rule)
		}
	case inOrder:
		least := p.limit
		if p.order[0] == p.order[1] { // the limit itself goes with what is below it
			least = math.Nextafter(least, math.Inf(1))
		}
		c.limits, wanted = append(c.limits, limit{least, rule}), wanted == p.order[2]
	case hasPrefix:
		c.startOf(p.prefix).rules |= rule
	}
	if c.asking |= rule; wanted {
		c.wanted |= rule
	}
}

func (c *column) startOf(prefix string) *start {
	if i := slices.IndexFunc(c.starts, func(s start) bool { return s.prefix == prefix }); i >= 0 {
		return &c.starts[i]
	}
	b, le := make([]byte, max(len(prefix), word)), binary.LittleEndian
	copy(b, prefix)
	c.starts = append(c.starts, start{head: le.Uint64(b), tail: le.Uint64(b[len(b)-word:]), mask: 1<<(8*len(prefix)) - 1, prefix: prefix})
	return &c.starts[len(c.starts)-1]
}
