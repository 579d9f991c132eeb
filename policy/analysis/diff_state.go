package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/policy/analysis/internal/logic"
	"github.com/stilegate/stilegate/policy/internal/written"
	"github.com/stilegate/stilegate/verdict"
)

// markState finds the parts of a session that b fills differently, so that a
// condition that reads one is not taken to mean what it did. One part can
// depend on another, so it goes on until no more are found.
func (c *comparison) markState() {
	for {
		var marked, relabelled []string
		for _, table := range sorted(c.a.policy.Remembered(), c.b.policy.Remembered()) {
			if !slices.Equal(c.a.fillers(table), c.b.fillers(table)) {
				marked = append(marked, logic.Table(table))
			}
		}
		for _, tool := range keys(c.a.parts.Tools, c.b.parts.Tools) {
			was, is := c.a.optional(c.a.parts.Tools[tool].Failed).True, c.b.optional(c.b.parts.Tools[tool].Failed).True
			if was == is || !c.b.Possible(c.b.tool(tool), logic.Or(logic.And(was, logic.Not(is)), logic.And(is, logic.Not(was))), c.admitted) {
				continue
			}
			marked = append(marked, "session.calls") // a failed call is neither counted nor remembered
			for _, m := range c.b.parts.Remember {
				if c.b.Possible(c.b.tool(tool), c.b.Cond(m.When).True) {
					marked = append(marked, logic.Table(m.Name))
				}
			}
		}
		for _, s := range c.b.parts.Sources {
			if c.b.Possible(c.b.Cond(s.When).Applies(), logic.Not(c.a.labelled(s.Label))) {
				relabelled = append(relabelled, s.Label)
			}
		}
		marked, relabelled = sorted(marked, c.b.Marked), sorted(relabelled, c.b.Relabelled)
		if len(marked) == len(c.b.Marked) && len(relabelled) == len(c.b.Relabelled) {
			break
		}
		c.b = c.b.through(&logic.View{Universe: c.b.Universe, Marked: marked, Relabelled: relabelled})
	}
	for _, table := range sorted(c.a.policy.Remembered(), c.b.policy.Remembered()) {
		if has(c.b.Marked, logic.Table(table)) {
			c.report(Note, "remember", table, wording{wider: "what it keeps changes, for every condition that reads it"}, "")
		}
	}
}

// fillers spells the entries of remember for a table. Their order counts only
// if two can apply to one call.
func (m *model) fillers(table string) (spellings []string) {
	var earlier []*logic.Formula
	overlap := false
	for _, memo := range m.memos[table] {
		when := m.Cond(memo.When).True
		overlap, earlier = overlap || m.Possible(when, logic.Or(earlier...)), append(earlier, when)
		spellings = append(spellings, strings.Join([]string{m.Spelling(memo.When), m.Spelling(memo.Key), m.Spelling(memo.Value)}, "\n"))
	}
	if !overlap {
		slices.Sort(spellings)
	}
	return spellings
}

// labelled holds where a result gets a label.
func (m *model) labelled(label string) *logic.Formula {
	return m.labels.of(label, func() *logic.Formula {
		var all []*logic.Formula
		for _, s := range m.sources[label] {
			all = append(all, m.Cond(s.When).Applies())
		}
		return logic.Or(all...)
	})
}

func (c *comparison) sources() {
	reported := map[string]bool{}
	for _, s := range c.a.parts.Sources {
		when := c.a.Cond(s.When)
		same := func(n written.Source) bool { return c.b.Cond(n.When) == when }
		if !reported[s.Label] && !slices.ContainsFunc(c.b.sources[s.Label], same) {
			// A command reads files whatever the rules on file.read say.
			reported[s.Label] = c.check("sources", s.Label, wording{"some results lose this label", "more results carry this label"},
				when.Applies(), logic.Not(c.b.labelled(s.Label)), logic.Or(c.b.tool(verdict.FileRead), c.letThrough()), c.admitted)
		}
	}
}

func (c *comparison) exceptions() {
	for _, guard := range keys(c.b.parts.Excepts) {
		if was, is := c.a.optional(c.a.parts.Excepts[guard]), c.b.Cond(c.b.parts.Excepts[guard]); was != is {
			c.check("guards", strings.TrimPrefix(guard, "guard:"), wording{"more calls are excepted", "fewer calls are excepted"},
				logic.And(is.True, logic.Not(was.True)), c.letThrough(), c.admitted)
		}
	}
}

// A fall is a change to a lower level.
type fall struct{ was, is int }

// levels looks for conditions that are looser for a lower level, once for all
// the roles that fall alike.
func (c *comparison) levels() {
	var falls []fall
	roles := map[fall][]string{}
	for _, name := range c.b.names {
		if was, is := c.a.roles[name], c.b.roles[name]; !c.back && c.a.hasRoles() && was != nil && is.level < was.level {
			f := fall{was.level, is.level}
			if roles[f] = append(roles[f], name); len(roles[f]) == 1 {
				falls = append(falls, f)
			}
		}
	}
	for _, f := range falls {
		c.lowered(f, roles[f])
	}
}

func (c *comparison) lowered(f fall, roles []string) {
	const level, lowered = "agent.level", "agent.level" + logic.Mark
	var below []string // a role's level also caps that of every role below it
	for _, name := range roles {
		for _, h := range c.b.holders(name) {
			below = append(below, h.role)
		}
	}
	u := c.a.Universe
	sub := &comparison{a: c.a, exemptA: c.exemptA, exemptB: c.exemptA, cause: " (role " + roles[0] + " has a lower level)"}
	if len(roles) > 1 {
		sub.cause = fmt.Sprintf(" (%d roles go from level %d to %d)", len(roles), f.was, f.is)
	}
	sub.b = c.a.through(&logic.View{Universe: u, Marked: []string{level}})
	sub.admitted = logic.And(u.Among("agent.role", sorted(below)...), u.AtMost(level, f.was), logic.Not(u.AtMost(level, f.is)),
		u.AtMost(lowered, f.is), logic.Not(u.AtMost(lowered, f.is-1)), c.a.admitted())
	sub.markState()
	sub.conditions()
	c.changes = append(c.changes, sub.changes...)
}
