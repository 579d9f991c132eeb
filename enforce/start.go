package enforce

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

// Start begins or resumes a session, and returns a context that carries it.
//
// On a context that already has a session it is a handoff. The new session gets
// its role's scope as far as the sender has it or passes it on, and the sender's
// task, facts, budgets, labels and remembered values. It keeps them when it is
// started again without the sender. If a handoff, a token or an agent is
// refused, the error is a [*Refusal].
func (g *Gate) Start(ctx context.Context, config SessionConfig) (context.Context, *Session, error) {
	s, err := g.start(ctx, &config, nil)
	if err != nil {
		return ctx, nil, err
	}
	return s.Context(ctx), s, nil
}

// start gives a sub-agent the facts in given, if set, in place of its sender's.
func (g *Gate) start(ctx context.Context, config *SessionConfig, given *facts) (*Session, error) {
	if g.closed.Load() {
		return nil, errGateClosed
	}
	s := g.newSession(config)
	var err error
	if s.facts, err = newFacts(config.Facts); err != nil {
		return nil, err
	}
	if s.sender = g.Session(ctx); s.sender != nil && s.sender.named && s.sender.memoryKey() == s.memoryKey() {
		s.sender, given = s.sender.sender, nil // on its own context a session goes on as it was
	} else if s.sender != nil {
		s.parent, given = s.sender.id, cmp.Or(given, &s.sender.facts)
	}
	if err := s.admit(ctx, g.inForce.Load(), config, given); err != nil {
		if s.memory != nil {
			err = errors.Join(err, s.memory.Close())
		}
		return nil, s.refusal("session", fmt.Errorf("starting the session: %w", err))
	}
	s.openAccount(s.reach.Load().grant.Links())
	return s, nil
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

// admit gives the session its memory and its grant. given is set in a handoff within the process.
func (s *Session) admit(ctx context.Context, e *edition, config *SessionConfig, given *facts) error {
	if config.Token != "" {
		return s.accept(ctx, e, config)
	}
	if config.Message != nil {
		return errors.New("it has a Message but no Token")
	}
	if err := s.openMemory(ctx); err != nil {
		return err
	}
	if given != nil {
		return s.takeOver(ctx, e, *given)
	}
	if record := s.memory.Record(); record != nil {
		return s.resume(ctx, e, record)
	}
	s.own = true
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

// issue gives a session on its own authority the grant of its role. An unknown
// role starts too, and is denied each call.
func (s *Session) issue(ctx context.Context, e *edition) (_ *reach, err error) {
	l := s.link()
	l.Task = s.task
	r := e.grant(nil, &l, nil)
	if r.grant, err = s.gate.authority.Issue(ctx, l, s.key); err != nil {
		return nil, err
	}
	if err := s.logGrant("grant", r, nil); err != nil {
		return nil, err
	}
	s.reach.Store(r)
	return r, nil
}

// takeOver is a handoff within the process.
func (s *Session) takeOver(ctx context.Context, e *edition, given facts) error {
	from, err := s.sender.sending(ctx, e)
	if err != nil {
		return err
	}
	l := s.link()
	if slices.ContainsFunc(from.grant.Links(), func(above identity.Link) bool { return above.ID == l.ID }) {
		return denied(guardSession, "Session %q cannot take over work that it handed out itself.", s.id)
	}
	r := e.grant(from, &l, nil)
	if r.denial != nil {
		return &Refusal{Decision: *r.denial}
	}
	if r.grant, err = from.grant.Delegate(ctx, l, s.key); err != nil {
		return err
	}
	if err := s.memory.Inherit(ctx, s.sender.memory, session.Everything); err != nil {
		return err
	}
	return s.settleIn(ctx, "handoff", r, given)
}

// A handed is what a named session keeps of its handoff, so that starting it
// again sheds nothing.
type handed struct {
	Version int             `json:"version"`
	Grant   []byte          `json:"grant"`
	Facts   json.RawMessage `json:"facts,omitempty"`
	Home    *session.Key    `json:"home,omitempty"`
}

// settleIn completes a session whose grant came from another, who had these facts.
func (s *Session) settleIn(ctx context.Context, how string, r *reach, given facts) (err error) {
	links := r.grant.Links()
	s.agent, s.task = r.agent, cmp.Or(links[len(links)-1].Task, s.id)
	if len(links) > 1 {
		s.parent = links[len(links)-2].Session
	}
	if s.sender != nil && s.sender.named {
		s.home = new(s.sender.memoryKey())
	}
	if s.facts, err = s.facts.under(given); err != nil {
		return err
	}
	s.reach.Store(r)
	if err := s.logGrant(how, r, &links[len(links)-1]); err != nil || !s.named {
		return err
	}
	kept := handed{Version: 1, Facts: given.json, Home: s.home}
	if kept.Grant, err = r.grant.Record(); err != nil {
		return err
	}
	record, err := json.Marshal(kept)
	if err != nil {
		return err
	}
	return s.memory.SetRecord(ctx, record)
}

func (s *Session) resume(ctx context.Context, e *edition, record []byte) error {
	var kept handed
	if err := json.Unmarshal(record, &kept); err != nil || kept.Version != 1 {
		return errors.New("its handoff is not stored in format 1")
	}
	given, err := readFacts(kept.Facts)
	if err != nil {
		return err
	}
	grant, err := s.gate.authority.Resume(ctx, kept.Grant, s.key)
	if err != nil {
		return err
	}
	r := e.reachOf(grant.Links())
	r.grant, s.home = grant, kept.Home
	return s.settleIn(ctx, "grant", r, given)
}

// openAccount lets the session spend, against itself and every ancestor.
func (s *Session) openAccount(links []identity.Link) {
	s.lineage = make([]budget.Owner, 0, len(links))
	for _, l := range slices.Backward(links) {
		s.lineage = append(s.lineage, budget.Owner{Session: l.Session, Task: l.Task, Agent: l.Agent, Role: l.Role, Shares: l.Shares})
	}
	owner := s.lineage[0]
	owner.Ancestors = s.lineage[1:]
	s.account = s.gate.ledger.Account(owner)
}
