package enforce

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/facts"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/enforce/internal/trail"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

// accept starts the session from a token. What the policy objects to is refused
// first, so that it does not use the token up.
func (s *Session) accept(ctx context.Context, e *edition.Edition, config *SessionConfig) error {
	chain, err := s.gate.authority.Verify(ctx, config.Token)
	if err != nil {
		return err
	}
	links, to := chain.Links(), chain.Holder()
	if s.key != nil {
		s.agent.ID = cmp.Or(s.agent.ID, to.Agent)
	}
	s.agent.Role = cmp.Or(s.agent.Role, to.Role)
	st := &standing{Reach: e.ReachOf(links), under: e}
	switch {
	case s.agent.ID != to.Agent || s.agent.Role != to.Role:
		return guard.Session.Errorf("The token is for agent %q in role %q, not for %q in role %q.", to.Agent, to.Role, s.agent.ID, s.agent.Role)
	case s.sender != nil && (len(links) < 2 || links[len(links)-2].ID != s.sender.Grant()):
		return guard.Session.Errorf("The context carries session %q, which did not make the token.", s.sender.id)
	case st.Denial != nil:
		return guard.Denial{Decision: st.Denial}
	}
	if err := s.openMemory(ctx); err != nil {
		return err
	}
	var packed []byte
	st.grant, packed, err = s.gate.authority.Accept(ctx, identity.Claim{Token: config.Token, Message: config.Message, Session: s.id, Key: s.key})
	if err != nil {
		return err
	}
	given, err := s.unpack(ctx, packed, session.Everything)
	if err == nil && s.sender != nil {
		err = s.inherit(ctx)
	}
	if err != nil {
		return err
	}
	return s.settleIn(ctx, "acceptance", st, given)
}

// Result returns a signed receipt for the answer that the session hands back to
// its sender. It carries the session's labels: see [Session.Receive].
func (s *Session) Result(ctx context.Context, answer []byte) (receipt string, err error) {
	if err := s.gate.steps.Enter(); err != nil {
		return "", err
	}
	defer s.gate.steps.Leave()
	defer func() { err = s.refusal("result", err) }()
	st, err := s.sending(ctx, s.gate.inForce.Load())
	if err != nil {
		return "", err
	}
	if len(st.grant.Links()) < 2 {
		return "", errors.New("no session handed this one its work")
	}
	packed, err := s.pack(ctx, identity.ResultLifetime, facts.Set{})
	if err != nil {
		return "", err
	}
	if receipt, err = st.grant.Result(ctx, identity.Parcel{Message: answer, Baggage: packed}); err != nil {
		return "", err
	}
	return receipt, s.event("result", trail.Grant{Grant: st.Grant}, true)
}

// Receive checks that an agent to whom the session handed work signed the
// receipt for this answer, takes on that agent's labels, and returns who it was.
// If Receive fails, do not show the answer to the session's agent.
func (s *Session) Receive(ctx context.Context, receipt string, answer []byte) (from verdict.Agent, err error) {
	if err := s.gate.steps.Enter(); err != nil {
		return from, err
	}
	defer s.gate.steps.Leave()
	defer func() { err = s.refusal("result", err) }()
	st, err := s.sending(ctx, s.gate.inForce.Load())
	if err != nil {
		return from, err
	}
	l, packed, err := st.grant.Receive(ctx, receipt, answer)
	if err != nil {
		return from, err
	}
	if _, err := s.unpack(ctx, packed, session.LabelsOnly); err != nil {
		return from, err
	}
	return edition.AgentOf(&l), s.event("receipt", trail.Grant{Grant: l.ID, Labels: s.Labels()}, true)
}

// baggage is what a token or a result refers to in the store.
type baggage struct {
	Facts  json.RawMessage `json:"facts,omitempty"`
	Memory session.Ref     `json:"memory,omitzero"`
}

func (s *Session) pack(ctx context.Context, keep time.Duration, f facts.Set) ([]byte, error) {
	ref, err := s.memory.Export(ctx, keep)
	if err != nil || ref.ID == "" && f.JSON == nil {
		return nil, err
	}
	return json.Marshal(baggage{f.JSON, ref})
}

func (s *Session) unpack(ctx context.Context, packed []byte, what session.Share) (facts.Set, error) {
	var b baggage
	if packed == nil {
		return facts.Set{}, nil
	}
	if err := json.Unmarshal(packed, &b); err != nil {
		return facts.Set{}, err
	}
	if err := s.memory.Import(ctx, b.Memory, what); err != nil {
		return facts.Set{}, err
	}
	return facts.Parse(b.Facts)
}
