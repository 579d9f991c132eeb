package logic

import (
	"maps"
	"math"
	"slices"
)

// The steps that one search may take, and that all the searches of a Universe
// may take before each is cut to the least.
const (
	searchSteps = 5_000_000
	totalSteps  = 200_000_000
	leastSteps  = 2_000
)

const recentFailures = 8 // that a search compares with

// Possible reports whether any call may meet all the parts.
func (u *Universe) Possible(parts ...*Formula) bool { return u.Find(parts...) != nil }

// Find returns a case that meets all the parts, or nil if there is none.
func (u *Universe) Find(parts ...*Formula) *Case {
	f := And(parts...)
	steps := min(searchSteps, max(totalSteps-u.spent, leastSteps))
	f = And(f, u.lemmas(f, steps))
	left := steps
	found := u.search(f, &left)
	if u.spent += steps - left; found != nil {
		slices.Reverse(found.facts)
	}
	return found
}

// ForTool returns what is left of f in the calls of one tool.
func (u *Universe) ForTool(f *Formula, tool string) *Formula {
	return f.given(u.subject("tool"), tool, new(searchSteps))
}

// Tools lists the only tools for whose calls f can hold, if it can show that.
func (u *Universe) Tools(f *Formula) (names []string, confined bool) {
	values, confined := f.pins(u.subject("tool"), true)
	for _, v := range values {
		if name, ok := v.(string); ok && confined {
			names = append(names, name)
		}
	}
	return names, confined
}

// Answers returns a function that spells what the formulas' tests of a part of
// the call come to for a text. Texts with the same answers are alike to them.
func (u *Universe) Answers(path string, formulas ...*Formula) func(text string) string {
	s := u.subject(path)
	var tests []*Formula
	for _, f := range formulas {
		f.walk(new(math.MaxInt), func(t *Formula) {
			if t.subject == s {
				tests = append(tests, t)
			}
		})
	}
	return func(text string) string {
		answers := make([]byte, len(tests))
		for i, t := range tests {
			if t.on(text) == True {
				answers[i] = 1
			}
		}
		return string(answers)
	}
}

func (u *Universe) search(f *Formula, steps *int) *Case {
	switch f {
	case False:
		return nil
	case True:
		return &Case{}
	}
	s, values := u.choose(f, steps)
	if *steps <= 0 {
		return &Case{cut: true}
	}
	// Most values leave the same rest, and searching each would multiply the work.
	var failed []*Formula
	for _, v := range values {
		rest := f.given(s, v, steps)
		if rest == False || slices.ContainsFunc(failed[max(len(failed)-recentFailures, 0):], rest.same) {
			continue
		}
		if found := u.search(rest, steps); found != nil {
			found.facts = append(found.facts, fact{s, v})
			return found
		}
		failed = append(failed, rest)
	}
	return nil
}

// choose returns the subject to settle next, and the values to try. Most
// conditions are about one tool, so settling that removes the most.
func (u *Universe) choose(f *Formula, steps *int) (*subject, []any) {
	tool := u.subject("tool")
	if values, pinned := f.pins(tool, true); pinned {
		return tool, slices.DeleteFunc(slices.Clone(values), func(v any) bool { return !tool.admits(v) })
	}
	first := f
	for first.subject == nil {
		first = first.kids[0]
	}
	tests := map[*subject][]*Formula{}
	f.walk(steps, func(t *Formula) {
		if t.subject == tool || t.subject == first.subject {
			tests[t.subject] = append(tests[t.subject], t)
		}
	})
	if tests[tool] != nil {
		return tool, tool.classes(tests[tool])
	}
	return first.subject, first.subject.classes(tests[first.subject])
}

// classes returns one value for each set of values that the tests cannot tell apart.
func (s *subject) classes(tests []*Formula) []any {
	var values []any
	seen, numbers := map[any]bool{}, map[float64]bool{}
	add := func(v any) {
		if !seen[v] {
			seen[v], values = true, append(values, v)
		}
	}
	for _, t := range tests {
		for _, v := range t.values {
			if n, ok := v.(float64); ok {
				numbers[n] = true
			} else if t.op == prefix {
				add(opening(v.(string)))
			} else if t.op == among {
				add(v)
			}
		}
	}
	if numeric := around(slices.Sorted(maps.Keys(numbers))); len(numbers) > 0 {
		values = append(numeric, values...)
	} else {
		values = append(values, 0.0, 0.5)
	}
	if seen[true] || seen[false] {
		add(true)
		add(false)
	}
	values = append(values, opening(""), missing, other, broken, unknowable)
	return slices.DeleteFunc(values, func(v any) bool { return !s.admits(v) })
}

func (s *subject) admits(v any) bool {
	switch v := v.(type) {
	case string, opening:
		return !s.whole
	case float64:
		return !s.text && (!s.whole || v == math.Trunc(v))
	case mishap:
		return !s.sure && (!s.whole || v != other)
	}
	return !s.text && !s.whole
}

// around returns the sorted numbers, with a whole and a broken one from each gap that has them.
func around(numbers []float64) (values []any) {
	for i, n := range numbers {
		if i == 0 {
			values = append(values, min(math.Ceil(n)-1, math.Floor(math.Nextafter(n, math.Inf(-1)))), math.Ceil(n)-1.5)
		}
		next := math.Inf(1)
		if i+1 < len(numbers) {
			next = numbers[i+1]
		}
		values = append(values, n)
		for _, v := range []float64{math.Floor(n) + 1, n + min(next-n, 1)/2, math.Nextafter(n, next)} {
			if n < v && v < next {
				values = append(values, v)
			}
		}
	}
	return values
}

// A loop is an all or exists macro.
type loop struct {
	over string // which of the two, and its list
	body *Cond
}

const maxLoops = 24

// lemmas relates the loops in f: over one list, a body that holds for more
// items makes its loop hold for more calls.
func (u *Universe) lemmas(f *Formula, steps int) *Formula {
	if !u.hasLoops {
		return True
	}
	if tools, confined := u.Tools(f); confined { // the loops of other tools make no difference
		parts := make([]*Formula, len(tools))
		for i, tool := range tools {
			parts[i] = f.given(u.subject("tool"), tool, &steps)
		}
		f = Or(parts...)
	}
	var loops []*subject
	f.walk(&steps, func(t *Formula) {
		if t.subject.loop != nil && len(loops) < maxLoops && !slices.Contains(loops, t.subject) {
			loops = append(loops, t.subject)
		}
	})
	var lemmas []*Formula
	for _, a := range loops {
		for _, b := range loops {
			if a == b || a.loop.over != b.loop.over {
				continue
			}
			if !u.Possible(a.loop.body.True, Not(b.loop.body.True)) {
				lemmas = append(lemmas, Or(Not(a.test(among, true)), b.test(among, true)))
			}
			if !u.Possible(a.loop.body.False, Not(b.loop.body.False)) {
				lemmas = append(lemmas, Or(Not(a.test(among, false)), b.test(among, false)))
			}
		}
	}
	return And(lemmas...)
}
