package enforce

import (
	"context"
	"crypto"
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
	// Task names the work that several sessions share. The default is the
	// session's ID. In a handoff the sender's task stands.
	Task string
	// Facts are what the host program knows, and the agent cannot change. They
	// are copied, as JSON values. In a handoff they add to the sender's facts,
	// and replace none.
	Facts map[string]any

	// Key is the agent's own Ed25519 key. By default the gate derives one for Agent.
	Key crypto.Signer
	// Token starts the session from [Session.Handoff], and Message is what came
	// with it. Agent or Key must be the receiver's. Role may be left out.
	Token   string
	Message []byte
}

// A Session is one agent's conversation. It is safe for concurrent use.
type Session struct {
	gate    *Gate
	id      string
	task    string
	parent  string // the id of the session that handed over the work
	agent   verdict.Agent
	key     crypto.Signer
	facts   facts
	reach   atomic.Pointer[reach]
	memory  *session.Session
	account *budget.Account
	lineage []budget.Owner // the session, then each ancestor up to the root
	recent  recentCalls

	named  bool         // whether it can be started again
	own    bool         // whether it works on its own authority, and so follows the policy wherever it goes
	sender *Session     // who handed over the work, if that was in this process
	home   *session.Key // the same for a named sender, which outlasts the process
	closed atomic.Bool
	freed  atomic.Bool
}

// sessionKey holds the gate, so that one context can carry sessions of several.
type sessionKey struct{ gate *Gate }

var (
	errNoSession = errors.New("the context carries no session: pass on the one that Gate.Start returns")
	errClosed    = errors.New("the session is closed")
)

// Session returns the session that ctx carries, or nil.
func (g *Gate) Session(ctx context.Context) *Session {
	s, _ := ctx.Value(sessionKey{g}).(*Session)
	return s
}

// Context returns a context that ends with ctx and carries the session.
func (s *Session) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, sessionKey{s.gate}, s)
}

func (s *Session) memoryKey() session.Key {
	return session.Key{ID: s.id, Agent: s.agent.ID, Role: s.agent.Role}
}

// ID returns the session's id, which Start made up if it was given none.
func (s *Session) ID() string { return s.id }

// Grant returns the id of the session's grant, by which it can be revoked.
func (s *Session) Grant() string { return s.reach.Load().standing.grant }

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

// Stop refuses the session's next call, as Close does, but does no I/O. Close it later.
func (s *Session) Stop() { s.closed.Store(true) }

// Close ends the session. What it has spent and seen is kept for when it is
// started again. A session that was started on another's context brings its
// labels back to that one: if Close fails, do not pass on its answer.
func (s *Session) Close() error {
	if s.Stop(); s.freed.Swap(true) {
		return nil
	}
	err := s.handBack(context.Background())
	if err != nil {
		err = fmt.Errorf("bringing the session's labels back: %w", err)
	}
	return errors.Join(err, s.account.Close(), s.memory.Close())
}

// handBack gives the session's labels to its sender. One that has closed can no
// longer pass them up, so they go on to the first that is still open.
func (s *Session) handBack(ctx context.Context) (err error) {
	if len(s.memory.Labels()) == 0 {
		return nil
	}
	for at := s; at != nil; at = at.sender {
		if at.sender != nil && !at.sender.closed.Load() {
			err = errors.Join(err, at.sender.memory.Inherit(ctx, s.memory, session.LabelsOnly))
			if !at.sender.closed.Load() {
				break
			}
		}
		if at.home == nil {
			continue
		}
		memory, openErr := s.gate.memories.Open(ctx, *at.home, session.Options{})
		if err = errors.Join(err, openErr); openErr == nil {
			err = errors.Join(err, memory.Inherit(ctx, s.memory, session.LabelsOnly), memory.Close())
		}
	}
	return err
}
