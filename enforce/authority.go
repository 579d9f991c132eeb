package enforce

import (
	"cmp"
	"context"
	"crypto"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

// identities is the gate's part in who may act.
type identities struct {
	authority *identity.Authority
	places    cipher.AEAD // seals the [place] in a grant's entry
}

func (g *Gate) openIdentities(ctx context.Context, secret secret) (err error) {
	g.places = secret.placeCipher()
	g.authority, err = identity.Open(ctx, g.store, identity.Options{
		Secret: secret.key("identity"), Signer: g.config.AuthorityKey, Lifetime: g.grantLifetime(), Now: g.store.Now,
		Log: func(change string, s identity.Subject) error {
			return g.log.event(&audit.Event{Kind: change, Body: s})
		},
	})
	if err == nil {
		g.closers = append(g.closers, func() error { g.authority.Close(); return nil })
	}
	return err
}

func (g *Gate) grantLifetime() time.Duration { return cmp.Or(g.config.GrantLifetime, time.Hour) }

// Authority returns what issues the gate's grants, to list, rotate and revoke
// keys, revoke grants and agents, and verify tokens. The gate logs each such change.
func (g *Gate) Authority() Authority { return struct{ Authority }{g.authority} }

// An Authority is the gate's [identity.Authority] without the means to issue.
// Grants come only from [Gate.Start], [Gate.Invite] and [Session.Handoff], which
// hold them against the policy and log them.
type Authority interface {
	Verify(ctx context.Context, token string) (*identity.Chain, error)
	Keys(ctx context.Context) ([]identity.KeyInfo, error)
	AgentKey(ctx context.Context, agent string) (identity.PublicKey, error)
	Rotate(ctx context.Context, next crypto.Signer, overlap time.Duration) (identity.PublicKey, error)
	Revoke(ctx context.Context, s identity.Subject) error
	Reinstate(ctx context.Context, s identity.Subject) error
	Revoked(ctx context.Context) ([]identity.Subject, error)
}

// RotateLogKey gives the log a new signing key, as [audit.Log.Rotate] does, and
// returns its verifier key.
func (g *Gate) RotateLogKey(ctx context.Context, next crypto.Signer, overlap time.Duration) (string, error) {
	return g.log.Rotate(ctx, next, overlap)
}

// grantID is the same each time a session starts, so that a revoked one stays revoked.
func grantID(k session.Key) string {
	text := make([]byte, 0, 128)
	for _, part := range [...]string{k.ID, k.Agent, k.Role} {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return base32.StdEncoding.EncodeToString(sum[:20])[:26]
}

func agentOf(l *identity.Link) verdict.Agent {
	return verdict.Agent{ID: l.Agent, Role: l.Role, Level: l.Level}
}

// A grantEvent is the body of a log entry about a grant.
type grantEvent struct {
	Grant   string                    `json:"grant"`
	Parent  string                    `json:"parent,omitempty"`
	To      verdict.Agent             `json:"to,omitzero"`
	Task    string                    `json:"task,omitempty"`
	Key     identity.PublicKey        `json:"key,omitzero"`
	Policy  string                    `json:"policy,omitempty"`
	Scope   *verdict.Scope            `json:"scope,omitempty"`
	Shares  map[string]verdict.Amount `json:"shares,omitempty"`
	Labels  []string                  `json:"labels,omitempty"`
	Until   time.Time                 `json:"until,omitzero"`
	Expires time.Time                 `json:"expires,omitzero"`
	From    string                    `json:"from,omitempty"` // the sender's grant
	Asked   limits                    `json:"asked,omitzero"`
	Basis   *basis                    `json:"basis,omitempty"`
}

func (g *Gate) eventOf(l *identity.Link) grantEvent {
	body := grantEvent{Grant: l.ID, Key: l.Key, Shares: l.Shares, Until: l.Until}
	if l.Scope != nil {
		body.Scope = new(l.Scope.Scope().Relative(g.root))
	}
	return body
}

// logGrant logs the session's grant, with its link if it is not simply the
// role's. The entry is durable with the session's first decision.
func (s *Session) logGrant(kind string, r *reach, l *identity.Link) error {
	if s.gate.log.Log == nil {
		return nil
	}
	body := grantEvent{Grant: r.standing.grant}
	if l != nil {
		body = s.gate.eventOf(l)
		body.Parent, body.Labels = s.parent, s.memory.Labels()
		if links := r.grant.Links(); len(links) > 1 {
			body.From = links[len(links)-2].ID
		}
	}
	body.Policy = r.edition.policy.ID().Hash
	if !r.edition.described.Load() {
		defer r.edition.described.Store(true)
		body.Basis = s.gate.basisOf(r.edition)
	}
	return s.gate.log.event(&audit.Event{Kind: kind, Agent: r.agent, Session: s.id, Task: s.task, Body: body, Behind: true})
}

// logToken returns a token that the session has made, once it is in the log.
func (s *Session) logToken(ctx context.Context, kind, token string, h *Handoff) (string, error) {
	chain, err := s.gate.authority.Verify(ctx, token)
	if err != nil {
		return "", err
	}
	l := chain.Holder()
	body := s.gate.eventOf(&l)
	body.To, body.Task, body.Expires = agentOf(&l), l.Task, chain.Expires()
	body.Asked = limits{h.Scope, h.Level, h.Depth}
	if err := s.event(kind, body, s.gate.config.Buffered); err != nil {
		return "", err
	}
	return token, nil
}

func denied(g guard, format string, args ...any) error {
	return &Refusal{Decision: *g.because(fmt.Sprintf(format, args...))}
}

// decisionOf returns the denial that an error about a grant amounts to.
func decisionOf(err error) *verdict.Decision {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return &r.Decision
	}
	r, ok := errors.AsType[*identity.Refusal](err)
	switch {
	case !ok:
		return guardFault.because("The gate could not check the session's grant.")
	case errors.Is(r, identity.ErrWidens):
		return guardScope.because(r.Error())
	}
	return guardSession.because(r.Error())
}

// refusal logs an error that refuses a session, a handoff or a result, and
// returns it as a [*Refusal]. It returns any other error as it is.
func (s *Session) refusal(what string, err error) error {
	if err == nil {
		return nil
	}
	d := *decisionOf(err)
	if d.Rule == verdict.GuardFault {
		return err
	}
	if s.sender != nil && what == "session" {
		what = "handoff"
	}
	d.Policy = s.gate.Policy().ID()
	body := struct {
		Of     string `json:"of"`
		Parent string `json:"parent,omitempty"`
		verdict.Decision
	}{what, s.parent, d}
	event := &audit.Event{Kind: "refusal", Agent: s.agent, Session: s.id, Task: s.task, Body: body, Behind: s.gate.config.Buffered}
	warning := alert.Alert{Kind: alert.Decision, Severity: d.Severity, Agent: s.agent, Session: s.id, Resource: what, Rule: d.Rule, Text: "deny: " + d.Reason}
	return &Refusal{Decision: d, Tool: what, cause: s.gate.alarm(event, &warning)}
}
