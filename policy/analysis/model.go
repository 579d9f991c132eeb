package analysis

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/analysis/internal/logic"
	"github.com/stilegate/stilegate/policy/internal/written"
	"github.com/stilegate/stilegate/verdict"
)

// AnyRole names the one row of a policy that has no roles.
const AnyRole = "*"

var (
	builtins = []string{verdict.HTTP, verdict.Exec, verdict.FileRead, verdict.FileWrite}
	noBounds = verdict.Scope{
		Tools: []string{"*"}, Hosts: []string{"*:*"}, Read: []string{"/**"}, Write: []string{"/**"},
		Commands: []string{"*"}, Env: []string{"*"},
	}
)

// A model is a policy as formulas about one act: a call, or one step of a call
// of a built-in tool.
type model struct {
	*logic.View
	policy *policy.Policy
	parts  written.Parts
	root   folder
	roles  map[string]*holder // AnyRole alone if the policy has none
	names  []string           // of the roles, sorted

	setsArgs  bool                        // some rule does
	sources   map[string][]written.Source // by label
	memos     map[string][]written.Memo   // by table
	delegated memo[string, []string]
	handed    memo[string, *verdict.Matcher]

	formulas
}

// formulas are the long ones of a model, which are made once for each view.
type formulas struct {
	noMatch *logic.Formula
	bounds  memo[verdict.Verdict, *logic.Formula]
	frozen  memo[verdict.Extent, *logic.Formula]
	imposed memo[duty, *logic.Formula]
	labels  memo[string, *logic.Formula]
}

func newModel(p *policy.Policy, root string, u *logic.Universe) (_ *model, err error) {
	m := &model{policy: p, parts: p.Written(), roles: map[string]*holder{}, names: p.Roles()}
	if m.root, err = openFolder(root); err != nil {
		return nil, err
	}
	for _, name := range m.names {
		role, _ := p.Role(name)
		if m.roles[name], err = newHolder(name, role, m.root); err != nil {
			return nil, fmt.Errorf("role %s: %w", name, err)
		}
	}
	m.setsArgs = slices.ContainsFunc(p.Rules(), func(r policy.Rule) bool { return len(r.Set) > 0 })
	m.sources, m.memos = map[string][]written.Source{}, map[string][]written.Memo{}
	for _, s := range m.parts.Sources {
		m.sources[s.Label] = append(m.sources[s.Label], s)
	}
	for _, entry := range m.parts.Remember {
		m.memos[entry.Name] = append(m.memos[entry.Name], entry)
	}
	if !m.hasRoles() {
		m.names = []string{AnyRole}
		m.roles[AnyRole] = &holder{role: AnyRole, scope: matcher(noBounds), passesOn: new(verdict.Matcher), sandbox: "kernel"}
	}
	return m.through(&logic.View{Universe: u}), nil
}

// through returns the model with its expressions read through another view.
func (m model) through(v *logic.View) *model {
	m.View, m.formulas = v, formulas{}
	for name, tool := range m.parts.Tools {
		for arg, a := range tool.Args {
			v.Declare(name, arg, a.Kind)
		}
	}
	return &m
}

func (m *model) hasRoles() bool { return len(m.policy.Roles()) > 0 }

func (m *model) tool(names ...string) *logic.Formula { return m.Among("tool", names...) }

// optional reads a condition that never holds if it is absent.
func (m *model) optional(source string) *logic.Cond {
	if source == "" {
		source = "false"
	}
	return m.Cond(source)
}

// gives holds where a rule makes the verdict v or stricter. One that fails
// counts too, though never as a freeze.
func (m *model) gives(r *policy.Rule, v verdict.Verdict) *logic.Formula {
	switch {
	case v.Stricter(r.Verdict):
		return logic.False
	case v == verdict.Freeze:
		return m.Cond(r.When).True
	}
	return m.Cond(r.When).Applies()
}

