package enforce

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/internal/facts"
	"github.com/stilegate/stilegate/enforce/internal/recent"
	"github.com/stilegate/stilegate/enforce/internal/session"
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
	facts   facts.Set
	last    atomic.Pointer[standing]
	memory  *session.Session
	account *budget.Account
	lineage []budget.Owner // the session, then each ancestor up to the root
	recent  recent.Calls

	named   bool          // whether it can be started again
	sender  *Session      // who handed over the work, if that was in this process
	homes   []session.Key // the named ones among all above it, which outlast the process
	endWork func()        // see workFor

	closed atomic.Bool
	freed  atomic.Bool
}

// A presence is what a context carries: a session, and the facts for its calls.
type presence struct {
	session *Session
	facts   facts.Set
}

// presenceKey holds the gate, so that one context can carry sessions of several.
type presenceKey struct{ gate *Gate }

func (g *Gate) presence(ctx context.Context) *presence {
	at, _ := ctx.Value(presenceKey{g}).(*presence)
	return at
}

var errNoSession = errors.New("the context carries no session: pass on the one that Gate.Start returns")

// Session returns the session that ctx carries, or nil.
func (g *Gate) Session(ctx context.Context) *Session {
	if at := g.presence(ctx); at != nil {
		return at.session
	}
	return nil
}

// Context returns a context that ends with ctx and carries the session.
func (s *Session) Context(ctx context.Context) context.Context { return s.contextWith(ctx, s.facts) }

// WithFacts is [Session.Context] with more facts, for the calls and sub-agents
// under it. They replace none of the session's, and must not come from the agent.
func (s *Session) WithFacts(ctx context.Context, more map[string]any) (context.Context, error) {
	all, err := facts.New(more)
	if err == nil {
		all, err = all.Under(s.facts)
	}
	if err != nil {
		return nil, err
	}
	return s.contextWith(ctx, all), nil
}

func (s *Session) contextWith(ctx context.Context, known facts.Set) context.Context {
	return context.WithValue(ctx, presenceKey{s.gate}, &presence{s, known})
}

// factsIn returns the session's facts, with any that ctx adds to them.
func (s *Session) factsIn(ctx context.Context) facts.Set {
	if at := s.gate.presence(ctx); at != nil && at.session == s {
		return at.facts
	}
	return s.facts
}

func (s *Session) memoryKey() session.Key {
	return session.Key{ID: s.id, Agent: s.agent.ID, Role: s.agent.Role}
}

// ID returns the session's id, which Start made up if it was given none.
func (s *Session) ID() string { return s.id }

// Stop refuses the session's next call, as Close does, but does no I/O. Close it later.
func (s *Session) Stop() { s.closed.Store(true) }

// Close ends the session. What it has spent and seen is kept for when it is
// started again. Its senders got each label as it gained it, and now get those
// that they have released meanwhile: if Close fails, do not pass on its answer.
func (s *Session) Close() error {
	if s.Stop(); s.freed.Swap(true) {
		return nil
	}
	err := s.memory.HandBack(context.Background())
	if err != nil {
		err = fmt.Errorf("bringing the session's labels back: %w", err)
	}
	return errors.Join(err, s.account.Close(), s.closeMemory())
}

func (s *Session) closeMemory() error {
	if s.endWork != nil {
		defer s.endWork()
	}
	if s.memory == nil {
		return nil
	}
	return s.memory.Close()
}
