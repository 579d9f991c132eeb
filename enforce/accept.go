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
	b, err := unpack(packed)
	if err == nil {
		err = s.workFor(ctx, b.Homes)
	}
	if err == nil {
		err = s.memory.Import(ctx, b.Memory, session.Everything)
	}
	if err == nil && s.sender != nil {
		err = s.memory.Inherit(ctx, s.sender.memory)
	}
	if err != nil {
		return err
	}
	given, err := facts.Parse(b.Facts)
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
	packed, err := s.pack(ctx, identity.ResultLifetime, baggage{})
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
	b, err := unpack(packed)
	if err == nil {
		err = s.memory.Import(ctx, b.Memory, session.LabelsOnly)
	}
	if err != nil {
		return from, err
	}
	return edition.AgentOf(&l), s.event("receipt", trail.Grant{Grant: l.ID, Labels: s.Labels()}, true)
}

// baggage is what a token or a result refers to in the store.
type baggage struct {
	Facts  json.RawMessage `json:"facts,omitempty"`
	Memory session.Ref     `json:"memory,omitzero"`
	Homes  []session.Key   `json:"homes,omitempty"`
}

// pack adds the session's memory to b.
func (s *Session) pack(ctx context.Context, keep time.Duration, b baggage) (_ []byte, err error) {
	if b.Memory, err = s.memory.Export(ctx, keep); err != nil || b.Memory.ID == "" && b.Facts == nil && b.Homes == nil {
		return nil, err
	}
	return json.Marshal(b)
}

func unpack(packed []byte) (b baggage, err error) {
	if packed != nil {
		err = json.Unmarshal(packed, &b)
	}
	return b, err
}
