package expr

import (
	"math"
	"slices"

	"github.com/stilegate/stilegate/verdict"
)

// A Tree finds which of many conditions hold. It is safe for concurrent use.
type Tree struct {
	program
	root branch
	slow []bool
}

// A branch holds the conditions that the tests on the way to it have not ruled out.
type branch struct {
	forks []fork
	rules []rule // those that no fork takes
}

// A rule is a condition, or what is left of it. Lists of rules are in order.
type rule struct {
	index int
	terms []operand // all of which must hold
}

// An operand is a node with its closure to hand, which spares a large tree a cache miss.
type operand struct {
	run  func(*frame) value
	node *node
}

// A fork sorts rules by what they ask of one subject.
type fork struct {
	subject  *node
	by       test
	first    int // the lowest index below
	prefixes prefixes
	exact    lookup[*branch]
	whole    []rule // every rule below, whole, for a subject that cannot be looked up
}

// A test is a sort of question that a fork can answer for many rules at once.
type test uint8

const (
	byValue  test = iota // subject == key, subject in [keys]
	byPrefix             // subject.startsWith(key)
	byItem               // key in subject
)

// maxItems is the longest list whose items are looked up one by one.
const maxItems = 32

// Fast is [Expr.Fast] for condition i.
func (t *Tree) Fast(i int) bool { return !t.slow[i] }

// First returns the first condition that holds, and the first one before it
// that fails, with its error. An index is -1 if there is none.
func (t *Tree) First(a *verdict.Action) (match, failed int, err error) {
	f := t.search(a, false)
	match, failed = f.match, -1
	if f.failed < match {
		failed, err = f.failed, f.failure.err()
	}
	f.finish()
	if match == noRule {
		match = -1
	}
	return match, failed, err
}

// Each calls yield, in order, for each condition that holds (with a nil error)
// or fails, until it returns false. It works them all out first.
func (t *Tree) Each(a *verdict.Action, yield func(i int, err error) bool) {
	f := t.search(a, true)
	slices.SortStableFunc(f.hits, func(a, b hit) int { return a.index - b.index })
	for i, h := range f.hits {
		if (i == 0 || f.hits[i-1].index != h.index) && !yield(h.index, h.err) {
			break
		}
	}
	clear(f.hits)
	f.hits = f.hits[:0]
	f.finish()
}

const noRule = math.MaxInt

// A search is the state of a walk through a tree.
type search struct {
	allowance     int // steps for the next condition
	every         bool
	hits          []hit // if every
	match, failed int   // if not: the lowest so far
	failure       value
}

type hit struct {
	index int
	err   error
}

func (t *Tree) search(a *verdict.Action, every bool) *frame {
	f := t.start(a)
	f.allowance, f.every, f.match, f.failed = maxSteps, every, noRule, noRule
	f.visit(&t.root)
	return f
}

// refill gives what runs next steps of its own.
func (f *frame) refill() {
	if f.steps < 0 {
		f.allowance = spareSteps
	}
	f.steps = f.allowance
}

func (f *frame) visit(b *branch) {
	for i := range b.forks {
		k := &b.forks[i]
		if k.first >= f.match {
			continue
		}
		f.refill()
		switch v := k.subject.run(f); {
		case k.by == byValue && v.k == kString: // the commonest case, with a call less
			if next := k.exact.strings.get(v.str()); next != nil {
				f.visit(next)
			}
		case v.k == kErr:
			f.try(k.whole, true)
		case k.by == byValue:
			if next := k.exact.get(v); next != nil {
				f.visit(next)
			}
		case k.by == byPrefix && v.k == kString:
			for j := k.prefixes.longest(v.str()); j >= 0; j = k.prefixes[j].shorter {
				f.visit(k.prefixes[j].branch)
			}
		case k.by == byPrefix:
			f.try(k.whole, true)
		default:
			f.visitItems(k, v)
		}
	}
	if len(b.rules) > 0 {
		f.try(b.rules, false)
	}
}

func (f *frame) visitItems(k *fork, list value) {
	if list.k != kList || list.len() > maxItems {
		f.try(k.whole, false)
		return
	}
	found := make([]*branch, 0, maxItems)
	for i := range list.len() {
		item := list.at(i)
		if item.k == kErr {
			f.try(k.whole, false)
			return
		}
		if next := k.exact.get(item); next != nil && !slices.Contains(found, next) {
			found = append(found, next)
		}
	}
	for _, next := range found {
		f.visit(next)
	}
}

// try runs the rules that could still change the outcome. A doomed rule has a
// term that fails: it is false if another term is, and fails otherwise.
func (f *frame) try(rules []rule, doomed bool) {
next:
	for _, r := range rules {
		if r.index >= f.match || doomed && r.index >= f.failed {
			return
		}
		f.refill()
		var failure value
		for _, term := range r.terms {
			if v := term.run(f); v.is(false) {
				continue next
			} else if v.k != kBool && failure.k == kUnset {
				failure = term.node.notA(notBool, v)
			}
		}
		switch holds := failure.k == kUnset; {
		case f.every && holds:
			f.hits = append(f.hits, hit{index: r.index})
		case f.every:
			f.hits = append(f.hits, hit{r.index, failure.err()})
		case holds:
			f.match = r.index
		case r.index < f.failed:
			f.failed, f.failure = r.index, failure
		}
	}
}
