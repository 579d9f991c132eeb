package enforce

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/trail"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

// A Handoff is work for an agent in this process or another. Only Agent and, in
// a policy with roles, Role are required. Each other limit is by default the
// most that the role and the sender allow, and asking for more is refused.
type Handoff struct {
	Agent, Role string
	// Key is the receiver's own public key. By default the gate derives one for Agent.
	Key identity.PublicKey
	// Task is by default the sender's.
	Task string
	// Message is what the receiver is told. The token binds it, and does not hold it.
	Message []byte

	// Scope limits what the receiver can do and pass on. If it lists no
	// delegates, the role keeps its own.
	Scope *verdict.Scope
	Level int
	// Shares caps what the receiver and those after it spend: any Go number, by
	// budget id. What they spend counts against the sender too.
	Shares map[string]any
	// Depth is how many agents deep the work may go. With 1 the receiver cannot hand it on.
	Depth int
	// Until is when the receiver's grant ends.
	Until time.Time
}

// Handoff returns a token from which the receiver can start one session, with
// [SessionConfig.Token], on any gate that shares this one's state. The session's
// facts, labels and remembered values go with it, through the store. If the
// handoff asks for too much, the error is a [*Refusal] that names the excess.
func (s *Session) Handoff(ctx context.Context, h Handoff) (token string, err error) {
	if err := s.gate.steps.Enter(); err != nil {
		return "", err
	}
	defer s.gate.steps.Leave()
	defer func() { err = s.refusal("handoff", err) }()
	e := s.gate.inForce.Load()
	from, err := s.sending(ctx, e)
	if err != nil {
		return "", err
	}
	l, err := h.link(e, from.Reach)
	if err != nil {
		return "", err
	}
	packed, err := s.pack(ctx, s.gate.config.grantLifetime(), s.factsIn(ctx))
	if err != nil {
		return "", err
	}
	if token, err = from.grant.Handoff(ctx, l, identity.Parcel{Message: h.Message, Baggage: packed}); err != nil {
		return "", err
	}
	return s.logToken(ctx, "handoff", token, &h)
}

// Invite is [Session.Handoff] from the authority itself, for an agent that has
// no sender. Facts are given when its session starts.
func (g *Gate) Invite(ctx context.Context, h Handoff) (token string, err error) {
	if err := g.steps.Enter(); err != nil {
		return "", err
	}
	defer g.steps.Leave()
	nobody := &Session{gate: g}
	defer func() { err = nobody.refusal("invitation", err) }()
	l, err := h.link(g.inForce.Load(), nil)
	if err != nil {
		return "", err
	}
	l.Task = cmp.Or(l.Task, l.ID)
	if token, err = g.authority.Invite(ctx, l, identity.Parcel{Message: h.Message}); err != nil {
		return "", err
	}
	return nobody.logToken(ctx, "invitation", token, &h)
}

func (h *Handoff) limits() edition.Limits {
	return edition.Limits{Scope: h.Scope, Level: h.Level, Depth: h.Depth}
}

func (h *Handoff) link(e *edition.Edition, sender *edition.Reach) (l identity.Link, err error) {
	if h.Agent == "" || h.Depth < 0 {
		return l, errors.New("a handoff needs its receiver's Agent, and no negative Depth")
	}
	l = identity.Link{ID: rand.Text(), Agent: h.Agent, Role: h.Role, Key: h.Key, Task: h.Task, Until: h.Until}
	if err = e.HandOver(sender, &l, h.limits()); err == nil {
		l.Shares, err = e.Shares(h.Shares)
	}
	return l, err
}

// logToken returns a token that the session has made, once it is in the log.
func (s *Session) logToken(ctx context.Context, kind, token string, h *Handoff) (string, error) {
	chain, err := s.gate.authority.Verify(ctx, token)
	if err != nil {
		return "", err
	}
	l := chain.Holder()
	body := trail.GrantOf(&l, s.gate.resolver.Root())
	body.To, body.Task, body.Expires = edition.AgentOf(&l), l.Task, chain.Expires()
	body.Asked = h.limits()
	if err := s.event(kind, body, s.gate.config.Buffered); err != nil {
		return "", err
	}
	return token, nil
}
