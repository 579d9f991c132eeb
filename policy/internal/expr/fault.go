package expr

import "strings"

// A cause says why an evaluation failed. Its low byte is one of the constants,
// and the bytes above hold the kinds of the operands. So it has no room for
// content, and a node can fail in only a few ways.
type cause uint64

const (
	missing cause = iota
	mismatch
	notBool
	notIterable
	unknown
	unreadable
	overflow
	zeroDivisor
	empty
	badKey
	rejected
	tooCostly
	notJSON
	notANumber
)

var complaints = [...]string{
	missing:     " is missing",
	notBool:     ", not a boolean",
	notIterable: ", not a list or a map",
	unknown:     " depends on a value that is not known until the call runs",
	unreadable:  " depends on a Go value that rules cannot read",
	overflow:    " overflows",
	zeroDivisor: " divides by zero",
	empty:       " reads an optional that has no value",
	badKey:      " has a key that is no string, number or boolean",
	rejected:    " is given a value that is malformed or out of range",
	tooCostly:   " exceeds the cost limit: its input is too large or too deeply nested",
	notJSON:     " has no JSON form",
	notANumber:  " compares NaN, which is neither above nor below any number",
}

var kindNames = [...]string{
	kNull: "null", kBool: "a boolean", kInt: "an int", kUint: "a uint", kDouble: "a double", kString: "a string",
	kList: "a list", kMap: "a map", kTime: "a timestamp", kDuration: "a duration", kNone: "an optional",
	kOther: "of another type",
}

// class is the kind, with all optionals as one.
func (k kind) class() kind {
	if k >= kSome {
		return kNone
	}
	return k
}

// fail returns an error that blames no node yet.
func fail(c cause) value { return value{k: kErr, n: uint64(c)} }

const maxBlamed = 7 // operands whose kinds fit in a cause

// failOn is fail for a cause that lies in the kinds of operands.
func failOn(c cause, operands ...value) value {
	for i, v := range operands[:min(len(operands), maxBlamed)] {
		c |= cause(v.k.class()) << (8 * (i + 1))
	}
	return fail(c)
}

func (c cause) operand(i int) string { return kindNames[kind(c>>(8*(i+1)))] }

// blame makes n the place of v, if v is an error that has none.
func (n *node) blame(v value) value {
	if v.k == kErr && v.x == nil {
		v.x = n
	}
	return v
}

// notA returns the error for n having v, which is an error or of the wrong kind.
func (n *node) notA(c cause, v value) value {
	if v.k != kErr {
		v = failOn(c, v)
	}
	return n.blame(v)
}

// A fault is an error as callers get it.
type fault struct {
	cause cause
	text  string
	next  *fault
}

func (e *fault) Error() string { return e.text }

// err returns the error for a blamed value. A node keeps its faults, so only
// the first failure of each sort allocates or writes.
func (v value) err() error {
	n, c := v.x.(*node), cause(v.n)
	for {
		head := n.faults.Load()
		for e := head; e != nil; e = e.next {
			if e.cause == c {
				return e
			}
		}
		n.faults.CompareAndSwap(head, &fault{c, n.complain(c), head})
	}
}

func (n *node) complain(c cause) string {
	switch code := c & 0xff; code {
	case notBool, notIterable:
		return n.label + " is " + c.operand(0) + complaints[code]
	case mismatch:
		var facts []string
		for i, arg := range n.args[:min(len(n.args), maxBlamed)] {
			if !arg.constant() && c.operand(i) != "" {
				facts = append(facts, arg.label+" is "+c.operand(i))
			}
		}
		if facts == nil {
			return "the types do not fit in " + n.label
		}
		return strings.Join(facts, " and ") + ", which does not fit in " + n.label
	default:
		return n.label + complaints[code]
	}
}
