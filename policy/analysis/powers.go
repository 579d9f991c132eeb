package analysis

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/analysis/internal/logic"
	"github.com/stilegate/stilegate/verdict"
)

// A survey works out the radii of one policy.
type survey struct {
	*model
	inside  *verdict.Matcher
	known   []string // the tools that the policy names, and the built-in ones
	asTools []string
	rulings map[string]*ruling // by pattern

	escalations map[string][]hold // the rules that are confined to named tools, by tool
	anyTool     []hold            // the others
}

// A ruling is what the policy says of one tool, or of those that a pattern
// matches and the policy does not name.
type ruling struct {
	name   string // as a pattern
	tool   string // "" for a pattern
	passes *logic.Formula
	held   *logic.Formula
	holds  []hold

	ofRole   func(role string) string
	outcomes map[agentKind]outcome
}

// A hold is one reason for which a call may wait for a person.
type hold struct {
	rule string
	when *logic.Formula
}

// An agentKind is all of an agent that can matter to a ruling. Most roles are alike to it.
type agentKind struct {
	role  string // as its tests see it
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
func (r *ruling) only(u *logic.Universe, f *logic.Formula) *logic.Formula {
	if r.tool == "" {
		return f
	}
	return u.ForTool(f, r.tool)
}

func (s *survey) ruling(pattern string) *ruling {
	if r := s.rulings[pattern]; r != nil {
		return r
	}
	r, is := &ruling{name: pattern}, s.named(pattern)
	if tool, _, fixed := ends(pattern, "*"); fixed {
		r.tool, is = tool, s.typed(tool)
	} else {
		is = logic.And(is, logic.Not(s.tool(s.known...)))
	}
	entry := s.parts.Tools[r.tool]
	exempt := logic.Is(entry.As != "")
	r.passes = logic.And(r.only(s.Universe, logic.Not(s.atLeast(verdict.Deny, exempt))), is)
	add := func(rule string, when *logic.Formula) {
		if when = r.only(s.Universe, when); when != logic.False && s.Possible(when, r.passes) {
			r.holds = append(r.holds, hold{rule, when})
		}
	}
	for _, h := range slices.Concat(s.escalations[r.tool], s.anyTool) {
		add(h.rule, h.when)
	}
	if s.parts.Default == verdict.Escalate {
		add(verdict.RuleDefault, logic.And(logic.Not(exempt), s.unmatched()))
	}
	add(verdict.GuardIrreversible, s.optional(entry.Irreversible).Applies())
	var whens []*logic.Formula
	for _, h := range r.holds {
		whens = append(whens, h.when)
	}
	r.held = logic.Or(whens...)
	r.ofRole, r.outcomes = s.Answers("agent.role", append(whens, r.passes)...), map[agentKind]outcome{}
	s.rulings[pattern] = r
	return r
}

// act returns nil if the holder can make no call that the pattern matches.
func (s *survey) act(h *holder, pattern string) *act {
	r := s.ruling(pattern)
	runs, kind := logic.And(s.who(h), r.passes), agentKind{r.ofRole(h.role), h.level}
	o, known := r.outcomes[kind]
	if !known && s.Possible(runs) {
		o = outcome{possible: true, always: !s.Possible(logic.Not(r.held), runs)}
		for _, h := range r.holds {
			if s.Possible(h.when, runs) {
				o.heldBy = append(o.heldBy, h.rule)
			}
		}
	}
	if r.outcomes[kind] = o; !o.possible {
		return nil
	}
	return &act{r, o, runs}
}

// powers are what is left of a holder's scope under the rules.
type powers struct {
	scope      verdict.Scope
	acts       []*act
	unconfined string // how its commands run outside the sandbox, if they do
}

func (p *powers) can(tool string) bool {
	return slices.ContainsFunc(p.acts, func(a *act) bool { return a.tool == tool })
}

func (s *survey) powersOf(h *holder) *powers {
	p, granted := new(powers), h.scope.Scope()
	tried := map[string]bool{}
	try := func(pattern string) bool {
		if _, done := tried[pattern]; !done {
			a := s.act(h, pattern)
			if tried[pattern] = a != nil; a != nil {
				p.acts = append(p.acts, a)
			}
		}
		return tried[pattern]
	}
	for _, tool := range builtinsIn(granted) {
		if tool != verdict.Exec || len(granted.Commands) > 0 {
			try(tool)
		}
	}
	var open []string
	names := slices.Clone(s.asTools)
	for _, pattern := range granted.Tools {
		if name, _, fixed := ends(pattern, "*"); fixed {
			names = append(names, name)
			continue
		}
		names = append(names, slices.DeleteFunc(slices.Clone(s.known), func(name string) bool { return !h.scope.Tool(name) })...)
		if try(pattern) {
			open = append(open, pattern)
		}
	}
	covered := matcher(Tools.with(open...))
	for _, name := range sorted(names) {
		as := s.parts.Tools[name].As
		// A shell can redirect with no command listed.
		usable := !slices.Contains(builtins, name) && (as == "" || p.can(as) || as == verdict.Exec && slices.ContainsFunc(builtins, p.can))
		if pattern := escape(name, "*"); usable && try(pattern) && !covered.Tool(name) {
			if _, err := Tools.with(pattern).Compile(); err != nil { // only a wildcard can list it
				pattern = "*"
			}
			open = append(open, pattern)
		}
	}
	p.scope.Tools = open
	s.addResources(p, h, granted)
	return p
}

// addResources keeps the lists that some act can use.
func (s *survey) addResources(p *powers, h *holder, granted verdict.Scope) {
	runs := p.can(verdict.Exec)
	reads, writes := runs || p.can(verdict.FileRead), runs || p.can(verdict.FileWrite)
	for _, a := range p.acts {
		entry := s.parts.Tools[a.tool]
		reads, writes = reads || entry.Reads != "", writes || entry.Writes != ""
		if runs && entry.As == verdict.Exec {
			p.unconfined = fmt.Sprintf("the tool %s runs commands outside the sandbox", a.tool)
		}
	}
	if writes {
		p.scope.Write = granted.Write
	}
	if reads {
		p.scope.Read = slices.Concat(granted.Read, granted.Write)
	}
	if p.can(verdict.HTTP) {
		p.scope.Hosts = slices.DeleteFunc(granted.Hosts, func(pattern string) bool { return !s.reaches(h, pattern) })
	}
	if runs {
		p.scope.Commands = granted.Commands
		if h.sandbox == "none" {
			p.unconfined = fmt.Sprintf("role %s runs commands with no sandbox", h.role)
		}
	}
	if p.unconfined != "" {
		for _, l := range []List{Hosts, Read, Write} {
			*l.of(&p.scope) = slices.Concat(*l.of(&p.scope), *l.of(&noBounds))
		}
	}
}

// reaches reports whether the rules let any request through to a host.
func (s *survey) reaches(h *holder, pattern string) bool {
	name := hostName(pattern)
	// Other spellings are not as rules see them, and a rule's set can change the URL.
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-.") != "" || strings.HasSuffix(name, ".") || s.sets() {
		return true
	}
	return s.Possible(s.Among("args.host", name), s.who(h), s.ruling(verdict.HTTP).passes)
}

func hostName(pattern string) string {
	if name, _, err := net.SplitHostPort(pattern); err == nil {
		return name
	}
	return strings.Trim(pattern, "[]")
}

func (m *model) sets() bool {
	return slices.ContainsFunc(m.policy.Rules(), func(r policy.Rule) bool { return len(r.Set) > 0 })
}
