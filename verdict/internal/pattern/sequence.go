// Package pattern parses, matches, compares and intersects the patterns of a
// scope. Comparing and intersecting err on the narrow side only.
package pattern

import "slices"

// An item is one place in a sequence: a character of a word, or a segment of a
// path. A star stands for any run of items.
type item[T any] interface {
	star() bool
	covers(T) bool
	meet(T) []T
}

// covers reports whether everything that matches narrow also matches wide. It
// matches wide against narrow's items, where only a star can take a star.
func covers[T item[T]](wide, narrow []T) bool {
	w, n := 0, 0
	retryW, retryN := -1, 0
	for n < len(narrow) {
		switch {
		case w < len(wide) && wide[w].star():
			w++
			retryW, retryN = w, n
		case w < len(wide) && !narrow[n].star() && wide[w].covers(narrow[n]):
			w, n = w+1, n+1
		case retryW >= 0:
			retryN++
			w, n = retryW, retryN
		default:
			return false
		}
	}
	return allStars(wide[w:])
}

func allStars[T item[T]](s []T) bool {
	return !slices.ContainsFunc(s, func(it T) bool { return !it.star() })
}

// Two sequences with many stars have very many ways to overlap. Those not found
// within these limits are left out.
const (
	maxMeetSteps = 10_000
	maxMeetSize  = 32
)

// meet returns sequences that together match what both a and b match.
func meet[T item[T]](a, b []T) [][]T {
	switch {
	case covers(a, b):
		return [][]T{b}
	case covers(b, a):
		return [][]T{a}
	}
	var m meeting[T]
	m.walk(nil, a, b)
	return m.found
}

type meeting[T item[T]] struct {
	found [][]T
	steps int
}

func (m *meeting[T]) walk(head, a, b []T) {
	if m.steps++; m.steps > maxMeetSteps {
		return
	}
	switch {
	case len(a) == 0 || len(b) == 0:
		if allStars(a) && allStars(b) {
			m.add(head)
		}
	case a[0].star() && b[0].star():
		head = push(head, a[0])
		m.walk(head, a[1:], b)
		m.walk(head, a, b[1:])
	case a[0].star():
		m.walk(head, a[1:], b)
		m.walk(push(head, b[0]), a, b[1:])
	case b[0].star():
		m.walk(head, b, a)
	default:
		for _, both := range a[0].meet(b[0]) {
			m.walk(push(head, both), a[1:], b[1:])
		}
	}
}

func (m *meeting[T]) add(s []T) {
	if slices.ContainsFunc(m.found, func(old []T) bool { return covers(old, s) }) {
		return
	}
	m.found = slices.DeleteFunc(m.found, func(old []T) bool { return covers(s, old) })
	if len(m.found) < maxMeetSize {
		m.found = append(m.found, slices.Clone(s))
	}
}

// push appends an item, but no star after a star.
func push[T item[T]](s []T, it T) []T {
	if it.star() && len(s) > 0 && s[len(s)-1].star() {
		return s
	}
	return append(s, it)
}
