// Package edition derives from one version of a policy what a gate needs of it:
// roles with their paths anchored, the gate's own files, who may approve, and
// what a chain of grants comes to. It keeps no state.
package edition

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// A Site is where on its machine a gate stands.
type Site struct {
	Resolver   *canon.Resolver
	Own        Files
	Unconfined bool // commands run without a sandbox, whatever their role asks for
}

// An Edition is a policy at a site. A call loads it once, so that a decision
// never mixes two versions.
type Edition struct {
	Site
	Policy     *policy.Policy
	Remembered []string
	Learns     bool // whether results can label a session, or be remembered
	// AsksOfResults is set if they can do that, or be found to have had no effect.
	AsksOfResults bool
	Inside        *verdict.Matcher
	Roster        *approval.Roster
	Roles         map[string]*Role // empty in a policy without roles
}

// A Role is a policy's role with its paths anchored and its patterns compiled.
type Role struct {
	policy.Role
	scope, passesOn *verdict.Matcher
}

// New returns the edition of p at a site.
func New(p *policy.Policy, site Site) (*Edition, error) {
	inside, err := p.Inside().Compile()
	if err != nil {
		return nil, fmt.Errorf("inside: %w", err)
	}
	e := &Edition{Site: site, Policy: p, Remembered: p.Remembered(), Inside: inside, Roles: map[string]*Role{}}
	e.Learns = len(e.Remembered)+len(p.Written().Sources) > 0
	e.AsksOfResults = e.Learns
	for _, tool := range p.Written().Tools {
		e.AsksOfResults = e.AsksOfResults || tool.Failed != ""
	}
	for _, name := range p.Roles() {
		r := new(Role)
		r.Role, _ = p.Role(name)
		if r.scope, err = e.Anchor(r.Scope); err == nil {
			r.passesOn, err = e.Anchor(r.PassesOn)
		}
		if err != nil {
			return nil, fmt.Errorf("role %s: %w", name, err)
		}
		e.Roles[name] = r
	}
	e.Roster = &approval.Roster{Policy: p.ID().Name, People: p.People(), Unconfined: e.runsUnconfined()}
	return e, nil
}

// runsUnconfined reports whether some agent can run a command outside the sandbox.
func (e *Edition) runsUnconfined() bool {
	// A tool that is judged as exec runs its command itself.
	outside := e.Unconfined || slices.ContainsFunc(e.Policy.ToolNames(), func(name string) bool {
		builtin, _ := e.Policy.Tool(name).As()
		return builtin == verdict.Exec
	})
	for _, r := range e.Roles {
		if len(r.Scope.Commands) > 0 && (outside || r.Sandbox == "none") {
			return true
		}
	}
	return outside && len(e.Roles) == 0
}

// Root returns where relative paths start, free of links.
func (s *Site) Root() string { return s.Resolver.Root() }

// Anchor compiles a scope whose relative paths start at the root.
func (s *Site) Anchor(scope verdict.Scope) (*verdict.Matcher, error) {
	anchored, err := scope.Anchor(s.Root(), func(path string) (string, error) {
		// What cannot be resolved now stays as written: no path through it will resolve either.
		resolved, _ := s.Resolver.Path(path)
		return filepath.ToSlash(cmp.Or(resolved, path)), nil
	})
	if err != nil {
		return nil, err
	}
	return anchored.Compile()
}
