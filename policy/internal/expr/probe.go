package expr

import (
	"cel.dev/cel-go/common/operators"

	"github.com/stilegate/stilegate/verdict"
)

// A place is a part of an action that can be read without a frame.
type place struct {
	in       part
	presence bool // it is whether the key is there
	key      string
}

type part uint8

const (
	nowhere part = iota
	inTool
	inRole
	inArgs
	inFacts
)

// read returns kUnset for a missing key, and for nowhere.
func (p *place) read(a *verdict.Action) value {
	switch p.in {
	case nowhere:
		return value{}
	case inTool:
		return ofString(a.Tool)
	case inRole:
		return ofString(a.Agent.Role)
	}
	switch v, ok := p.entry(a); {
	case p.presence:
		return ofBool(ok)
	case ok:
		return ofGo(v)
	}
	return value{}
}

// entry looks up a place in the arguments or the facts.
func (p *place) entry(a *verdict.Action) (v any, ok bool) {
	from := a.Args
	if p.in == inFacts {
		from = a.Facts
	}
	v, ok = from[p.key]
	return v, ok
}

// A probe is a term of a rule. Most are a check of a place, and need their node
// only for what the check cannot tell.
type probe struct {
	place
	*check
	negated bool // by the check itself, or by a ! around it
	node    *node
}

var truth = &check{how: isTrue}

func probeOf(n *node) probe {
	switch {
	case n.op == operators.LogicalNot:
		p := probeOf(n.args[0])
		p.negated, p.node = !p.negated, n
		return p
	case n.op == operators.LogicalOr:
		if q, keys := questionOf(n); keys != nil && q.by == byValue && q.subject.place.in != nowhere && len(keys) <= maxKeys {
			return probe{q.subject.place, among(keys, false), false, n}
		}
	case n.check == nil:
		return probe{n.place, truth, false, n}
	case n.check.how != fitsPattern || !n.shared(): // the frame remembers a shared one
		return probe{n.args[0].raw().place, n.check, n.check.negated, n}
	}
	return probe{check: truth, node: n}
}
