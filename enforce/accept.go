package enforce

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

// accept starts the session from a token. What the policy objects to is refused
// first, so that it does not use the token up.
func (s *Session) accept(ctx context.Context, e *edition, config *SessionConfig) error {
	chain, err := s.gate.authority.Verify(ctx, config.Token)
	if err != nil {
		return err
	}
	links, to := chain.Links(), chain.Holder()
	if s.key != nil {
		s.agent.ID = cmp.Or(s.agent.ID, to.Agent)
	}
	s.agent.Role = cmp.Or(s.agent.Role, to.Role)
	r := e.reachOf(links)
	switch {
	case s.agent.ID != to.Agent || s.agent.Role != to.Role:
		return denied(guardSession, "The token is for agent %q in role %q, not for %q in role %q.", to.Agent, to.Role, s.agent.ID, s.agent.Role)
	case s.sender != nil && (len(links) < 2 || links[len(links)-2].ID != s.sender.Grant()):
		return denied(guardSession, "The context carries session %q, which did not make the token.", s.sender.id)
	case r.denial != nil:
		return &Refusal{Decision: *r.denial}
	}
	if err := s.openMemory(ctx); err != nil {
		return err
	}
	var packed []byte
	r.grant, packed, err = s.gate.authority.Accept(ctx, identity.Claim{Token: config.Token, Message: config.Message, Session: s.id, Key: s.key})
	if err != nil {
		return err
	}
	given, err := s.unpack(ctx, packed, session.Everything)
	if err == nil && s.sender != nil {
		err = s.memory.Inherit(ctx, s.sender.memory, session.Everything)
	}
	if err != nil {
		return err
	}
	return s.settleIn(ctx, "acceptance", r, given)
}

// Result returns a signed receipt for the answer that the session hands back to
// its sender. It carries the session's labels: see [Session.Receive].
func (s *Session) Result(ctx context.Context, answer []byte) (receipt string, err error) {
	defer func() { err = s.refusal("result", err) }()
	r, err := s.sending(ctx, s.gate.inForce.Load())
	if err != nil {
		return "", err
	}
	if len(r.grant.Links()) < 2 {
		return "", errors.New("no session handed this one its work")
	}
	packed, err := s.pack(ctx, identity.ResultLifetime, facts{})
	if err != nil {
		return "", err
	}
	if receipt, err = r.grant.Result(ctx, identity.Parcel{Message: answer, Baggage: packed}); err != nil {
		return "", err
	}
	return receipt, s.event("result", grantEvent{Grant: r.standing.grant}, true)
}

// Receive checks that an agent to whom the session handed work signed the
// receipt for this answer, takes on that agent's labels, and returns who it was.
// If Receive fails, do not show the answer to the session's agent.
func (s *Session) Receive(ctx context.Context, receipt string, answer []byte) (from verdict.Agent, err error) {
	defer func() { err = s.refusal("result", err) }()
	r, err := s.sending(ctx, s.gate.inForce.Load())
	if err != nil {
		return from, err
	}
	l, packed, err := r.grant.Receive(ctx, receipt, answer)
	if err != nil {
		return from, err
	}
	if _, err := s.unpack(ctx, packed, session.LabelsOnly); err != nil {
		return from, err
	}
	return agentOf(&l), s.event("receipt", grantEvent{Grant: l.ID, Labels: s.Labels()}, true)
}

// baggage is what a token or a result refers to in the store.
type baggage struct {
	Facts  json.RawMessage `json:"facts,omitempty"`
	Memory session.Ref     `json:"memory,omitzero"`
}

func (s *Session) pack(ctx context.Context, keep time.Duration, f facts) ([]byte, error) {
	ref, err := s.memory.Export(ctx, keep)
	if err != nil || ref.ID == "" && f.json == nil {
		return nil, err
	}
	return json.Marshal(baggage{f.json, ref})
}

func (s *Session) unpack(ctx context.Context, packed []byte, what session.Share) (facts, error) {
	var b baggage
	if packed == nil {
		return facts{}, nil
	}
	if err := json.Unmarshal(packed, &b); err != nil {
		return facts{}, err
	}
	if err := s.memory.Import(ctx, b.Memory, what); err != nil {
		return facts{}, err
	}
	return readFacts(b.Facts)
}

func readFacts(raw json.RawMessage) (facts, error) {
	if raw == nil {
		return facts{}, nil
	}
	f, err := parseFacts(raw)
	return *f, err
}

// under returns f with a sender's facts in place of its own of the same names.
func (f facts) under(given facts) (facts, error) {
	switch {
	case len(given.values) == 0:
		return f, nil
	case len(f.values) == 0:
		return given, nil
	}
	return newFacts(canon.With(f.values, given.values))
}
