package analysis

import (
	"maps"
	"slices"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/analysis/internal/logic"
	"github.com/stilegate/stilegate/policy/internal/written"
	"github.com/stilegate/stilegate/verdict"
)

// A survey works out the radii of one policy.
type survey struct {
	*model
	inside  *verdict.Matcher
	known   []string // the tools that the policy names, and the built-in ones
	asTools []string
	rulings map[string]*ruling // by pattern

	escalating []policy.Rule
	refusals   map[bool]*logic.Formula // by whether the tool is exempt from the default
	others     memo[*logic.Formula, *logic.Formula]

	// These are by tool.
	escalations, sources, budgets shelved
}

// shelved holds a formula for each item of a list.
type shelved struct {
	*logic.Shelf
	when []*logic.Formula
}

func shelve[T any](u *logic.Universe, path string, items []T, when func(T) *logic.Formula) (s shelved) {
	for _, item := range items {
		s.when = append(s.when, when(item))
	}
	s.Shelf = u.Shelve(path, s.when)
	return s
}

func newSurvey(m *model) *survey {
	s := &survey{model: m, rulings: map[string]*ruling{}, inside: matcher(m.policy.Inside()), asTools: m.standIns()}
	s.refusals = map[bool]*logic.Formula{false: m.atLeast(verdict.Deny, logic.False), true: m.atLeast(verdict.Deny, logic.True)}
	for _, r := range m.policy.Rules() {
		if r.Verdict == verdict.Escalate {
			s.escalating = append(s.escalating, r)
		}
	}
	s.escalations = shelve(m.Universe, "tool", s.escalating, func(r policy.Rule) *logic.Formula { return m.Cond(r.When).Applies() })
	s.sources = shelve(m.Universe, "tool", m.parts.Sources, func(s written.Source) *logic.Formula { return m.Cond(s.When).Applies() })
	s.budgets = shelve(m.Universe, "tool", m.parts.Budgets, func(b written.Budget) *logic.Formula { return m.Cond(b.When).True })
	s.known = sorted(m.policy.ToolNames(), builtins, s.escalations.Texts(), s.sources.Texts(), s.budgets.Texts())
	return s
}

// A ruling is what the policy says of one tool, or of those that a pattern
// matches and the policy does not name.
type ruling struct {
	name   string // as a pattern
	tool   string // "" for a pattern
	passes *logic.Formula
	held   *logic.Formula
	holds  []hold

	byRole   *logic.Shelf // of holds
	outcomes map[agentKind]outcome
}

// A hold is one reason for which a call may wait for a person.
type hold struct {
	rule string
	when *logic.Formula
}

// An agentKind is all of an agent that can matter to a ruling. Most roles are alike to it.
type agentKind struct {
	role  string // "" if no test singles it out
	level int
}

// An outcome is what a ruling comes to for one kind of agent.
type outcome struct {
	possible bool
	heldBy   []string // the rules that can make a call wait for a person
	always   bool     // one of them does
}

// An act is a ruling for one holder, who can make some call of it.
type act struct {
	*ruling
	outcome
	runs *logic.Formula // at once, or after an approval
}

// only drops from f what is about other tools.
func (s *survey) only(r *ruling, f *logic.Formula) *logic.Formula {
	if r.tool != "" {
		return s.ForTool(f, r.tool)
	}
	return s.others.of(f, func() *logic.Formula { return s.ForOthers(f, func(tool string) bool { return has(s.known, tool) }) })
}

// meets reports whether f can hold for an act.
func (s *survey) meets(a *act, f *logic.Formula) bool { return s.Possible(s.only(a.ruling, f), a.runs) }

// met returns, in order, the items whose formula can hold for one of the acts.
func (s *survey) met(acts []*act, items shelved) []int {
	met := map[int]bool{}
	for _, a := range acts {
		for _, i := range items.For(a.tool) {
			if !met[i] && s.meets(a, items.when[i]) {
				met[i] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(met))
}

func (s *survey) ruling(pattern string) *ruling {
	if r := s.rulings[pattern]; r != nil {
		return r
	}
	r, is := &ruling{name: pattern}, s.named(pattern)
	if tool, _, fixed := ends(pattern, "*"); fixed {
		r.tool, is = tool, s.typed(tool)
	} else {
		is = logic.And(is, logic.Not(s.tool(starting(s.known, pattern)...)))
	}
	entry := s.parts.Tools[r.tool]
	exempt := entry.As != ""
	r.passes = logic.And(logic.Not(s.only(r, s.refusals[exempt])), is)
	add := func(rule string, when *logic.Formula) {
		if when = s.only(r, when); when != logic.False && s.Possible(when, r.passes) {
			r.holds = append(r.holds, hold{rule, when})
		}
	}
	for _, i := range s.escalations.For(r.tool) {
		add(s.escalating[i].ID, s.escalations.when[i])
	}
	if s.parts.Default == verdict.Escalate && !exempt {
		add(verdict.RuleDefault, s.unmatched())
	}
	add(verdict.GuardIrreversible, s.optional(entry.Irreversible).Applies())
	var whens []*logic.Formula
	r.byRole = shelve(s.Universe, "agent.role", r.holds, func(h hold) *logic.Formula {
		whens = append(whens, h.when)
		return logic.Or(logic.Is(!s.hasRoles()), h.when) // the one row stands for every role
	}).Shelf
	r.held, r.outcomes = logic.Or(whens...), map[agentKind]outcome{}
	s.rulings[pattern] = r
	return r
}

// act returns nil if the holder can make no call that the pattern matches.
func (s *survey) act(h *holder, pattern string) *act {
	r := s.ruling(pattern)
	runs, kind := logic.And(s.who(h), r.passes), agentKind{level: h.level}
	holds := r.byRole.For(h.role)
	singles := func(f *logic.Formula) bool { return s.Singles(f, "agent.role", h.role) }
	if singles(r.passes) || slices.ContainsFunc(holds, func(i int) bool { return singles(r.holds[i].when) }) {
		kind.role = h.role
	}
	o, known := r.outcomes[kind]
	if !known && s.Possible(runs) {
		o = outcome{possible: true, always: !s.Possible(logic.Not(r.held), runs)}
		for _, i := range holds {
			if s.Possible(r.holds[i].when, runs) {
				o.heldBy = append(o.heldBy, r.holds[i].rule)
			}
		}
	}
	if r.outcomes[kind] = o; !o.possible {
		return nil
	}
	return &act{r, o, runs}
}
