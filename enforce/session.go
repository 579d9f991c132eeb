package enforce

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// SessionConfig says who is at work, and on what.
type SessionConfig struct {
	// ID names the conversation. A session that is started again under the same
	// ID, Agent and Role goes on where it stopped. Without an ID it is new.
	ID    string
	Agent string
	Role  string
	// Level is the agent's level in a policy without roles. Otherwise the role sets it.
	Level int
	// Task names the work that several sessions share. The default is the session's ID.
	Task string
	// Facts are what the host program knows, and the agent cannot change. They
	// are copied, as JSON values.
	Facts map[string]any
}

// A Session is one agent's conversation. It is safe for concurrent use.
type Session struct {
	gate    *Gate
	id      string
	task    string
	parent  string // the id of the session that handed over the work
	agent   verdict.Agent
	facts   facts
	memory  *session.Session
	account *budget.Account
	closed  atomic.Bool
}

// A standing is what a session may do at one moment.
type standing struct {
	agent verdict.Agent
	grant string
	role  *role            // nil in a policy without roles
	scope *verdict.Matcher // nil in a policy without roles
}

type identities struct{}

func (g *Gate) openIdentities(context.Context, secret) error { return nil }

// sessionKey holds the gate, so that one context can carry sessions of several.
type sessionKey struct{ gate *Gate }

var (
	errNoSession = errors.New("the context carries no session: pass on the one that Gate.Start returns")
	errClosed    = errors.New("the session is closed")
)

// Start begins or resumes a session, and returns a context that carries it.
func (g *Gate) Start(ctx context.Context, config SessionConfig) (context.Context, *Session, error) {
	facts, err := newFacts(config.Facts)
	if err != nil {
		return ctx, nil, err
	}
	s := &Session{
		gate:  g,
		id:    cmp.Or(config.ID, rand.Text()),
		agent: verdict.Agent{ID: config.Agent, Role: config.Role, Level: config.Level},
		facts: facts,
	}
	s.task = cmp.Or(config.Task, s.id)
	key := session.Key{ID: s.id, Agent: config.Agent, Role: config.Role}
	if s.memory, err = g.memories.Open(ctx, key, session.Options{Ephemeral: config.ID == ""}); err != nil {
		return ctx, nil, fmt.Errorf("starting the session: %w", err)
	}
	s.account = g.ledger.Account(budget.Owner{Session: s.id, Task: s.task, Agent: config.Agent, Role: config.Role})
	return context.WithValue(ctx, sessionKey{g}, s), s, nil
}

// sessionOf returns the session that ctx carries, or nil.
func (g *Gate) sessionOf(ctx context.Context) *Session {
	s, _ := ctx.Value(sessionKey{g}).(*Session)
	return s
}

// standing fills in what the session may do under e, or says why it may do nothing.
func (s *Session) standing(_ context.Context, e *edition, st *standing) *verdict.Decision {
	*st = standing{agent: s.agent}
	if s.closed.Load() {
		return guardSession.because(errClosed.Error())
	}
	if len(e.roles) == 0 {
		return nil
	}
	if st.role = e.roles[s.agent.Role]; st.role == nil {
		return guardScope.because(fmt.Sprintf("The policy has no role %q.", s.agent.Role))
	}
	st.agent.Level, st.scope = st.role.Level, st.role.scope
	return nil
}

// ID returns the session's id, which Start made up if it was given none.
func (s *Session) ID() string { return s.id }

// Rules returns the rules that can apply to the session's agent.
func (s *Session) Rules() []policy.Rule {
	var st standing
	e := s.gate.inForce.Load()
	s.standing(context.Background(), e, &st)
	return e.policy.RulesFor(st.agent)
}

// Scope returns what the session can reach. In a policy without roles there is
// no such ceiling, and bounded is false.
func (s *Session) Scope() (scope verdict.Scope, bounded bool) {
	var st standing
	if s.standing(context.Background(), s.gate.inForce.Load(), &st) != nil {
		return scope, true
	}
	if st.scope == nil {
		return scope, false
	}
	return st.scope.Scope(), true
}

// Close ends the session. What it has spent and seen is kept for when it is started again.
func (s *Session) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	return errors.Join(s.account.Close(), s.memory.Close())
}
