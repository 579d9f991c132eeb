package judge

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/verdict"
)

// checkScope holds an act to the session's scope.
func (t *Trial) checkScope(a *Act) {
	s := a.Step
	switch {
	case t.Reach.Scope == nil || t.Refused():
	case s == nil:
		if !a.aside && !t.Reach.Scope.Tool(a.Tool) {
			t.outside("This tool", "has", t.Reach.Scope.Scope().Tools)
		}
	case s.Why != "":
		t.Tighten(guard.Scope.Because("Part of this command matches no list, since " + s.Why + "."))
	case s.Tool == verdict.HTTP:
		if !t.Reach.Scope.Host(s.Host, s.Port) {
			t.outside("This host and port", "may reach", t.Reach.Scope.Scope().Hosts)
		}
	case s.Tool != verdict.Exec:
		t.checkPath(s.Path, s.Tool == verdict.FileWrite)
	case !s.Incidental && !t.listsCommand(s):
		t.outside(t.placeOf(s), "may run", t.Reach.Scope.Scope().Commands)
	}
}

// listsCommand also looks for the program's file, as a list that gives a path has it.
func (t *Trial) listsCommand(s *canon.Step) bool {
	if t.Reach.Scope.Command(filepath.ToSlash(s.Argv[0].(string)), s.Argv[1:]) {
		return true
	}
	file := t.expanded.File(s)
	return file != "" && t.Reach.Scope.Command(filepath.ToSlash(file), s.Argv[1:])
}

// placeOf points at a command by its position, since a reason may not quote it.
func (t *Trial) placeOf(s *canon.Step) string {
	if program, _ := s.Argv[0].(string); len(s.Argv) == 1 && strings.Contains(program, " ") {
		return "This command, which is a single word with spaces in it,"
	}
	if s.Line == 0 || len(t.expanded.Steps) == 1 {
		return "This command"
	}
	return fmt.Sprintf("The command at line %d, column %d, or one that it runs,", s.Line, s.Column)
}

func (t *Trial) checkPath(path string, write bool) {
	switch {
	case t.Reach.Scope == nil:
	case write && !t.Reach.Scope.Write(path):
		t.outside("What this writes", "may write", t.relative(t.Reach.Scope.Scope().Write))
	case !write && !t.Reach.Scope.Read(path):
		scope := t.Reach.Scope.Scope()
		t.outside("What this reads", "may read", t.relative(scope.Read, scope.Write))
	}
}

// relative spells patterns from the root, as a policy does.
func (t *Trial) relative(lists ...[]string) (patterns []string) {
	for _, list := range lists {
		for _, pattern := range list {
			patterns = append(patterns, strings.TrimPrefix(pattern, filepath.ToSlash(t.Edition.Root())+"/"))
		}
	}
	return patterns
}

func (t *Trial) outside(what, may string, listed []string) {
	whose := fmt.Sprintf("the scope of role %q", t.Reach.Agent.Role)
	if t.Reach.Handed {
		whose = "what was handed to this session"
	}
	t.Tighten(guard.Scope.Because(fmt.Sprintf("%s is outside %s, which %s: %s.", what, whose, may, guard.List(listed))))
}

// checkVariables holds the variables that a command sets to the session's scope.
func (t *Trial) checkVariables() {
	for _, v := range t.expanded.Env {
		var value any = verdict.Unknown{}
		if v.Known {
			value = v.Value
		}
		if t.Reach.Scope != nil && !t.Reach.Scope.Variable(v.Name, value) {
			t.outside("A variable that this command sets", "may set, besides lower-case ones that are not exported", t.Reach.Scope.Scope().Env)
			return
		}
	}
}

// checkResources treats what the catalogue says that a tool reads and writes as file actions are.
func (t *Trial) checkResources(a *Act, inScope bool) {
	reads, writes, err := a.Plan.Touches(a.Action)
	if err != nil {
		t.Tighten(guard.BadArgs(err))
	}
	names := slices.Concat(reads, writes)
	for i, name := range names {
		t.checkResource(name, i >= len(reads), inScope)
	}
	if len(names) > 0 && t.takesWhole() {
		t.guardTaken(names, a.Args)
	}
}

func (t *Trial) checkResource(name string, write, inScope bool) {
	if !canon.Named(name) {
		var err error
		if name, err = t.Edition.Resolver.Path(name); err != nil {
			t.Tighten(guard.BadArgs(err))
			return
		}
	}
	if inScope {
		t.checkPath(name, write)
	}
	t.GuardFile(name)
}

// CheckMeanings holds each path that the call reads or writes to the scope once
// more, in every meaning that its tool could give it.
func (t *Trial) CheckMeanings(meanings func(path string) []string) {
	var reads, writes []string
	for _, a := range t.Acts {
		r, w, _ := a.Plan.Touches(a.Action) // judging has refused an error
		reads, writes = append(reads, r...), append(writes, w...)
	}
	if tool := t.BuiltIn(); isFileTool(tool) {
		given, _ := t.Action.Args[cmp.Or(t.expanded.from["path"], "path")].(string)
		if tool == verdict.FileWrite {
			writes = append(writes, given)
		} else {
			reads = append(reads, given)
		}
	}
	for i, name := range append(reads, writes...) {
		if canon.Named(name) {
			continue
		}
		for _, path := range meanings(name) {
			t.checkResource(path, i >= len(reads), true)
		}
	}
}
