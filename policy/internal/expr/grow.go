package expr

import "slices"

// A rule that accepts several keys is copied below each. These bound the copies,
// and with them the tree's size. A test that is not forked on simply runs.
const (
	treeCopies = 100_000 // shared out evenly among the rules
	minCopies  = 8
	maxCopies  = 256
	maxForks   = 8  // on one path
	minForked  = 2  // rules that make a fork worth its lookup
	maxAlike   = 16 // rules that can do without one
	maxPlaces  = 4  // of which they ask
	maxAnswers = 4  // that they tell apart in one place
)

// A draft is a rule on its way down the tree.
type draft struct {
	*Condition
	index   int
	copies  int    // that it may yet become
	settled uint64 // a bit for each term that a fork above has
}

// open yields the terms that no fork above has settled.
func (d draft) open(yield func(int, *term) bool) {
	for i := range d.terms {
		if d.settled>>i&1 == 0 && !yield(i, &d.terms[i]) {
			return
		}
	}
}

// forkable yields those of them that a fork could take.
func (d draft) forkable(yield func(int, *term) bool) {
	for i, t := range d.open {
		if i >= 64 || t.keys != nil && len(t.keys) <= d.copies && !yield(i, t) {
			return
		}
	}
}

// A group is the rules that could be forked on one question.
type group struct {
	question
	asking  int
	keys    lookup[bool]
	answers int // distinct keys
	members []draft
	terms   []int // of each member, the one that asks the question
}

// worth estimates how many rules a fork would rule out. A subject that cannot
// fail counts for more, as every rule below a failed one must be run.
func (g *group) worth() float64 {
	w := float64(g.asking) * float64(g.answers) / float64(g.answers+1)
	if g.subject.safe {
		w *= 2
	}
	return w
}

func grow(drafts []draft, depth int) branch {
	var b branch
	if len(drafts) >= minForked && depth < maxForks {
		if groups, rest := partition(drafts); !alike(drafts, groups) {
			drafts = rest
			for _, g := range groups {
				b.forks = append(b.forks, g.fork(depth))
			}
		}
	}
	b.sieve = sieveOf(drafts)
	return b
}

// alike reports whether the rules are so few, and differ so little, that a sieve
// is quicker than forks on their groups.
func alike(drafts []draft, groups []*group) bool {
	if len(drafts) > maxAlike || slices.ContainsFunc(groups, func(g *group) bool { return g.answers > maxAnswers }) {
		return false
	}
	places := map[place]bool{}
	for _, d := range drafts {
		for _, t := range d.open {
			if t.probe.fitsColumn() {
				places[t.probe.place] = true
			} else if t.keys != nil {
				return false
			}
		}
	}
	return len(places) <= maxPlaces
}

// partition puts each rule in the best of its groups, or among the rest.
func partition(drafts []draft) (chosen []*group, rest []draft) {
	groups := map[question]*group{}
	for _, d := range drafts {
		for _, t := range d.forkable {
			g := groups[t.question]
			if g == nil {
				g = &group{question: t.question}
				groups[t.question] = g
			}
			g.asking++
			for _, key := range t.keys {
				if !g.keys.get(key) {
					g.keys.put(key, true)
					g.answers++
				}
			}
		}
	}
	for _, d := range drafts {
		var best *group
		var at int
		for i, t := range d.forkable {
			g := groups[t.question]
			if g.asking >= minForked && (best == nil || g.worth() > best.worth()) {
				best, at = g, i
			}
		}
		if best == nil {
			rest = append(rest, d)
			continue
		}
		if best.members == nil {
			chosen = append(chosen, best)
		}
		best.members, best.terms = append(best.members, d), append(best.terms, at)
	}
	return chosen, rest
}

func (g *group) fork(depth int) fork {
	k := fork{place: g.subject.place, subject: g.subject, by: g.by, first: g.members[0].index, whole: make([]rule, len(g.members))}
	type bucket struct {
		key    value
		drafts []draft
	}
	var buckets []*bucket
	var byKey lookup[*bucket]
	for i, d := range g.members {
		k.whole[i] = rule{index: d.index, whole: d.root}
		at := g.terms[i]
		keys := d.terms[at].keys
		d.settled, d.copies = d.settled|1<<at, d.copies/len(keys)
		for _, key := range keys {
			b := byKey.get(key)
			if b == nil {
				b = &bucket{key: key}
				byKey.put(key, b)
				buckets = append(buckets, b)
			}
			if len(b.drafts) == 0 || b.drafts[len(b.drafts)-1].index != d.index {
				b.drafts = append(b.drafts, d)
			}
		}
	}
	*g = group{question: g.question} // the rest is large, and done with
	for _, b := range buckets {
		below := grow(b.drafts, depth+1)
		if b.drafts = nil; g.by == byPrefix {
			k.prefixes = append(k.prefixes, prefix{text: b.key.str(), branch: below})
		} else {
			k.exact.put(b.key, new(below))
		}
	}
	k.prefixes.link()
	return k
}
