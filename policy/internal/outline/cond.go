package outline

import (
	"regexp"
	"slices"
	"strings"
)

// A Truth is what a condition comes to when only part of a call is known.
type Truth uint8

// The truths. No and Yes also rule out an error.
const (
	No Truth = iota
	Maybe
	Yes
)

// Is returns Yes or No.
func Is(b bool) Truth {
	if b {
		return Yes
	}
	return No
}

// An Op is how a Test compares.
type Op uint8

// The comparisons. In covers ==.
const (
	In Op = iota
	Below
	Above
	Prefix
	Suffix
	Contains
	Matches
)

// A Test compares a field of the call with constants.
type Test struct {
	Field  string // such as "tool" or "args.to.host"
	Op     Op
	Values []any // strings, booleans and float64s; one unless Op is In
	At     int   // where the constants are in the source, in runes

	set     func() map[any]bool // of Values, if there are many
	pattern *regexp.Regexp
}

// On returns what the test comes to if its field is v: a string, a boolean or
// a float64.
func (t *Test) On(v any) Truth {
	switch v := v.(type) {
	case string:
		return t.OnText(v)
	case float64:
		if t.Op == Below || t.Op == Above {
			limit := t.Values[0].(float64)
			return Is(t.Op == Below && v < limit || t.Op == Above && v > limit)
		}
	}
	if t.Op != In {
		return Maybe
	}
	return t.among(v)
}

// OnText is On for a string.
func (t *Test) OnText(s string) Truth {
	switch t.Op {
	case In:
		return t.among(s)
	case Prefix:
		return Is(strings.HasPrefix(s, t.Values[0].(string)))
	case Suffix:
		return Is(strings.HasSuffix(s, t.Values[0].(string)))
	case Contains:
		return Is(strings.Contains(s, t.Values[0].(string)))
	case Matches:
		return Is(t.pattern.MatchString(s))
	default:
		return Maybe
	}
}

func (t *Test) ofCaller() bool { return t.Field == "tool" || strings.HasPrefix(t.Field, "agent.") }

func (t *Test) among(v any) Truth {
	if t.set != nil {
		return Is(t.set()[v])
	}
	return Is(slices.Contains(t.Values, v))
}

// A Cond is the logical skeleton of a condition. A nil Cond always holds.
type Cond struct {
	kind kind
	test *Test
	kids []*Cond
}

type kind uint8

const (
	opaque kind = iota
	leaf
	not
	and
	or
	choice // kids[0] ? kids[1] : kids[2]
)

var unknown = &Cond{kind: opaque}

// Equals returns the condition that a field is the given string.
func Equals(field, value string) *Cond {
	return &Cond{kind: leaf, test: &Test{Field: field, Values: []any{value}}}
}

// Both returns the condition that a and b hold.
func Both(a, b *Cond) *Cond {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return &Cond{kind: and, kids: []*Cond{a, b}}
}

func negate(c *Cond) *Cond { return &Cond{kind: not, kids: []*Cond{c}} }

// OfCaller returns the condition with all tests unknown but those of the tool
// and the agent. That is mostly far smaller, to keep and to ask.
func (c *Cond) OfCaller() *Cond {
	switch {
	case c == nil, c.kind == leaf && c.test.ofCaller():
		return c
	case c.kind == leaf:
		return unknown
	}
	var kids []*Cond
	for _, kid := range c.kids {
		if kid = kid.OfCaller(); kid != unknown || c.kind == choice {
			kids = append(kids, kid)
		}
	}
	switch {
	case len(kids) == 0 || kids[0] == unknown:
		return unknown
	case len(kids) < len(c.kids):
		kids = append(kids, unknown)
	}
	return &Cond{kind: c.kind, kids: kids}
}

// Eval works out the condition from what is known of its tests.
func (c *Cond) Eval(known func(*Test) Truth) Truth {
	if c == nil {
		return Yes
	}
	switch c.kind {
	case leaf:
		return known(c.test)
	case not:
		return Yes - c.kids[0].Eval(known)
	case and, or:
		decisive := Is(c.kind == or)
		result := Yes - decisive
		for _, kid := range c.kids {
			switch kid.Eval(known) {
			case decisive:
				return decisive
			case Maybe:
				result = Maybe
			}
		}
		return result
	case choice:
		switch c.kids[0].Eval(known) {
		case Yes:
			return c.kids[1].Eval(known)
		case No:
			return c.kids[2].Eval(known)
		}
	}
	return Maybe
}

// Admits reports whether the condition may hold, or fail, if field is value.
func (c *Cond) Admits(field, value string) bool {
	return No != c.Eval(func(t *Test) Truth {
		if t.Field == field {
			return t.OnText(value)
		}
		return Maybe
	})
}

// Only lists the strings that the condition admits for a field. It reports
// false if it cannot show that the list is complete.
func (c *Cond) Only(field string) ([]string, bool) {
	values, ok := c.bound(field, true)
	slices.Sort(values)
	return slices.DeleteFunc(slices.Compact(values), func(v string) bool { return !c.Admits(field, v) }), ok
}

// bound lists values of field outside which the condition is certainly not want.
func (c *Cond) bound(field string, want bool) (values []string, ok bool) {
	if c == nil {
		return nil, !want
	}
	switch c.kind {
	case leaf:
		if !want || c.test.Op != In || c.test.Field != field {
			return nil, false
		}
		return c.test.Texts(), true
	case not:
		return c.kids[0].bound(field, !want)
	case and, or:
		oneBounds := (c.kind == and) == want
		for _, kid := range c.kids {
			some, ok := kid.bound(field, want)
			if ok == oneBounds {
				return some, ok
			}
			values = append(values, some...)
		}
		if !oneBounds {
			return values, true
		}
	}
	return nil, false
}

// Texts returns the strings among the test's values.
func (t *Test) Texts() []string {
	var texts []string
	for _, v := range t.Values {
		if s, ok := v.(string); ok {
			texts = append(texts, s)
		}
	}
	return texts
}
