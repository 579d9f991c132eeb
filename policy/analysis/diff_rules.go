package analysis

import (
	"fmt"
	"slices"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/analysis/internal/logic"
	"github.com/stilegate/stilegate/verdict"
)

// exempt holds for the acts that are judged without the default: a tool under
// its own name if it is judged as a built-in, a command that needs no listing,
// and a call that a rule's set has changed. Any program can be such a command,
// since one that is run through a link is judged under its target's name too.
func (m *model) exempt() *logic.Formula {
	sets := m.anyRule(func(r *policy.Rule) *logic.Formula {
		return logic.And(logic.Is(len(r.Set) > 0), m.Cond(r.When).Applies())
	})
	changeable, names := logic.True, m.policy.ToolNames()
	if !m.Possible(sets, logic.Not(m.tool(names...))) {
		changeable = m.tool(slices.DeleteFunc(slices.Clone(names), func(tool string) bool { return m.ForTool(sets, tool) == logic.False })...)
	}
	return logic.Or(m.tool(m.standIns()...), logic.And(changeable, m.Flag("changed")),
		logic.And(m.tool(verdict.Exec), m.Flag("incidental")))
}

// kin finds the rules that are most likely to do in one policy what a rule does in another.
type kin struct {
	*model
	byCond map[*logic.Cond][]*policy.Rule
	byID   map[string]*policy.Rule
}

func (m *model) kin() kin {
	k, rules := kin{m, map[*logic.Cond][]*policy.Rule{}, map[string]*policy.Rule{}}, m.policy.Rules()
	for i := range rules {
		r := &rules[i]
		k.byCond[m.Cond(r.When)], k.byID[r.ID] = append(k.byCond[m.Cond(r.When)], r), r
	}
	return k
}

// keeps reports whether one rule is plainly fit, wherever a rule of the other
// policy holds or fails. That spares a search through all of them.
func (k kin) keeps(id string, when *logic.Cond, fit func(*policy.Rule) bool) bool {
	if slices.ContainsFunc(k.byCond[when], fit) {
		return true
	}
	namesake := k.byID[id]
	if namesake == nil || !fit(namesake) {
		return false
	}
	now := k.Cond(namesake.When)
	return !k.Possible(when.True, logic.Not(now.True)) && !k.Possible(when.Applies(), now.False)
}

// verdicts looks for calls that get less than one of a's rules gives them.
func (c *comparison) verdicts() {
	kin := c.b.kin()
	for _, r := range c.a.policy.Rules() {
		when := c.a.Cond(r.When)
		fit := func(n *policy.Rule) bool { return !r.Verdict.Stricter(n.Verdict) && n.Freezes >= r.Freezes }
		if r.Verdict == verdict.Allow || kin.keeps(r.ID, when, fit) {
			continue
		}
		w := wording{fmt.Sprintf("some calls that got %s get less", r.Verdict), fmt.Sprintf("more calls get %s", r.Verdict)}
		switch n := kin.byID[r.ID]; {
		case n == nil:
			w = wording{"is removed, and " + w.wider, "is added, and " + w.narrower}
		case r.Verdict.Stricter(n.Verdict):
			w = fromTo("its verdict", r.Verdict.String(), n.Verdict.String())
		case n.Freezes < r.Freezes && n.Verdict == r.Verdict:
			w = fromTo("what it freezes", r.Freezes.String(), n.Freezes.String())
		case n.When == r.When:
			w = wording{w.wider + ", since what its condition reads has changed", ""}
		}
		floor := r.Verdict
		if floor == verdict.Freeze {
			floor = verdict.Deny
			freezes := c.b.frozen.of(r.Freezes, func() *logic.Formula {
				return c.b.anyRule(func(n *policy.Rule) *logic.Formula { return logic.And(logic.Is(fit(n)), c.b.Cond(n.When).True) })
			})
			if c.check("rules", r.ID, w, when.True, logic.Not(freezes)) {
				continue
			}
		}
		c.check("rules", r.ID, w, when.Applies(), logic.Not(c.b.atLeast(floor, c.exemptB)), c.admitted)
	}
}

// defaults looks for calls that get less than a's default gives them.
func (c *comparison) defaults() {
	was, is := c.a.parts.Default, c.b.parts.Default
	if was == verdict.Allow {
		return
	}
	lost := logic.And(logic.Not(c.exemptA), c.a.unmatched(), logic.Not(c.b.atLeast(was, c.exemptB)), c.admitted)
	if was.Stricter(is) {
		c.check("default", "", fromTo("the default", was.String(), is.String()), c.b.unmatched(), lost)
	}
	kin := c.a.kin()
	for _, n := range c.b.policy.Rules() {
		when := c.b.Cond(n.When)
		if was.Stricter(n.Verdict) && !kin.keeps(n.ID, when, func(*policy.Rule) bool { return true }) {
			c.check("rules", n.ID, wording{
				fmt.Sprintf("gives %s to calls that got %s by default", n.Verdict, was),
				fmt.Sprintf("some calls that it gave %s get %s", n.Verdict, was),
			}, when.True, lost)
		}
	}
}

// newSets looks for a rule that changes a call into one that a's default
// refuses, since a changed call is judged without the default.
func (c *comparison) newSets() {
	if c.a.parts.Default == verdict.Allow || c.back {
		return
	}
	var set []string
	for _, n := range c.b.policy.Rules() {
		set = append(set, keys(n.Set)...)
	}
	set = sorted(set)
	var steady *logic.Formula // where a rule of a matches, whatever is set
	for _, n := range c.b.policy.Rules() {
		for _, d := range c.b.dutiesOf(&n) {
			applies := c.b.Cond(n.When).Applies()
			if d.arg == "" || !c.b.Possible(applies, logic.Not(c.a.imposes(d))) {
				continue
			}
			if steady == nil {
				derived := c.a.tool(slices.Concat(builtins, c.a.standIns())...)
				steady = c.a.anyRule(func(r *policy.Rule) *logic.Formula {
					some, named := c.a.ReadsArgs(r.When, set)
					return logic.And(logic.Is(!named), logic.Or(logic.Is(!some), logic.Not(derived)), c.a.Cond(r.When).True)
				})
			}
			c.check("rules", n.ID, wording{wider: "sets " + d.arg + ", and the changed call is judged without the default"},
				applies, logic.Not(c.a.imposes(d)), logic.Not(steady), c.letThrough(), c.admitted, c.b.Flag("unsure"))
		}
	}
}
