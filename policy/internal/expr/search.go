package expr

import (
	"math"
	"slices"

	"github.com/stilegate/stilegate/verdict"
)

const noRule = math.MaxInt

// A search is the state of a walk through a tree. It takes a frame only when it
// meets a test that is more than a check of a place. The action is no field of
// it, since that would move the caller's to the heap.
type search struct {
	tree          *Tree
	frame         *frame
	every         bool // it collects hits, in the frame
	spent         bool // a condition has run out of steps
	match, failed int  // unless every: the lowest so far
	failure       value
}

type hit struct {
	index int
	err   error
}

// open returns the frame, with steps of its own for what runs next.
func (s *search) open(a *verdict.Action) *frame {
	if s.frame == nil {
		s.frame = s.tree.start(a)
	}
	f := s.frame
	if s.spent = s.spent || f.steps < 0; s.spent {
		f.steps = spareSteps
	} else {
		f.steps = maxSteps
	}
	return f
}

func (s *search) finish() {
	if s.frame != nil {
		s.frame.finish()
	}
}

func (s *search) visit(a *verdict.Action, b *branch) {
	for i := range b.forks {
		switch k := &b.forks[i]; {
		case k.first >= s.match:
		case k.place.in != inTool || k.by != byValue:
			s.follow(a, k)
		default: // the commonest case, with fewer calls
			if next := k.exact.strings.get(a.Tool); next != nil && next.forks == nil {
				s.sift(a, &next.sieve)
			} else if next != nil {
				s.visit(a, next)
			}
		}
	}
	if b.all != 0 {
		s.sift(a, &b.sieve)
	}
}

func (s *search) follow(a *verdict.Action, k *fork) {
	v := k.place.read(a)
	if v.k == kUnset {
		v = k.subject.run(s.open(a))
	}
	switch {
	case v.k == kErr:
		s.try(a, k.whole, true)
	case k.by == byValue:
		if next := k.exact.get(v); next != nil {
			s.visit(a, next)
		}
	case k.by == byPrefix && v.k == kString:
		for j := k.prefixes.longest(v.str()); j >= 0; j = k.prefixes[j].shorter {
			s.visit(a, &k.prefixes[j].branch)
		}
	case k.by == byPrefix:
		s.try(a, k.whole, true)
	default:
		s.visitItems(a, k, v)
	}
}

// maxItems is the longest list whose items are looked up one by one.
const maxItems = 32

func (s *search) visitItems(a *verdict.Action, k *fork, list value) {
	if list.k != kList || list.len() > maxItems {
		s.try(a, k.whole, false)
		return
	}
	found := make([]*branch, 0, maxItems)
	for i := range list.len() {
		item := list.at(i)
		if item.k == kErr {
			s.try(a, k.whole, false)
			return
		}
		if next := k.exact.get(item); next != nil && !slices.Contains(found, next) {
			found = append(found, next)
		}
	}
	for _, next := range found {
		s.visit(a, next)
	}
}

// try runs the rules that could still change the outcome. A doomed rule has a
// term that fails: it is false if another term is, and fails otherwise.
func (s *search) try(a *verdict.Action, rules []rule, doomed bool) {
	for _, r := range rules {
		if r.index >= s.match || doomed && r.index >= s.failed {
			return
		}
		s.run(a, r.index, probe{check: truth, node: r.whole})
	}
}

// run works out a rule from the terms that it still depends on.
func (s *search) run(a *verdict.Action, index int, terms ...probe) {
	var f *frame
	var failure value
	for i := range terms {
		term := &terms[i]
		if holds, known := term.on(term.read(a)); known && holds != term.negated {
			continue
		} else if known {
			return
		}
		if f == nil {
			f = s.open(a)
		}
		if v := term.node.run(f); v.is(false) {
			return
		} else if v.k != kBool && failure.k == kUnset {
			failure = term.node.notA(notBool, v)
		}
	}
	s.note(index, failure)
}

// note records a rule that holds or, with a failure, fails.
func (s *search) note(index int, failure value) {
	switch holds := failure.k == kUnset; {
	case s.every && holds:
		s.frame.hits = append(s.frame.hits, hit{index: index})
	case s.every:
		s.frame.hits = append(s.frame.hits, hit{index, failure.err()})
	case holds:
		s.match = index
	case index < s.failed:
		s.failed, s.failure = index, failure
	}
}
