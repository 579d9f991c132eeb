package enforce

import (
	"cmp"
	"context"

	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// A standing is a session's grant, and what it comes to under one edition.
type standing struct {
	*edition.Reach
	under *edition.Edition
	grant *identity.Grant // nil for a session that stands in for a refused one
	// own is what a session on its own authority asks for. Such a one follows the policy wherever it goes.
	own *identity.Link
}

// Under implements [shadow.Grant].
func (st *standing) Under(e *edition.Edition) *edition.Reach {
	switch {
	case st.grant == nil:
		return st.Reach
	case st.own != nil:
		return e.Grant(nil, new(*st.own))
	}
	return e.ReachOf(st.grant.Links())
}

// standingUnder returns the session's standing, which with an error is its last one.
func (s *Session) standingUnder(ctx context.Context, e *edition.Edition) (*standing, error) {
	st := s.last.Load()
	if s.closed.Load() {
		return st, guard.Session.Errorf("the session is closed")
	}
	if st.grant == nil {
		return st, nil
	}
	if err := st.grant.Valid(ctx); err != nil || st.under == e {
		return st, err
	}
	if st.own != nil {
		next, err := s.issue(ctx, e)
		return cmp.Or(next, st), err
	}
	next := &standing{Reach: st.Under(e), under: e, grant: st.grant}
	s.last.Store(next)
	return next, nil
}

// sending returns the standing of a session that is about to hand work over.
func (s *Session) sending(ctx context.Context, e *edition.Edition) (*standing, error) {
	if err := s.gate.store.CatchUp(ctx); err != nil {
		return nil, err
	}
	if s.closed.Load() {
		return nil, guard.Session.Errorf("Session %q is closed, and so can hand nothing over. Start a session of its own on a context without one.", s.id)
	}
	if err := s.checkThawed(ctx); err != nil {
		return nil, err
	}
	st, err := s.standingUnder(ctx, e)
	if err == nil && st.Denial != nil {
		err = guard.Denial{Decision: st.Denial}
	}
	return st, err
}

func (s *Session) checkThawed(ctx context.Context) error {
	denial, err := s.frozen(ctx)
	if denial != nil && err == nil {
		return guard.Denial{Decision: denial}
	}
	return err
}

// Err returns a [*Refusal] if the session is closed, revoked, expired or frozen,
// and another error if the gate cannot tell. Calls need no such check: it is for
// what a program does on an agent's word without one.
func (s *Session) Err(ctx context.Context) error {
	err := s.gate.store.Sync(ctx)
	if err == nil {
		_, err = s.standingUnder(ctx, s.gate.inForce.Load())
	}
	if err == nil {
		err = s.checkThawed(ctx)
	}
	if err == nil {
		return nil
	}
	if d := guard.Of(err); d.Rule != verdict.GuardFault {
		return &Refusal{Decision: *d, Tool: "session"}
	}
	return err
}

// Grant returns the id of the session's grant, by which it can be revoked.
func (s *Session) Grant() string { return s.last.Load().Grant }

// Rules returns the rules that can apply to the session's agent.
func (s *Session) Rules() []policy.Rule {
	e := s.gate.inForce.Load()
	st, _ := s.standingUnder(context.Background(), e)
	return e.Policy.RulesFor(st.Agent)
}

// Scope returns what the session can reach. In a policy without roles there is
// no such ceiling, and bounded is false.
func (s *Session) Scope() (scope verdict.Scope, bounded bool) {
	st, err := s.standingUnder(context.Background(), s.gate.inForce.Load())
	if err != nil || st.Scope == nil {
		return scope, err != nil
	}
	return st.Scope.Scope(), true
}

// Reaches reports whether any call of the tool could be within the session's scope.
func (s *Session) Reaches(tool string) bool {
	e := s.gate.inForce.Load()
	st, err := s.standingUnder(context.Background(), e)
	return err == nil && e.Reaches(st.Reach, tool)
}
