package enforce

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/verdict"
)

var (
	guardSelf    = guard{verdict.GuardSelf, verdict.Deny, verdict.Critical}
	guardAddress = guard{verdict.GuardAddress, verdict.Deny, verdict.High}
)

// checkScope holds an act to the session's scope.
func (c *Call) checkScope(a *act) {
	s := a.step
	switch {
	case c.scope == nil || c.refused():
	case s == nil:
		if !a.aside && !c.scope.Tool(a.Tool) {
			c.outside("This tool", "has", c.scope.Scope().Tools)
		}
	case s.Why != "":
		c.tighten(guardScope.because("Part of this command matches no list, since " + s.Why + "."))
	case s.Tool == verdict.HTTP:
		if !c.scope.Host(s.Host, s.Port) {
			c.outside("This host and port", "may reach", c.scope.Scope().Hosts)
		}
	case s.Tool != verdict.Exec:
		c.checkPath(s.Path, s.Tool == verdict.FileWrite)
	case !s.Incidental && !c.listsCommand(s):
		c.outside(c.placeOf(s), "may run", c.scope.Scope().Commands)
	}
}

// listsCommand also looks for the program's file, as a list that gives a path has it.
func (c *Call) listsCommand(s *canon.Step) bool {
	if c.scope.Command(filepath.ToSlash(s.Argv[0].(string)), s.Argv[1:]) {
		return true
	}
	file := c.expanded.File(s)
	return file != "" && c.scope.Command(filepath.ToSlash(file), s.Argv[1:])
}

// placeOf points at a command by its position, since a reason may not quote it.
func (c *Call) placeOf(s *canon.Step) string {
	if s.Line == 0 || len(c.expanded.Steps) == 1 {
		return "This command"
	}
	return fmt.Sprintf("The command at line %d, column %d, or one that it runs,", s.Line, s.Column)
}

func (c *Call) checkPath(path string, write bool) {
	switch {
	case c.scope == nil:
	case write && !c.scope.Write(path):
		c.outside("What this writes", "may write", c.relative(c.scope.Scope().Write))
	case !write && !c.scope.Read(path):
		scope := c.scope.Scope()
		c.outside("What this reads", "may read", c.relative(scope.Read, scope.Write))
	}
}

// relative spells patterns from the root, as a policy does.
func (c *Call) relative(lists ...[]string) (patterns []string) {
	for _, list := range lists {
		for _, pattern := range list {
			patterns = append(patterns, strings.TrimPrefix(pattern, filepath.ToSlash(c.gate.root)+"/"))
		}
	}
	return patterns
}

func (c *Call) outside(what, may string, listed []string) {
	const most = 50
	list := cmp.Or(strings.Join(listed[:min(len(listed), most)], ", "), "nothing")
	if len(listed) > most {
		list += fmt.Sprintf(" and %d more", len(listed)-most)
	}
	whose := fmt.Sprintf("the scope of role %q", c.agent.Role)
	if c.session.parent != "" {
		whose = "what was handed to this session"
	}
	c.tighten(guardScope.because(fmt.Sprintf("%s is outside %s, which %s: %s.", what, whose, may, list)))
}

// checkVariables holds the variables that a command sets to the session's scope.
func (c *Call) checkVariables() {
	for _, v := range c.expanded.Env {
		var value any = verdict.Unknown{}
		if v.Known {
			value = v.Value
		}
		if c.scope != nil && !c.scope.Variable(v.Name, value) {
			c.outside("A variable that this command sets", "may set, besides lower-case ones that are not exported", c.scope.Scope().Env)
			return
		}
	}
}

// checkResources treats what the catalogue says that a tool reads and writes as file actions are.
func (c *Call) checkResources(a *act) {
	reads, writes, err := a.plan.Touches(a.Action)
	if err != nil {
		c.tighten(badArgs(err))
	}
	for i, name := range append(reads, writes...) {
		if !canon.Named(name) {
			if name, err = c.gate.resolver.Path(name); err != nil {
				c.tighten(badArgs(err))
				return
			}
		}
		c.checkPath(name, i >= len(reads))
		c.guardFile(name)
	}
}

// guardStep applies the guards that have no exceptions.
func (c *Call) guardStep(s *canon.Step) {
	switch s.Tool {
	case verdict.HTTP:
		if s.Addr.IsValid() && !canon.Public(s.Addr) && !c.listsExactly(s.Host, s.Port) {
			c.tighten(notPublic())
		}
	case verdict.Exec:
		if program, _ := s.Argv[0].(string); strings.EqualFold(strings.TrimSuffix(filepath.Base(program), ".exe"), "stilegate") {
			c.tighten(guardSelf.because("An agent may not run the gate's own program."))
		}
	default:
		c.guardFile(s.Path)
	}
}

func notPublic() *verdict.Decision {
	return guardAddress.because("The address is not public, and its host and port are not listed, without a wildcard, in hosts or inside.")
}

// listsExactly reports whether a host may have an address that is not public.
func (c *Call) listsExactly(host string, port int) bool {
	return c.edition.inside.HostExactly(host, port) || c.scope != nil && c.scope.HostExactly(host, port)
}

func (c *Call) guardFile(path string) {
	if c.edition.own.holds(path) {
		c.tighten(guardSelf.because("This names, or has a pattern that matches, the gate's own policy, state or keys, which no agent may touch."))
	}
}

func (c *Call) guardOperands() {
	if c.refused() {
		return
	}
	// The sandbox hides the gate's files, so a pattern that happens to match one does no harm.
	complete := c.expanded.Operands(!c.sandboxed(), c.guardFile)
	if !complete {
		c.tighten(guardSelf.because("The command's patterns match too many files to tell that none is the gate's own: narrow them."))
	}
}
