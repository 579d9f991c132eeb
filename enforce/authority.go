package enforce

import (
	"context"
	"crypto"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/busy"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/enforce/internal/trail"
	"github.com/stilegate/stilegate/identity"
)

func (g *Gate) openAuthority(ctx context.Context) (err error) {
	g.authority, err = identity.Open(ctx, g.store, identity.Options{
		Secret: g.secret.Key("identity"), Signer: g.config.AuthorityKey, Lifetime: g.config.grantLifetime(),
		Log: func(change string, s identity.Subject) error {
			return g.log.event(&audit.Event{Kind: change, Body: s})
		},
	})
	if err == nil {
		g.closers = append(g.closers, func() error { g.authority.Close(); return nil })
	}
	return err
}

// Authority returns what issues the gate's grants, to list, rotate and revoke
// keys, revoke grants and agents, and verify tokens. The gate logs each such change.
func (g *Gate) Authority() Authority { return overseen{g.authority, g.steps} }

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

// overseen keeps the gate open while a change is stored and logged.
type overseen struct {
	Authority
	steps *busy.Count
}

func (a overseen) Rotate(ctx context.Context, next crypto.Signer, overlap time.Duration) (key identity.PublicKey, err error) {
	err = a.steps.Do(func() (err error) {
		key, err = a.Authority.Rotate(ctx, next, overlap)
		return err
	})
	return key, err
}

func (a overseen) Revoke(ctx context.Context, s identity.Subject) error {
	return a.steps.Do(func() error { return a.Authority.Revoke(ctx, s) })
}

func (a overseen) Reinstate(ctx context.Context, s identity.Subject) error {
	return a.steps.Do(func() error { return a.Authority.Reinstate(ctx, s) })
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

// logGrant logs the session's grant, with its link if it is not simply the
// role's. The entry is durable with the session's first decision.
func (s *Session) logGrant(kind string, st *standing, l *identity.Link) error {
	if s.gate.dry() {
		return nil
	}
	body := trail.Grant{Grant: st.Grant}
	if l != nil {
		body = trail.GrantOf(l, st.under.Root())
		body.Parent, body.Labels = s.parent, s.memory.Labels()
		if links := st.grant.Links(); len(links) > 1 {
			body.From = links[len(links)-2].ID
		}
	}
	body.Policy = st.under.Policy.ID().Hash
	if s.gate.described.Load() != st.under {
		defer s.gate.described.Store(st.under)
		body.Basis = trail.BasisOf(st.under, s.gate.live, s.gate.secret)
	}
	return s.gate.log.event(&audit.Event{Kind: kind, Agent: st.Agent, Session: s.id, Task: s.task, Body: body, Behind: true})
}
