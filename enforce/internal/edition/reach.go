package edition

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

// A Reach is what a session may do under one edition. It is worked out once for
// its chain of grants, so that a call costs the same at any depth.
type Reach struct {
	Agent  verdict.Agent
	Grant  string
	Role   *Role             // nil in a policy without roles
	Scope  *verdict.Matcher  // nil if nothing bounds the session
	Handed bool              // whether another session handed it the work
	Denial *verdict.Decision // why the session may do nothing

	passesOn *verdict.Matcher
	depth    int
}

var noScope = new(verdict.Matcher)

// Refused returns the reach of a session that may do nothing.
func Refused(agent verdict.Agent, why *verdict.Decision) *Reach {
	return &Reach{Agent: agent, Scope: noScope, Denial: why}
}

// AgentOf returns who holds a link.
func AgentOf(l *identity.Link) verdict.Agent {
	return verdict.Agent{ID: l.Agent, Role: l.Role, Level: l.Level}
}

// Lineage returns whom a chain's holder spends against: itself, and then each
// ancestor up to the root.
func Lineage(links []identity.Link) []budget.Owner {
	lineage := make([]budget.Owner, 0, len(links))
	for _, l := range slices.Backward(links) {
		lineage = append(lineage, budget.Owner{Session: l.Session, Task: l.Task, Agent: l.Agent, Role: l.Role, Shares: l.Shares})
	}
	return lineage
}

// Spender returns the first of a lineage, with the others as its ancestors.
func Spender(lineage []budget.Owner) budget.Owner {
	owner := lineage[0]
	owner.Ancestors = lineage[1:]
	return owner
}

// ReachOf holds each link of a chain against the edition.
func (e *Edition) ReachOf(links []identity.Link) (r *Reach) {
	for i := range links {
		r = e.Narrow(r, &links[i])
	}
	return r
}

// Grant completes a new link with all that its role can get from the sender, if there is one.
func (e *Edition) Grant(sender *Reach, l *identity.Link) *Reach { return e.grantWithin(sender, l, nil) }

func (e *Edition) grantWithin(sender *Reach, l *identity.Link, limit *verdict.Matcher) *Reach {
	l.Scope = limit
	if role := e.Roles[l.Role]; role != nil {
		l.Level, l.Scope, l.PassesOn = role.Level, role.scope, role.passesOn
		if limit != nil {
			l.Scope, l.PassesOn = l.Scope.Meet(limit), l.PassesOn.Meet(limit)
		}
	}
	r := e.Narrow(sender, l)
	l.Level, l.Depth, l.Scope, l.PassesOn = r.Agent.Level, r.depth, r.Scope, r.passesOn
	return r
}

// Narrow returns what is left of a link under its role and its sender's reach.
func (e *Edition) Narrow(sender *Reach, l *identity.Link) *Reach {
	r := &Reach{
		Agent: AgentOf(l), Grant: l.ID, Role: e.Roles[l.Role], Scope: l.Scope, Handed: sender != nil,
		passesOn: l.PassesOn, depth: cmp.Or(l.Depth, identity.MaxDepth),
	}
	if r.Denial = e.objection(sender, l); r.Denial != nil {
		r.Scope, r.passesOn = noScope, nil
		return r
	}
	if role := r.Role; role != nil {
		r.Agent.Level = min(r.Agent.Level, role.Level)
		if role.Depth > 0 {
			r.depth = min(r.depth, role.Depth+1)
		}
		if l.Scope == nil {
			r.Scope, r.passesOn = role.scope, role.passesOn
		}
		r.Scope, r.passesOn = meet(r.Scope, role.scope), meet(r.passesOn, role.passesOn)
	} else if r.Scope != nil {
		r.Scope = publicOnly(r.Scope)
	}
	if sender == nil {
		return r
	}
	r.Agent.Level, r.depth = min(r.Agent.Level, sender.Agent.Level), min(r.depth, sender.depth-1)
	if offer := sender.offer(); r.Scope == nil {
		r.Scope = offer
	} else if offer != nil {
		r.Scope, r.passesOn = r.Scope.Under(offer), meet(r.passesOn, offer)
	}
	if r.Role != nil && slices.Index(confinements, sender.Role.Sandbox) > slices.Index(confinements, r.Role.Sandbox) {
		// Outside the sender's sandbox, a command could go where the sender cannot.
		r.Role = new(*r.Role)
		r.Role.Sandbox = sender.Role.Sandbox
	}
	return r
}

var confinements = []string{"none", "kernel", "gvisor"}

const handoffHint = " A session that is started on the context of another takes its work from that one."

// objection says why a link can do nothing at all, or returns nil.
func (e *Edition) objection(sender *Reach, l *identity.Link) *verdict.Decision {
	switch {
	case sender != nil && sender.Denial != nil:
		return sender.Denial
	case len(e.Roles) > 0 && l.Role == "":
		return guard.Scope.Because("The session was started without a role, and the policy has roles: give it one of them.")
	case len(e.Roles) > 0 && e.Roles[l.Role] == nil:
		return guard.Scope.Because(fmt.Sprintf("The policy has no role %q. Its roles are: %s.", l.Role, guard.List(e.Policy.Roles())))
	case sender == nil:
		return nil
	case sender.Scope != nil && !sender.Scope.Delegate(l.Role):
		return guard.Scope.Because(fmt.Sprintf("Role %q may not hand work to role %q. Its delegates are: %s.%s",
			sender.Agent.Role, l.Role, guard.List(sender.Scope.Scope().Delegates), handoffHint))
	case sender.depth == 1:
		return guard.Scope.Because("The work has been handed on as often as it may be.")
	}
	return nil
}

// offer returns the most that the session can hand over, or nil for no bound.
func (r *Reach) offer() *verdict.Matcher {
	return (&identity.Link{Scope: r.Scope, PassesOn: r.passesOn}).Offer()
}

// publicOnly keeps a handoff's hosts from opening the non-public addresses that,
// in a policy without roles, are closed to its sender.
func publicOnly(m *verdict.Matcher) *verdict.Matcher {
	same := m.Scope()
	same.Hosts = []string{"*:*"}
	inexact, err := same.Compile()
	if err != nil {
		return noScope
	}
	return m.Meet(inexact)
}

func meet(m, limit *verdict.Matcher) *verdict.Matcher {
	if m == nil || m == limit {
		return m
	}
	return m.Meet(limit)
}

// Reaches reports whether any call of the tool could be within r.
func (e *Edition) Reaches(r *Reach, tool string) bool {
	if r.Denial != nil || r.Scope == nil {
		return r.Denial == nil
	}
	judgedAs, _ := e.Policy.Tool(tool).As()
	switch cmp.Or(judgedAs, tool) {
	case verdict.HTTP:
		return len(r.Scope.Scope().Hosts) > 0
	case verdict.Exec:
		return len(r.Scope.Scope().Commands) > 0
	case verdict.FileRead:
		scope := r.Scope.Scope()
		return len(scope.Read)+len(scope.Write) > 0
	case verdict.FileWrite:
		return len(r.Scope.Scope().Write) > 0
	}
	return r.Scope.Tool(tool)
}
