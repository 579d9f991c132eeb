package expr

import (
	"slices"

	"github.com/stilegate/stilegate/verdict"
)

// A Tree finds which of many conditions hold. It is safe for concurrent use.
type Tree struct {
	program
	root branch
}

// A branch holds the conditions that the tests on the way to it have not ruled out.
type branch struct {
	forks []fork
	sieve // of those that no fork takes
}

// A rule is a condition. Lists of rules are in order.
type rule struct {
	index int
	whole *node
	rest  []probe // its terms that no fork or column settles
}

// A fork sorts rules by what they ask of one subject.
type fork struct {
	place    place // of the subject, if it is one
	subject  *node
	by       test
	first    int // the lowest index below
	prefixes prefixes
	exact    lookup[*branch]
	whole    []rule // every rule below, for a subject that cannot be looked up
}

// A test is a sort of question that a fork can answer for many rules at once.
type test uint8

const (
	byValue  test = iota // subject == key, subject in [keys]
	byPrefix             // subject.startsWith(key)
	byItem               // key in subject
)

// First returns the first condition that holds, and the first one before it
// that fails, with its error. An index is -1 if there is none.
func (t *Tree) First(a *verdict.Action) (match, failed int, err error) {
	s := search{tree: t, match: noRule, failed: noRule}
	s.visit(a, &t.root)
	match, failed = s.match, -1
	if s.failed < match {
		failed, err = s.failed, s.failure.err()
	}
	s.finish()
	if match == noRule {
		match = -1
	}
	return match, failed, err
}

// Each calls yield, in order, for each condition that holds (with a nil error)
// or fails, until it returns false. It works them all out first.
func (t *Tree) Each(a *verdict.Action, yield func(i int, err error) bool) {
	f := t.all(a, false)
	slices.SortStableFunc(f.hits, func(a, b hit) int { return a.index - b.index })
	for i, h := range f.hits {
		if (i == 0 || f.hits[i-1].index != h.index) && !yield(h.index, h.err) {
			break
		}
	}
	f.finish()
}

// A Failure is a condition that fails, by its index.
type Failure struct {
	Index int
	Err   error
}

// Unordered returns nothing unless a condition compares NaN that came from text,
// which is neither above nor below any number, and so gets past a limit. Then
// it returns every condition that fails if such a comparison does.
func (t *Tree) Unordered(a *verdict.Action) (failures []Failure) {
	f := t.all(a, true)
	defer f.finish()
	for _, h := range f.hits {
		if h.err != nil && f.metNaN {
			failures = append(failures, Failure{h.index, h.err})
		}
	}
	return failures
}

// all returns a frame that holds every hit.
func (t *Tree) all(a *verdict.Action, strict bool) *frame {
	s := search{tree: t, frame: t.start(a), every: true, match: noRule, failed: noRule}
	s.frame.strict = strict
	s.visit(a, &t.root)
	return s.frame
}
