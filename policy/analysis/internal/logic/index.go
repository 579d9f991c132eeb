package logic

import (
	"math"
	"slices"
)

const manyKids = 16

// pins returns values outside which s cannot be if f is to come out as want. It
// reports false if it cannot show that. If loose, an opening among them stands
// for all text that starts so.
func (f *Formula) pins(s *subject, want, loose bool) (values []any, ok bool) {
	switch {
	case f.op == among:
		return f.values, want && f.subject == s
	case f.op == defined && !want && f.subject == s:
		return []any{missing, broken, unknowable}, true
	case f.op == prefix && want && loose && f.subject == s:
		return []any{opening(f.values[0].(string))}, true
	case f.op == not:
		return f.kids[0].pins(s, !want, loose)
	case f.op != and && f.op != or, len(f.kids) > manyKids:
		return nil, false
	}
	oneWillDo := (f.op == and) == want
	for _, kid := range f.kids {
		some, ok := kid.pins(s, want, loose)
		if ok == oneWillDo {
			return some, ok
		}
		values = append(values, some...)
	}
	return values, !oneWillDo
}

// A Shelf sorts formulas, by number, under the values of one subject for which
// they make a difference.
type Shelf struct {
	byValue map[any][]int
	lengths []int // of the openings among the values, sorted
	rest    []int
}

// Shelve sorts formulas by the texts that a part of the call must be for them to hold.
func (u *Universe) Shelve(path string, formulas []*Formula) *Shelf {
	return shelve(u.subject(path), formulas, true, false)
}

func shelve(s *subject, formulas []*Formula, want, loose bool) *Shelf {
	shelf := &Shelf{byValue: map[any][]int{}}
	for i, f := range formulas {
		values, pinned := f.pins(s, want, loose)
		if !pinned {
			shelf.rest = append(shelf.rest, i)
			continue
		}
		for _, v := range values {
			shelf.byValue[v] = append(shelf.byValue[v], i)
			if start, ok := v.(opening); ok {
				shelf.lengths = append(shelf.lengths, len(start))
			}
		}
	}
	slices.Sort(shelf.lengths)
	shelf.lengths = slices.Compact(shelf.lengths)
	return shelf
}

// For returns, in order, the formulas that may hold if the subject is v.
func (s *Shelf) For(v any) []int {
	found := slices.Concat(s.byValue[v], s.rest)
	text, isText := v.(string)
	start, isOpen := v.(opening)
	for _, n := range s.lengths {
		if whole := opening(text) + start; (isText || isOpen) && n <= len(whole) {
			found = append(found, s.byValue[whole[:n]]...)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// Texts returns those under which something is shelved, in no order.
func (s *Shelf) Texts() (texts []string) {
	for v := range s.byValue {
		if text, ok := v.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// An index sorts the parts of a long formula, such as all of a policy's rules,
// by one subject. A search about one rule then meets only the rules like it.
type index struct {
	tests []*Formula // of the subject
	apart *Formula   // the parts that have none
	kids  []*Formula // the others
	shelf *Shelf     // of kids

	// What is left for a value is kept if it is long, and so keeps its own indexes.
	left map[any]*Formula
	room int // for parts in left
}

// indexBy returns nil for a formula that is short, or that s does little to divide.
func (f *Formula) indexBy(s *subject, steps *int) *index {
	x, known := f.indexes[s]
	if known || len(f.kids) <= manyKids {
		return x
	}
	x = &index{apart: f, left: map[any]*Formula{}, room: 4 * len(f.kids)}
	var apart []*Formula
	work := math.MaxInt // an index is whole, whatever steps are left
	for _, kid := range f.kids {
		before := len(x.tests)
		if x.tests = kid.testsOf(s, &work, x.tests); len(x.tests) > before {
			x.kids = append(x.kids, kid)
		} else {
			apart = append(apart, kid)
		}
	}
	*steps -= math.MaxInt - work
	x.shelf = shelve(s, x.kids, f.op == or, true)
	switch {
	case x.kids == nil:
	case s.name == "tool" || s.name == "agent.role" || 2*(len(x.kids)-len(x.shelf.rest)) >= len(f.kids):
		x.apart = join(f.op, apart, nil)
	default:
		x = nil
	}
	if f.indexes == nil {
		f.indexes = map[*subject]*index{}
	}
	f.indexes[s] = x
	return x
}

// testsOf appends the tests of s in f.
func (f *Formula) testsOf(s *subject, steps *int, tests []*Formula) []*Formula {
	if *steps--; f.subject == s {
		return append(tests, f)
	}
	if x := f.indexBy(s, steps); x != nil {
		*steps -= len(x.tests)
		return append(tests, x.tests...)
	}
	for _, kid := range f.kids {
		if *steps > 0 {
			tests = kid.testsOf(s, steps, tests)
		}
	}
	return tests
}

// given is [Formula.given] for the formula whose index this is.
func (x *index) given(o op, s *subject, v any, steps *int) *Formula {
	if left := x.left[v]; left != nil {
		return left
	}
	var kids []*Formula
	for _, i := range x.shelf.For(v) {
		kids = append(kids, x.kids[i])
	}
	left := join(o, kids, func(kid *Formula) *Formula { return kid.given(s, v, steps) })
	left = join(o, []*Formula{left, x.apart}, nil)
	if len(kids) > manyKids && len(kids) <= x.room && *steps > 0 {
		x.left[v], x.room = left, x.room-len(kids)
	}
	return left
}
