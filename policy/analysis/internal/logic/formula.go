// Package logic decides whether any call can meet a combination of a policy's
// conditions.
//
// A CEL condition holds, does not hold, or fails, so it becomes two formulas.
// They are made of tests that compare a subject, such as args.amount, with
// constants. An expression that is not understood is a subject of its own, which
// may have any value. So the package errs one way only: what it calls
// impossible is impossible.
package logic

import (
	"math"
	"regexp"
	"slices"
	"strings"
)

// A Formula is true or false of each call.
type Formula struct {
	op      op
	kids    []*Formula
	indexes map[*subject]*index // of kids, made on first use
	loops   *[]*subject         // the first few in a long formula, found on first use

	subject *subject
	values  []any        // nil, strings, booleans and float64s
	set     map[any]bool // of values, if there are many
	pattern *regexp.Regexp
	open    *Formula // what a test comes to for text of which only the start is known
}

type op uint8

const (
	constant op = iota
	not
	and
	or
	// The rest are tests of a subject.
	among
	below
	above
	prefix
	suffix
	contains
	matches
	present
	absent
	defined
	isText
	isNumber
	isWhole
)

// The formulas that do not depend on the call.
var (
	True  = &Formula{}
	False = &Formula{}
)

// Is returns True or False.
func Is(b bool) *Formula {
	if b {
		return True
	}
	return False
}

// Not returns the opposite of f.
func Not(f *Formula) *Formula {
	switch f.op {
	case constant:
		return Is(f == False)
	case not:
		return f.kids[0]
	default:
		return &Formula{op: not, kids: []*Formula{f}}
	}
}

// And holds if all parts do. Put the most telling first: a search starts there.
func And(parts ...*Formula) *Formula { return join(and, parts, nil) }

// Or holds if any part does.
func Or(parts ...*Formula) *Formula { return join(or, parts, nil) }

// join applies change to no more parts than it takes to know the answer.
func join(o op, parts []*Formula, change func(*Formula) *Formula) *Formula {
	decisive := Is(o == or)
	var kids []*Formula
	for _, part := range parts {
		if change != nil {
			part = change(part)
		}
		if part == decisive {
			return decisive
		}
		if part.op != constant {
			kids = append(kids, part)
		}
	}
	switch len(kids) {
	case 0:
		return Not(decisive)
	case 1:
		return kids[0]
	}
	return &Formula{op: o, kids: kids}
}

// A subject is a value that tests look at.
type subject struct {
	name  string
	text  bool // it is always a string
	sure  bool // it never fails
	whole bool // it is an integer, unless it fails
	plain bool // a caller or the host can give it any value
	flag  bool // it is no part of the call
	loop  *loop
}

// The values of a subject besides the constants.
type (
	opening string // text that starts so, and is none of the constants
	mishap  string
)

const (
	missing    mishap = "is missing"
	broken     mishap = "fails"
	unknowable mishap = "is not known"
	other      mishap = "has another type"
)

func (s *subject) test(o op, values ...any) *Formula {
	if s.sure && o == defined || s.text && o == isText {
		return True
	}
	f := &Formula{op: o, subject: s, values: values}
	if len(values) > manyKids {
		f.set = make(map[any]bool, len(values))
		for _, v := range values {
			f.set[v] = true
		}
	}
	return f
}

// on returns what a test comes to if its subject is v.
func (f *Formula) on(v any) *Formula {
	n, number := v.(float64)
	text, exact := v.(string)
	start, open := v.(opening)
	switch f.op {
	case among:
		return Is(f.set[v] || f.set == nil && slices.Contains(f.values, v))
	case below:
		return Is(number && n < f.values[0].(float64))
	case above:
		return Is(number && n > f.values[0].(float64))
	case prefix:
		return Is((exact || open) && strings.HasPrefix(text+string(start), f.values[0].(string)))
	case suffix, contains:
		if open {
			return f.open
		}
		part := f.values[0].(string)
		return Is(exact && (strings.HasSuffix(text, part) || f.op == contains && strings.Contains(text, part)))
	case matches:
		if open {
			return f.open
		}
		return Is(exact && f.pattern.MatchString(text))
	case present:
		return Is(v != missing && v != broken)
	case absent:
		return Is(v == missing)
	case defined:
		return Is(v != missing && v != broken && v != unknowable)
	case isText:
		return Is(exact || open)
	default:
		return Is(number && (f.op == isNumber || n == math.Trunc(n)))
	}
}

// same reports whether two formulas join the very same tests in the same way.
func (f *Formula) same(g *Formula) bool {
	return f == g || f.kids != nil && f.op == g.op && slices.EqualFunc(f.kids, g.kids, (*Formula).same)
}

// walk visits each test, and counts the nodes on the way.
func (f *Formula) walk(steps *int, visit func(test *Formula)) {
	if *steps--; f.subject != nil {
		visit(f)
	}
	for _, kid := range f.kids {
		if *steps > 0 {
			kid.walk(steps, visit)
		}
	}
}

// given puts in a subject's value. Out of steps, it leaves tests as they are.
func (f *Formula) given(s *subject, v any, steps *int) *Formula {
	switch *steps--; {
	case f.subject == s:
		return f.on(v)
	case f.kids == nil, *steps <= 0:
		return f
	case f.op == not:
		if kid := f.kids[0].given(s, v, steps); kid != f.kids[0] {
			return Not(kid)
		}
		return f
	}
	if x := f.indexBy(s, steps); x != nil {
		return x.given(f.op, s, v, steps)
	}
	return join(f.op, f.kids, func(kid *Formula) *Formula { return kid.given(s, v, steps) })
}
