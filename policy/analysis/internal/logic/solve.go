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

// tools lists the only tools for whose calls f can hold, if it can show that.
func (u *Universe) tools(f *Formula) (names []string, confined bool) {
	values, confined := f.pins(u.subject("tool"), true, false)
	for _, v := range values {
		if name, ok := v.(string); ok && confined {
			names = append(names, name)
		}
	}
	return names, confined
}

// ForOthers returns what is left of f in the calls of tools that are not known.
func (u *Universe) ForOthers(f *Formula, known func(tool string) bool) *Formula {
	switch {
	case f.op == not:
		return Not(u.ForOthers(f.kids[0], known))
	case f.kids != nil:
		return join(f.op, f.kids, func(kid *Formula) *Formula { return u.ForOthers(kid, known) })
	case f.op != among || f.subject.name != "tool":
		return f
	}
	if slices.ContainsFunc(f.values, func(v any) bool { tool, ok := v.(string); return ok && !known(tool) }) {
		return f
	}
	return False
}

// Singles reports whether f may single out a text as a part of the call. All
// texts that it does not are alike to it.
func (u *Universe) Singles(f *Formula, path, text string) bool {
	s := u.subject(path)
	if f.subject == s {
		return f.op != among || f.on(text) == True
	}
	if x := f.indexBy(s, new(0)); x != nil {
		return slices.ContainsFunc(x.shelf.For(text), func(i int) bool { return u.Singles(x.kids[i], path, text) })
	}
	return slices.ContainsFunc(f.kids, func(kid *Formula) bool { return u.Singles(kid, path, text) })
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
	first := f
	for first.subject == nil {
		first = first.kids[0]
	}
	tool := u.subject("tool")
	for _, s := range []*subject{tool, first.subject} {
		if values, pinned := f.pins(s, true, false); pinned {
			// A constant is the better example, and meets far fewer rules than a mishap.
			values = slices.SortedStableFunc(slices.Values(values), func(a, b any) int { return rank(a) - rank(b) })
			return s, slices.DeleteFunc(values, func(v any) bool { return !s.admits(v) })
		}
	}
	if tests := f.testsOf(tool, steps, nil); tests != nil {
		return tool, tool.classes(tests)
	}
	return first.subject, first.subject.classes(f.testsOf(first.subject, steps, nil))
}

func rank(v any) int {
	if _, bad := v.(mishap); bad {
		return 1
	}
	return 0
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
