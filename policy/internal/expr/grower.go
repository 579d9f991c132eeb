package expr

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

// Tree arranges conditions, in order of priority. That is the end of the Grower.
func (g *Grower) Tree(conditions []*Condition) *Tree {
	g.compiler.share()
	t := &Tree{program: g.compiler.program}
	g.compiler = nil
	always := new(Condition)
	copies := min(max(treeCopies/(len(conditions)+1), minCopies), maxCopies)
	drafts := make([]draft, len(conditions))
	for i, c := range conditions {
		if c == nil {
			c = always
		} else if c.terms == nil {
			c.terms = termsOf(c.root)
		}
		drafts[i] = draft{Condition: c, index: i, copies: copies}
	}
	t.root = grow(drafts, 0)
	return t
}