// anyRule joins what each rule gives.
func (m *model) anyRule(each func(*policy.Rule) *logic.Formula) *logic.Formula {
	rules := m.policy.Rules()
	parts := make([]*logic.Formula, len(rules))
	for i := range rules {
		parts[i] = each(&rules[i])
	}
	return logic.Or(parts...)
}

// unmatched holds where the default decides.
func (m *model) unmatched() *logic.Formula {
	if m.noMatch == nil {
		m.noMatch = logic.Not(m.anyRule(func(r *policy.Rule) *logic.Formula { return m.Cond(r.When).True }))
	}
	return m.noMatch
}

// atLeast holds where the rules give v or stricter. Where exempt holds, the
// default has no part.
func (m *model) atLeast(v verdict.Verdict, exempt *logic.Formula) *logic.Formula {
	given := m.bounds.of(v, func() *logic.Formula {
		return m.anyRule(func(r *policy.Rule) *logic.Formula { return m.gives(r, v) })
	})
	if v.Stricter(m.parts.Default) {
		return given
	}
	return logic.Or(given, logic.And(logic.Not(exempt), m.unmatched()))
}

// standIns returns, sorted, the tools that are judged as a built-in one.
func (m *model) standIns() (names []string) {
	for name, tool := range m.parts.Tools {
		if tool.As != "" {
			names = append(names, name)
		}
	}
	return sorted(names)
}

// named holds for at least the tools that the patterns match.
func (m *model) named(patterns ...string) *logic.Formula {
	var names []string
	var shapes []*logic.Formula
	for _, pattern := range patterns {
		if start, end, fixed := ends(pattern, "*"); fixed {
			names = append(names, start)
		} else {
			shapes = append(shapes, m.Shaped("tool", start, end))
		}
	}
	return logic.Or(append(shapes, m.tool(names...))...)
}

// who holds for the agents of a role. A handoff can give any lower level.
func (m *model) who(h *holder) *logic.Formula {
	if !m.hasRoles() {
		return logic.True
	}
	return logic.And(m.Among("agent.role", h.role), m.AtMost("agent.level", h.level))
}

// builtinsIn returns the built-in tools that a scope has a list for. Some
// commands need no listing.
func builtinsIn(s verdict.Scope) []string {
	return slices.DeleteFunc(slices.Clone(builtins), func(tool string) bool {
		return tool == verdict.HTTP && len(s.Hosts) == 0 || tool == verdict.FileWrite && len(s.Write) == 0 ||
			tool == verdict.FileRead && len(s.Read)+len(s.Write) == 0
	})
}

// admitted holds for at least the acts that scopes and the catalogue let by.
func (m *model) admitted() *logic.Formula {
	var inScope, agents []*logic.Formula
	for _, name := range m.names {
		s, who := m.roles[name].scope.Scope(), m.who(m.roles[name])
		inScope = append(inScope, logic.And(logic.Or(m.named(s.Tools...), m.tool(builtinsIn(s)...)), who))
		agents = append(agents, who)
	}
	all := []*logic.Formula{logic.Or(logic.Or(inScope...), logic.And(m.tool(m.standIns()...), logic.Or(agents...)))}
	for _, name := range keys(m.parts.Tools) {
		all = append(all, logic.Or(logic.Not(m.tool(name)), m.typed(name)))
	}
	return logic.And(all...)
}

// typed holds for at least the arguments that the catalogue takes for a tool.
func (m *model) typed(tool string) *logic.Formula {
	var all []*logic.Formula
	args := m.parts.Tools[tool].Args
	for _, name := range keys(args) {
		all = append(all, m.Typed(name, args[name].Kind, args[name].Optional))
	}
	return logic.And(all...)
}

// keys returns, sorted, the keys that any of the maps has.
func keys[V any](tables ...map[string]V) (all []string) {
	for _, table := range tables {
		all = slices.AppendSeq(all, maps.Keys(table))
	}
	return sorted(all)
}
