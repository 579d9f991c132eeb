package enforce

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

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
	defer func() { err = s.refusal("handoff", err) }()
	e := s.gate.inForce.Load()
	from, err := s.sending(ctx, e)
	if err != nil {
		return "", err
	}
	l, err := s.gate.linkFor(e, from, &h)
	if err != nil {
		return "", err
	}
	packed, err := s.pack(ctx, s.gate.grantLifetime(), s.facts)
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
	nobody := &Session{gate: g}
	defer func() { err = nobody.refusal("invitation", err) }()
	l, err := g.linkFor(g.inForce.Load(), nil, &h)
	if err != nil {
		return "", err
	}
	l.Task = cmp.Or(l.Task, l.ID)
	if token, err = g.authority.Invite(ctx, l, identity.Parcel{Message: h.Message}); err != nil {
		return "", err
	}
	return nobody.logToken(ctx, "invitation", token, &h)
}

// linkFor turns a handoff into a link, unless it asks for more than the policy
// lets the sender give or the receiver have.
func (g *Gate) linkFor(e *edition, sender *reach, h *Handoff) (l identity.Link, err error) {
	if h.Agent == "" || h.Depth < 0 {
		return l, errors.New("a handoff needs its receiver's Agent, and no negative Depth")
	}
	l = identity.Link{ID: rand.Text(), Agent: h.Agent, Role: h.Role, Key: h.Key, Task: h.Task, Level: h.Level, Until: h.Until}
	if d := e.objection(sender, &l); d != nil {
		return l, &Refusal{Decision: *d}
	}
	if l.Shares, err = e.shares(h.Shares); err != nil {
		return l, err
	}
	limit, err := g.limitFor(e, sender, h)
	if err != nil {
		return l, err
	}
	e.grant(sender, &l, limit)
	switch {
	case h.Level > l.Level && h.Level != 0:
		return l, denied(guardScope, "Level %d is more than the %d that can be handed over.", h.Level, l.Level)
	case h.Depth > l.Depth:
		return l, denied(guardScope, "Depth %d is more than the %d that can be handed over.", h.Depth, l.Depth)
	}
	l.Level, l.Depth = cmp.Or(h.Level, l.Level), cmp.Or(h.Depth, l.Depth)
	return l, nil
}

// limitFor compiles a handoff's scope, if it has one.
func (g *Gate) limitFor(e *edition, sender *reach, h *Handoff) (*verdict.Matcher, error) {
	if h.Scope == nil {
		return nil, nil
	}
	asked := *h.Scope
	asked.Delegates = nil
	limit, err := g.anchor(asked)
	if err != nil {
		return nil, fmt.Errorf("the handoff's scope: %w", err)
	}
	if sender != nil && sender.scope != nil {
		if excess, ok := limit.Within(sender.offer()); !ok {
			return nil, denied(guardScope, "The sender neither has nor passes on %s.", excess.Relative(g.root))
		}
	}
	delegates := verdict.Scope{Delegates: h.Scope.Delegates}
	if delegates.IsZero() {
		delegates.Delegates = []string{"*"}
	}
	also, err := delegates.Compile()
	if err != nil {
		return nil, fmt.Errorf("the handoff's scope: %w", err)
	}
	if role := e.roles[h.Role]; role != nil {
		named := limit
		if len(h.Scope.Delegates) > 0 {
			named = limit.Join(also)
		}
		if excess, ok := named.Within(role.scope.Join(role.passesOn)); !ok {
			return nil, denied(guardScope, "Role %q neither has nor passes on %s.", h.Role, excess.Relative(g.root))
		}
	}
	return limit.Join(also), nil
}

func (e *edition) shares(asked map[string]any) (map[string]verdict.Amount, error) {
	shares, budgets := map[string]verdict.Amount{}, e.policy.Budgets()
	for id, number := range asked {
		i := slices.IndexFunc(budgets, func(b *verdict.Budget) bool { return b.ID == id })
		if i < 0 {
			return nil, fmt.Errorf("the handoff has a share of %q, and the policy has no such budget", id)
		}
		share, err := verdict.AmountOf(number)
		if err != nil {
			return nil, fmt.Errorf("the handoff's share of %q: %w", id, err)
		}
		if share.Cmp(budgets[i].Cap) > 0 {
			return nil, &Refusal{Decision: *overBudget(id, fmt.Errorf("a share of %s is more than the cap of %s", share, budgets[i].Cap))}
		}
		shares[id] = share
	}
	return shares, nil
}
