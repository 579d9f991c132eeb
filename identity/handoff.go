package identity

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/stilegate/stilegate/store"
)

// A Parcel is what goes with a handoff or a result.
type Parcel struct {
	// Message travels beside the token, which holds its salted hash.
	Message []byte
	// Baggage travels through the store, and the token holds its keyed hash.
	Baggage []byte
}

// clockSlack is how much longer than a token the store keeps its records, for clocks that disagree.
const clockSlack = time.Hour

// Handoff returns a token that gives l, which must narrow g, to another agent.
func (g *Grant) Handoff(ctx context.Context, l Link, p Parcel) (string, error) {
	line, err := g.authority.extend(ctx, g.lineage, l)
	if err != nil {
		return "", err
	}
	c, err := g.fresh(ctx)
	if err != nil {
		return "", err
	}
	s := statement{kind: kindHandoff, expires: c.Expires(), Link: line.links[len(g.links)], from: g.links[len(g.links)-1].Session}
	return g.authority.offer(ctx, c.Chain, c.signer, s, p)
}

// Invite returns a token that gives l to an agent straight from the authority.
func (a *Authority) Invite(ctx context.Context, l Link, p Parcel) (string, error) {
	line, err := a.extend(ctx, lineage{}, l)
	if err != nil {
		return "", err
	}
	signer, key, err := a.signingKey()
	if err != nil {
		return "", err
	}
	return a.offer(ctx, startChain(key), signer, statement{kind: kindInvite, expires: a.store.Now().Add(a.lifetime), Link: line.links[0]}, p)
}

func (a *Authority) offer(ctx context.Context, c *Chain, key crypto.Signer, s statement, p Parcel) (_ string, err error) {
	s.Session, s.expires = "", expiry(s.expires, s.Until)
	if s.Key == (PublicKey{}) {
		s.Key = a.derive(forAgentKey, a.generation(), s.Agent).public
	}
	if s.seal, err = a.pack(ctx, s.ID, p, a.keepFor(s.expires)); err != nil {
		return "", err
	}
	_, token, err := a.sign(c, key, s)
	return token, err
}

func (a *Authority) keepFor(expires time.Time) time.Duration {
	return max(expires.Sub(a.store.Now()), 0) + clockSlack
}

// Verify is [Verifier.Verify] with the authority's present keys. It also refuses
// a token of which any link is revoked.
func (a *Authority) Verify(ctx context.Context, token string) (*Chain, error) {
	c, err := a.verify(ctx, token)
	return unexpired(c, err, a.store.Now())
}

func (a *Authority) verify(ctx context.Context, token string) (*Chain, error) {
	if err := a.sync(ctx); err != nil {
		return nil, err
	}
	epoch := a.loaded.Load()
	c, err := a.seen.verify(token, a.trust)
	if err != nil || c.checked.Load() == epoch {
		return c, err
	}
	line := lineageOf(c)
	if a.revokesKeys() {
		if err := a.trace(ctx, c, &line); err != nil {
			return nil, err
		}
	}
	if err := a.unrevoked(&line); err != nil {
		return nil, err
	}
	c.checked.Store(epoch)
	return c, nil
}

// A Claim is what the receiver of a handoff brings.
type Claim struct {
	Token   string
	Message []byte
	// Session is the session to start. A token starts only one, so it is
	// accepted again only with the same session, as after a crash.
	Session string
	// Key is the receiver's, or nil for its default key.
	Key crypto.Signer
}

// Accept turns a handoff into its receiver's grant, and returns its baggage. A
// claim that is refused does not use the token up.
func (a *Authority) Accept(ctx context.Context, claim Claim) (*Grant, []byte, error) {
	c, err := a.Verify(ctx, claim.Token)
	switch {
	case err != nil:
		return nil, nil, err
	case claim.Session == "":
		return nil, nil, errors.New("identity: a claim needs a session")
	case c.last.kind == kindGrant:
		return nil, nil, refuse(errInvalid, "the token shows a grant, and is no handoff")
	case c.last.seal.message != messageHash(c.last.ID, claim.Message):
		return nil, nil, refuse(errInvalid, "the message is not the one that was handed over")
	}
	line := lineageOf(c)
	if err := a.trace(ctx, c, &line); err != nil {
		return nil, nil, err
	}
	last := len(line.links) - 1
	line.links[last].Session = claim.Session
	signer := claim.Key
	if signer == nil {
		signer, _ = a.defaultKey(&c.last.Link)
	}
	if err := holds(signer, c.last.Key); err != nil {
		return nil, nil, err
	}
	var baggage []byte
	err = a.store.Update(ctx, func(tx store.Tx) (err error) {
		if baggage, err = a.unpack(tx, c.last.seal); err != nil {
			return err
		}
		return a.use(tx, c, claim.Session)
	})
	if err != nil {
		return nil, nil, err
	}
	g := a.newGrant(line, claim.Key)
	g.signed, g.renewAt = &held{c, trim(claim.Token), signer}, c.Expires().Add(-a.lifetime/2)
	return g, baggage, nil
}

// defaultKey returns the default key that l names and its generation, if it names one.
func (a *Authority) defaultKey(l *Link) (crypto.Signer, int) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	for generation, info := range slices.Backward(a.keys) {
		if info.retired(a.store.Now()) {
			break
		}
		if key := a.derive(forAgentKey, generation, l.Agent); key.public == l.Key {
			return key, generation
		}
	}
	return nil, ownKey
}

// use records that c has started a session, and checks that each handoff
// before it started the session that it claims to have.
func (a *Authority) use(tx store.Tx, c *Chain, session string) error {
	for at, want := c, session; at.before != nil && at.last.kind != kindGrant; at, want = at.before, at.last.from {
		started, err := tx.Get(usedPrefix + url.PathEscape(at.last.ID))
		switch {
		case err != nil:
			return fmt.Errorf("identity: %w", err)
		case string(started) == "1"+want, at == c && started == nil:
		case at == c:
			return refuse(errUsed, "the token has started another session")
		default:
			return refuse(errInvalid, "%q handed on work that it had not accepted in that session", at.last.Agent)
		}
	}
	return tx.Put(usedPrefix+url.PathEscape(c.last.ID), []byte("1"+session), a.keepFor(c.Expires()))
}
