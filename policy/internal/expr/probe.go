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
	from := a.Args
	switch p.in {
	case nowhere:
		return value{}
	case inTool:
		return ofString(a.Tool)
	case inRole:
		return ofString(a.Agent.Role)
	case inFacts:
		from = a.Facts
	case inArgs:
	}
	switch v, ok := from[p.key]; {
	case p.presence:
		return ofBool(ok)
	case ok:
		return ofGo(v)
	}
	return value{}
}

// A probe is a term of a rule. Most are a check of a place, and need their node
// only for what the check cannot tell.
type probe struct {
	place
	check
	node *node
}

func probeOf(n *node) probe {
	switch {
	case n.op == operators.LogicalNot:
		p := probeOf(n.args[0])
		p.negated, p.node = !p.negated, n
		return p
	case n.check == nil:
		return probe{place: n.place, node: n}
	case n.check.how == fitsPattern && n.shared(): // the frame remembers it
		return probe{node: n}
	}
	return probe{n.args[0].raw().place, *n.check, n}
}
