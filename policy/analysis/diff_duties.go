package analysis

import (
	"fmt"
	"slices"
	"time"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/analysis/internal/logic"
	"github.com/stilegate/stilegate/verdict"
)

// A duty is one thing that a rule asks before a call runs.
type duty struct {
	words      string
	arg, value string // a set, with the value's spelling
	timeout    time.Duration
	notify     string
	approvers  policy.Approvers // with no Rule
}

var anyPerson = duty{words: "approval by a person", approvers: policy.Approvers{Count: 1}}

func (m *model) dutiesOf(r *policy.Rule) (duties []duty) {
	for _, arg := range keys(r.Set) {
		duties = append(duties, duty{words: fmt.Sprintf("setting %s to %s", arg, r.Set[arg]), arg: arg, value: m.Spelling(r.Set[arg])})
	}
	if r.Timeout > 0 {
		duties = append(duties, duty{words: "a timeout of " + spellDuration(r.Timeout), timeout: r.Timeout})
	}
	for _, whom := range r.Notify {
		duties = append(duties, duty{words: "notice to " + whom, notify: whom})
	}
	for _, a := range r.Approvers {
		words := anyPerson.words
		if a.User {
			words = "approval by the user"
		} else if a.Count > 1 {
			words = fmt.Sprintf("approval by %d people", a.Count)
		}
		if a.Group != "" {
			words += " in " + a.Group
		}
		if a.Level > 0 {
			words += fmt.Sprint(" of level ", a.Level)
		}
		a.Rule = ""
		duties = append(duties, duty{words: words, approvers: a})
	}
	return duties
}

// asks reports whether a rule asks for a duty, or for more.
func (m *model) asks(r *policy.Rule, d duty) bool {
	switch {
	case d.arg != "":
		return r.Set[d.arg] != "" && m.Spelling(r.Set[d.arg]) == d.value
	case d.timeout > 0:
		return r.Timeout > 0 && r.Timeout <= d.timeout
	case d.notify != "":
		return slices.Contains(r.Notify, d.notify)
	}
	return slices.ContainsFunc(r.Approvers, func(a policy.Approvers) bool {
		was := d.approvers
		return a.User == was.User && a.Count >= was.Count && a.Level >= was.Level && (was.Group == "" || was.Group == a.Group)
	})
}

// imposes holds where some rule asks for a duty. One that fails does too.
func (m *model) imposes(d duty) *logic.Formula {
	return m.imposed.of(d, func() *logic.Formula {
		return m.anyRule(func(r *policy.Rule) *logic.Formula {
			if !m.asks(r, d) {
				return logic.False
			}
			return m.Cond(r.When).Applies()
		})
	})
}

// heldByDefault holds where the default escalates, and no rule names approvers.
func (m *model) heldByDefault(exempt *logic.Formula) *logic.Formula {
	if m.parts.Default != verdict.Escalate {
		return logic.False
	}
	return logic.And(logic.Not(exempt), m.unmatched(), logic.Not(m.atLeast(verdict.Escalate, logic.True)))
}

// spared holds where b lets a call run without a duty.
func (c *comparison) spared(d duty) *logic.Formula {
	return c.sparing.of(d, func() *logic.Formula {
		kept := []*logic.Formula{c.b.imposes(d)}
		if c.b.asks(&policy.Rule{Approvers: []policy.Approvers{anyPerson.approvers}}, d) {
			kept = append(kept, c.b.heldByDefault(c.exemptB))
			for _, name := range keys(c.b.parts.Tools) {
				kept = append(kept, logic.And(c.b.tool(name), c.b.optional(c.b.parts.Tools[name].Irreversible).Applies()))
			}
		}
		return logic.And(logic.Not(logic.Or(kept...)), c.letThrough(), c.admitted)
	})
}

// duties looks for calls that run without a condition or an approver that a asks for.
func (c *comparison) duties() {
	kin := c.b.kin()
	reported := map[string]bool{}
	for _, change := range c.changes {
		reported[change.Part+" "+change.Name] = true
	}
	for _, r := range c.a.policy.Rules() {
		when := c.a.Cond(r.When)
		for _, d := range c.a.dutiesOf(&r) {
			if reported["rules "+r.ID] || kin.keeps(r.ID, when, func(n *policy.Rule) bool { return c.b.asks(n, d) }) {
				continue
			}
			sure := logic.True
			if n := kin.byID[r.ID]; n != nil && n.Set[d.arg] != "" { // nothing says which value is the safer
				sure = c.b.Flag("unsure")
			}
			c.check("rules", r.ID, wording{"some calls run without " + d.words, "more calls need " + d.words}, when.Applies(), c.spared(d), sure)
		}
	}
	if c.a.parts.Default == verdict.Escalate && !reported["default "] {
		for _, n := range c.b.policy.Rules() {
			if n.Verdict == verdict.Escalate && !c.b.asks(&n, anyPerson) {
				c.check("rules", n.ID, wording{"the user can approve calls that needed a person by default", "some calls need a person, and not the user"},
					c.b.Cond(n.When).Applies(), c.a.heldByDefault(c.exemptA), c.spared(anyPerson))
			}
		}
	}
}
