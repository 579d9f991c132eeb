package analysis

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/policy/analysis/internal/logic"
	"github.com/stilegate/stilegate/taint"
	"github.com/stilegate/stilegate/verdict"
)

// labels returns those that the holder's calls may bring back.
func (s *survey) labels(h *holder, p *powers) (labels []string) {
	var readable []*logic.Formula
	for _, pattern := range p.scope.Read {
		start, _, _ := ends(pattern, pathWildcards)
		readable = append(readable, s.Shaped("args.path", filepath.FromSlash(strings.TrimSuffix(start, "/")), ""))
	}
	// A command reads its files whatever the rules on file.read say.
	others := slices.DeleteFunc(slices.Clone(p.acts), func(a *act) bool { return a.tool == verdict.FileRead })
	reads := logic.And(logic.Or(readable...), s.who(h))
	for _, i := range s.met(others, s.sources) {
		labels = append(labels, s.parts.Sources[i].Label)
	}
	for _, i := range s.sources.For(verdict.FileRead) {
		if s.Possible(s.ForTool(s.sources.when[i], verdict.FileRead), reads) {
			labels = append(labels, s.parts.Sources[i].Label)
		}
	}
	return labels
}

// outside returns the hosts and tools of a scope that are not inside.
func (s *survey) outside(scope verdict.Scope) (exits []string) {
	beyond, _ := matcher(scope).Within(s.inside)
	if !s.inside.Tool(verdict.HTTP) {
		exits = beyond.Hosts
	}
	return append(exits, slices.DeleteFunc(beyond.Tools, func(tool string) bool {
		return s.parts.Tools[tool].As != "" // its hosts and commands are counted
	})...)
}

func findings(r *Radius) []string {
	all := []string{}
	excepted := func(guards ...string) (names []string) {
		for _, e := range r.Exceptions {
			if slices.Contains(guards, e.Guard) {
				names = append(names, e.Guard)
			}
		}
		return names
	}
	add := func(finding string, guards ...string) {
		if names := excepted(guards...); names != nil {
			finding += ", with an exception to " + strings.Join(names, " and ")
		}
		all = append(all, finding)
	}
	labels := slices.DeleteFunc(slices.Clone(r.Labels), func(label string) bool { return label == taint.Untrusted })
	if len(labels) > 0 && len(r.Outside) > 0 {
		add(fmt.Sprintf("can read data labelled %s, and reach outside by %s", strings.Join(labels, ", "), strings.Join(r.Outside, ", ")),
			verdict.GuardLeak, verdict.GuardExposure)
	}
	if len(labels) < len(r.Labels) && len(r.Commands)+len(r.Write) > 0 {
		add("can read untrusted content, and run commands or write", verdict.GuardUntrusted)
	}
	return all
}
