package enforce

import (
	"fmt"
	"sync/atomic"

	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// An edition is a policy with all that a gate derives from it. A call loads the
// edition once, so that a decision never mixes two versions.
type edition struct {
	policy     *policy.Policy
	remembered []string
	learns     bool // whether results can label a session, or be remembered
	inside     *verdict.Matcher
	roster     *approval.Roster
	own        ownFiles
	described  atomic.Bool      // whether its basis is in the log
	roles      map[string]*role // empty in a policy without roles
}

// A role is a policy's role with its paths anchored and its patterns compiled.
type role struct {
	policy.Role
	scope, passesOn *verdict.Matcher
}

func (g *Gate) newEdition(p *policy.Policy) (*edition, error) {
	inside, err := p.Inside().Compile()
	if err != nil {
		return nil, fmt.Errorf("inside: %w", err)
	}
	e := &edition{policy: p, remembered: p.Remembered(), inside: inside, roster: g.rosterOf(p), roles: map[string]*role{}}
	e.learns = len(e.remembered)+len(p.Written().Sources) > 0
	if e.own, err = g.ownFiles(p); err != nil {
		return nil, err
	}
	for _, name := range p.Roles() {
		r := new(role)
		r.Role, _ = p.Role(name)
		if r.scope, err = g.anchor(r.Scope); err == nil {
			r.passesOn, err = g.anchor(r.PassesOn)
		}
		if err != nil {
			return nil, fmt.Errorf("role %s: %w", name, err)
		}
		e.roles[name] = r
	}
	return e, nil
}
