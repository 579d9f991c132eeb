package enforce

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

// A standing is what a session may do at one moment.
type standing struct {
	agent verdict.Agent
	grant string
	role  *role            // nil in a policy without roles
	scope *verdict.Matcher // nil if nothing bounds the session
}

// A reach is what a grant comes to under one edition. It is worked out once, so
// that a call costs the same at any depth.
type reach struct {
	standing
	edition  *edition
	grant    *identity.Grant
	passesOn *verdict.Matcher
	depth    int
	denial   *verdict.Decision // why the session may do nothing
}

var noScope = new(verdict.Matcher)

// standing fills in what the session may do under e, or says why it may do nothing.
func (s *Session) standing(ctx context.Context, e *edition, st *standing) *verdict.Decision {
	r, err := s.reachUnder(ctx, e)
	if *st = r.standing; err != nil {
		return decisionOf(err)
	}
	return r.denial
}

// reachUnder returns the session's reach, which with an error is its last one.
func (s *Session) reachUnder(ctx context.Context, e *edition) (*reach, error) {
	r := s.reach.Load()
	if s.closed.Load() {
		return r, denied(guardSession, "%v", errClosed)
	}
	if r.grant == nil {
		return r, nil // it stands in for a session that was refused
	}
	if err := r.grant.Valid(ctx); err != nil || r.edition == e {
		return r, err
	}
	if s.own {
		next, err := s.issue(ctx, e)
		return cmp.Or(next, r), err
	}
	next := e.reachOf(r.grant.Links())
	next.grant = r.grant
	s.reach.Store(next)
	return next, nil
}

// sending returns the reach of a session that is about to hand work over.
func (s *Session) sending(ctx context.Context, e *edition) (*reach, error) {
	if err := s.gate.store.CatchUp(ctx); err != nil {
		return nil, err
	}
	if s.closed.Load() {
		return nil, denied(guardSession, "Session %q is closed, and so can hand nothing over. Start a session of its own on a context without one.", s.id)
	}
	if denial, err := s.frozen(ctx); err != nil {
		return nil, err
	} else if denial != nil {
		return nil, &Refusal{Decision: *denial}
	}
	r, err := s.reachUnder(ctx, e)
	if err == nil && r.denial != nil {
		err = &Refusal{Decision: *r.denial}
	}
	return r, err
}

// reachOf holds each link of a chain against the edition.
func (e *edition) reachOf(links []identity.Link) (r *reach) {
	for i := range links {
		r = e.narrow(r, &links[i])
	}
	return r
}

// grant completes a new link with all that its role can get from the sender, if
// there is one, and within limit, if there is one.
func (e *edition) grant(sender *reach, l *identity.Link, limit *verdict.Matcher) *reach {
	l.Scope = limit
	if role := e.roles[l.Role]; role != nil {
		l.Level, l.Scope, l.PassesOn = role.Level, role.scope, role.passesOn
		if limit != nil {
			l.Scope, l.PassesOn = l.Scope.Meet(limit), l.PassesOn.Meet(limit)
		}
	}
	r := e.narrow(sender, l)
	l.Level, l.Depth, l.Scope, l.PassesOn = r.agent.Level, r.depth, r.scope, r.passesOn
	return r
}

// narrow returns what is left of a link under its role and its sender's reach.
func (e *edition) narrow(sender *reach, l *identity.Link) *reach {
	r := &reach{
		standing: standing{agent: verdict.Agent{ID: l.Agent, Role: l.Role, Level: l.Level}, grant: l.ID, role: e.roles[l.Role], scope: l.Scope},
		edition:  e, passesOn: l.PassesOn, depth: cmp.Or(l.Depth, identity.MaxDepth),
	}
	if r.denial = e.objection(sender, l); r.denial != nil {
		r.scope, r.passesOn = noScope, nil
		return r
	}
	if role := r.role; role != nil {
		r.agent.Level = min(r.agent.Level, role.Level)
		if role.Depth > 0 {
			r.depth = min(r.depth, role.Depth+1)
		}
		if l.Scope == nil {
			r.scope, r.passesOn = role.scope, role.passesOn
		}
		r.scope, r.passesOn = meet(r.scope, role.scope), meet(r.passesOn, role.passesOn)
	} else if r.scope != nil {
		r.scope = publicOnly(r.scope)
	}
	if sender == nil {
		return r
	}
	r.agent.Level, r.depth = min(r.agent.Level, sender.agent.Level), min(r.depth, sender.depth-1)
	if offer := sender.offer(); r.scope == nil {
		r.scope = offer
	} else if offer != nil {
		r.scope, r.passesOn = r.scope.Under(offer), meet(r.passesOn, offer)
	}
	if r.role != nil && slices.Index(confinements, sender.role.Sandbox) > slices.Index(confinements, r.role.Sandbox) {
		// Outside the sender's sandbox, a command could go where the sender cannot.
		r.role = new(*r.role)
		r.role.Sandbox = sender.role.Sandbox
	}
	return r
}

var confinements = []string{"none", "kernel", "gvisor"}

// objection says why a link can do nothing at all, or returns nil.
func (e *edition) objection(sender *reach, l *identity.Link) *verdict.Decision {
	switch {
	case sender != nil && sender.denial != nil:
		return sender.denial
	case len(e.roles) > 0 && l.Role == "":
		return guardScope.because("The session was started without a role, and the policy has roles: give it one of them.")
	case len(e.roles) > 0 && e.roles[l.Role] == nil:
		return guardScope.because(fmt.Sprintf("The policy has no role %q.", l.Role))
	case sender == nil:
		return nil
	case sender.scope != nil && !sender.scope.Delegate(l.Role):
		return guardScope.because(fmt.Sprintf("Role %q may not hand work to role %q. Its delegates are %q.",
			sender.agent.Role, l.Role, sender.scope.Scope().Delegates))
	case sender.depth == 1:
		return guardScope.because("The work has been handed on as often as it may be.")
	}
	return nil
}

// offer returns the most that the session can hand over, or nil for no bound.
func (r *reach) offer() *verdict.Matcher {
	return (&identity.Link{Scope: r.scope, PassesOn: r.passesOn}).Offer()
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
