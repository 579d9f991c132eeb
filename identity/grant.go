package identity

import (
	"context"
	"crypto"
	"crypto/rand"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Grant is the authority that one session holds. It is signed when it first
// has to leave the process, and again whenever half its lifetime has passed or
// the keys have rotated. It is safe for use by many goroutines.
type Grant struct {
	authority *Authority
	checked   atomic.Uint64 // the last epoch in which it was not revoked
	until     time.Time
	lineage
	key crypto.Signer // the agent's own; nil for its default key

	mu      sync.Mutex
	signed  *held
	renewAt time.Time
}

// A held is a chain as its holder has it.
type held struct {
	*Chain
	whole  string        // the token, with its closing
	signer crypto.Signer // the key of the last link
}

// Issue grants l to an agent that holds key, or its default key if key is nil.
func (a *Authority) Issue(ctx context.Context, l Link, key crypto.Signer) (*Grant, error) {
	return a.grant(ctx, lineage{}, l, key)
}

// Delegate is a handoff within the process: it grants l, which must narrow g,
// to an agent that holds key, or its default key if key is nil.
func (g *Grant) Delegate(ctx context.Context, l Link, key crypto.Signer) (*Grant, error) {
	return g.authority.grant(ctx, g.lineage, l, key)
}

func (a *Authority) grant(ctx context.Context, from lineage, l Link, key crypto.Signer) (_ *Grant, err error) {
	if key != nil && l.Key == (PublicKey{}) {
		if l.Key, err = publicKeyOf(key); err != nil {
			return nil, err
		}
	}
	if l.Key != (PublicKey{}) {
		if err := holds(key, l.Key); err != nil {
			return nil, err
		}
	}
	line, err := a.extend(ctx, from, l)
	if err != nil {
		return nil, err
	}
	return a.newGrant(line, key), nil
}

func (a *Authority) newGrant(line lineage, key crypto.Signer) *Grant {
	return &Grant{authority: a, lineage: line, key: key, until: line.links[len(line.links)-1].Until}
}

// extend returns a lineage with one more link, if all of it is good.
func (a *Authority) extend(ctx context.Context, from lineage, l Link) (lineage, error) {
	if err := a.sync(ctx); err != nil {
		return lineage{}, err
	}
	var sender *Link
	if n := len(from.links); n > 0 {
		sender = &from.links[n-1]
	}
	if l.follow(sender); l.ID == "" {
		l.ID = rand.Text()
	}
	if err := l.check(from.links); err != nil {
		return lineage{}, err
	}
	since := ownKey
	if l.Key == (PublicKey{}) {
		since = a.generation()
	}
	line := lineage{append(slices.Clip(from.links), l), append(slices.Clip(from.since), since), from.issuers}
	if err := a.unended(l.Until); err != nil {
		return lineage{}, err
	}
	return line, a.unrevoked(&line)
}

func (a *Authority) unended(until time.Time) error {
	if !until.IsZero() && !a.store.Now().Before(until) {
		return refuse(errExpired, "the grant ended at %s", stamp(until))
	}
	return nil
}

// holds makes signer prove that it has the private half of key.
func holds(signer crypto.Signer, key PublicKey) error {
	if signer != nil {
		var challenge digest
		rand.Read(challenge[:])
		proof, err := forProof.sign(signer, challenge, nil)
		if _, ok := forProof.open(key, challenge, proof); ok || err != nil {
			return err
		}
	}
	return refuse(errHolder, "it is for the holder of key %s", key)
}

// Links returns the grant's links, with its own last. They are shared: do not
// change them. A default key is left zero, since it changes with each rotation.
func (g *Grant) Links() []Link { return g.links }

// Valid refuses a grant that has ended or been revoked, or came from one that
// has. Call the store's Sync first, to learn of what other processes revoked.
// While nothing changes it takes two atomic loads, at any depth.
func (g *Grant) Valid(ctx context.Context) error {
	a := g.authority
	if g.checked.Load() != a.epoch.Load() {
		epoch, err := a.refresh(ctx)
		if err != nil {
			return err
		}
		if err := a.unrevoked(&g.lineage); err != nil {
			return err
		}
		g.checked.Store(epoch)
	}
	return a.unended(g.until)
}

// fresh returns the grant's signed chain, renewed if that is due.
func (g *Grant) fresh(ctx context.Context) (*held, error) {
	a := g.authority
	if err := a.sync(ctx); err != nil {
		return nil, err
	}
	if err := g.Valid(ctx); err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	now := a.store.Now()
	signer, key, err := a.signingKey()
	switch {
	case err != nil && g.signed != nil && now.Before(g.signed.Expires()) && a.trust(g.signed.authority) == nil:
		// A process without the authority's key goes on with the token it was given.
	case err != nil:
		return nil, err
	case g.signed == nil || g.signed.authority != key || !now.Before(g.renewAt):
		if err := g.renew(ctx, signer, key, now); err != nil {
			return nil, err
		}
	}
	return g.signed, nil
}

// renew has the authority sign each link anew.
func (g *Grant) renew(ctx context.Context, signer crypto.Signer, key PublicKey, now time.Time) (err error) {
	a, next := g.authority, &held{Chain: startChain(key), signer: g.key}
	generation := a.generation()
	for i, l := range g.links {
		if g.since[i] != ownKey {
			derived := a.derive(forAgentKey, generation, l.Agent)
			if l.Key = derived.public; i == len(g.links)-1 {
				next.signer = derived
			}
		}
		s := statement{kind: kindGrant, expires: expiry(now.Add(a.lifetime), l.Until), Link: l}
		if next.Chain, next.whole, err = a.sign(next.Chain, signer, s); err != nil {
			return err
		}
	}
	if err := a.keepPast(ctx, next.Chain, &g.lineage, generation); err != nil {
		return err
	}
	if g.signed != nil {
		if err := a.log("renewal", GrantSubject(next.last.ID)); err != nil {
			return err
		}
	}
	g.signed, g.renewAt = next, now.Add(a.lifetime/2)
	return nil
}

func expiry(latest, until time.Time) time.Time {
	if !until.IsZero() && until.Before(latest) {
		return until
	}
	return latest.Truncate(time.Second).UTC()
}
