package analysis

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/verdict"
)

// powers are what is left of a holder's scope under the rules.
type powers struct {
	scope      verdict.Scope
	acts       []*act
	unconfined string // how its commands run outside the sandbox, if they do
}

// can is for the built-in tools, whose acts come first.
func (p *powers) can(tool string) bool {
	return slices.ContainsFunc(p.acts[:min(len(p.acts), len(builtins))], func(a *act) bool { return a.tool == tool })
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
		names = append(names, slices.DeleteFunc(slices.Clone(starting(s.known, pattern)), func(name string) bool { return !h.scope.Tool(name) })...)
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
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-.") != "" || strings.HasSuffix(name, ".") || s.setsArgs {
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
