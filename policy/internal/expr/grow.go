package expr

import (
	"slices"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
)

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
)

// A Grower compiles the conditions of one Tree.
type Grower struct{ compiler *compiler }

// Grower returns one that has no conditions yet.
func (e *Env) Grower() *Grower { return &Grower{e.compiler()} }

// A Condition is compiled for a Tree. A nil one always holds.
type Condition struct {
	root  *node
	terms []term
}

// Fast is [Expr.Fast].
func (c *Condition) Fast() bool { return c == nil || !c.root.slow }

// Add compiles a condition that the tree will have so many times.
func (g *Grower) Add(checked *Checked, times int) *Condition {
	root := g.compiler.root(checked)
	if times > 1 { // so that its costly parts count as shared
		g.compiler.root(checked)
	}
	return &Condition{root: root}
}

// Parts is [Expr.Parts] for all conditions so far.
func (g *Grower) Parts() int { return len(g.compiler.nodes) }

// Tree arranges conditions, in order of priority. That is the end of the Grower.
func (g *Grower) Tree(conditions []*Condition) *Tree {
	g.compiler.share()
	t := &Tree{program: g.compiler.program}
	g.compiler = nil
	copies := min(max(treeCopies/(len(conditions)+1), minCopies), maxCopies)
	drafts := make([]draft, len(conditions))
	for i, c := range conditions {
		drafts[i] = draft{index: i, copies: copies}
		if c != nil {
			if c.terms == nil {
				c.terms = termsOf(c.root)
			}
			drafts[i].whole, drafts[i].terms = c.root, c.terms
		}
	}
	t.root = grow(drafts, 0)
	return t
}

// A draft is a rule on its way down the tree.
type draft struct {
	index  int
	whole  *node
	terms  []term // that no fork above has settled
	copies int    // that it may yet become
}

// A term is one operand of a condition's &&. If it has keys, it holds just when
// the answer to its question is one of them.
type term struct {
	node *node
	question
	keys []value
}

type question struct {
	subject *node
	by      test
}

func termsOf(root *node) []term {
	if root.op != operators.LogicalAnd {
		return []term{termOf(root)}
	}
	terms := make([]term, len(root.args))
	for i, n := range root.args {
		terms[i] = termOf(n)
	}
	return terms
}

func termOf(n *node) term {
	t := term{node: n}
	if n.op == operators.LogicalOr {
		for i, arg := range n.args {
			part := termOf(arg)
			if part.keys == nil || i > 0 && part.question != t.question {
				return term{node: n}
			}
			t.question, t.keys = part.question, append(t.keys, part.keys...)
		}
		return t
	}
	if len(n.args) != 2 {
		return t
	}
	switch x, y := n.args[0], n.args[1]; {
	case n.op == overloads.StartsWith && y.value.k == kString:
		t.question, t.keys = question{x, byPrefix}, []value{y.value}
	case n.op == operators.In && x.constant():
		t.question, t.keys = question{y, byItem}, keysOf(operators.Equals, x.value)
	case n.op == operators.Equals && x.constant():
		t.question, t.keys = question{y.raw(), byValue}, keysOf(n.op, x.value)
	case (n.op == operators.Equals || n.op == operators.In) && y.constant():
		t.question, t.keys = question{x.raw(), byValue}, keysOf(n.op, y.value)
	}
	// A fork runs its subject even where the rules would have stopped short of it.
	if t.keys == nil || t.subject.slow || t.subject.loops {
		return term{node: n}
	}
	return t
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
	if len(drafts) >= minForked && depth < maxForks && !alike(drafts) {
		var groups []*group
		groups, drafts = partition(drafts)
		for _, g := range groups {
			b.forks = append(b.forks, g.fork(depth))
		}
	}
	b.sieve = sieveOf(drafts)
	return b
}

// alike reports whether the rules are so few, and ask of so few places, that a
// sieve is quicker than forks.
func alike(drafts []draft) bool {
	if len(drafts) > maxAlike {
		return false
	}
	places := map[place]bool{}
	for _, d := range drafts {
		for _, t := range d.terms {
			if p := probeOf(t.node); p.fitsColumn() {
				places[p.place] = true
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
		for _, t := range d.terms {
			if t.keys == nil || len(t.keys) > d.copies {
				continue
			}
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
		for i, t := range d.terms {
			g := groups[t.question]
			if g != nil && len(t.keys) <= d.copies && g.asking >= minForked && (best == nil || g.worth() > best.worth()) {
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
		k.whole[i] = rule{index: d.index, whole: d.whole}
		at := g.terms[i]
		keys := d.terms[at].keys
		d.terms, d.copies = slices.Concat(d.terms[:at], d.terms[at+1:]), d.copies/len(keys)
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
	for _, b := range buckets {
		if below := grow(b.drafts, depth+1); g.by == byPrefix {
			k.prefixes = append(k.prefixes, prefix{text: b.key.str(), branch: below})
		} else {
			k.exact.put(b.key, new(below))
		}
	}
	k.prefixes.link()
	return k
}
