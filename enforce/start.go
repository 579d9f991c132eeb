package enforce

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/internal/busy"
	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/facts"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

// Start begins or resumes a session, and returns a context that carries it.
//
// On a context that already has a session it is a handoff. The new session gets
// its role's scope as far as the sender has it or passes it on, and the sender's
// task, facts, budgets, labels and remembered values. It keeps them when it is
// started again without the sender, who in turn gets the labels that it gains. If
// a handoff, a token or an agent is refused, the error is a [*Refusal].
func (g *Gate) Start(ctx context.Context, config SessionConfig) (context.Context, *Session, error) {
	if g.closed.Load() {
		return ctx, nil, busy.ErrClosed
	}
	s := g.newSession(&config)
	var err error
	if s.facts, err = facts.New(config.Facts); err != nil {
		return ctx, nil, err
	}
	if err := g.steps.Enter(); err != nil {
		return ctx, nil, err
	}
	defer g.steps.Leave()
	from := g.presence(ctx)
	if from != nil && from.session.named && from.session.memoryKey() == s.memoryKey() {
		s.sender, from = from.session.sender, nil // on its own context a session goes on as it was
	} else if from != nil {
		s.sender, s.parent = from.session, from.session.id
	}
	if err := s.admit(ctx, g.inForce.Load(), &config, from); err != nil {
		err = errors.Join(err, s.closeMemory())
		return ctx, nil, s.refusal("session", fmt.Errorf("starting the session: %w", err))
	}
	s.openAccount(edition.Lineage(s.last.Load().grant.Links()))
	return s.Context(ctx), s, nil
}

func (g *Gate) newSession(config *SessionConfig) *Session {
	s := &Session{
		gate: g, id: config.ID, named: config.ID != "", key: config.Key,
		agent: verdict.Agent{ID: config.Agent, Role: config.Role, Level: config.Level},
	}
	if !s.named {
		s.id = rand.Text()
	}
	s.task = cmp.Or(config.Task, s.id)
	return s
}

// admit gives the session its memory and its grant. from is set in a handoff within the process.
func (s *Session) admit(ctx context.Context, e *edition.Edition, config *SessionConfig, from *presence) error {
	if config.Token != "" {
		return s.accept(ctx, e, config)
	}
	if config.Message != nil {
		return errors.New("it has a Message but no Token")
	}
	if err := s.openMemory(ctx); err != nil {
		return err
	}
	if from != nil {
		return s.takeOver(ctx, e, from.facts)
	}
	if record := s.memory.Record(); record != nil {
		return s.resume(ctx, e, record)
	}
	_, err := s.issue(ctx, e)
	return err
}

func (s *Session) openMemory(ctx context.Context) (err error) {
	s.memory, err = s.gate.memories.Open(ctx, s.memoryKey(), session.Options{Ephemeral: !s.named})
	return err
}

// link returns what the session asks for.
func (s *Session) link() identity.Link {
	return identity.Link{ID: grantID(s.memoryKey()), Agent: s.agent.ID, Role: s.agent.Role, Level: s.agent.Level, Session: s.id}
}

// openAccount lets the session spend, against itself and every ancestor.
func (s *Session) openAccount(lineage []budget.Owner) {
	s.lineage, s.account = lineage, s.gate.ledger.Account(edition.Spender(lineage))
}

// standIn opens a session that does not start: it is refused, or its call is to be ended.
func (s *Session) standIn(ctx context.Context, lineage []budget.Owner) error {
	s.openAccount(lineage)
	return s.openMemory(ctx)
}

// issue gives a session on its own authority the grant of its role. An unknown
// role starts too, and is denied each call.
func (s *Session) issue(ctx context.Context, e *edition.Edition) (_ *standing, err error) {
	l := s.link()
	l.Task = s.task
	st := &standing{under: e, own: new(l)}
	st.Reach = e.Grant(nil, &l)
	if st.grant, err = s.gate.authority.Issue(ctx, l, s.key); err != nil {
		return nil, err
	}
	if err := s.logGrant("grant", st, nil); err != nil {
		return nil, err
	}
	s.last.Store(st)
	return st, nil
}
