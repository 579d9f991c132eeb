package identity

import (
	"context"
	"crypto/hmac"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stilegate/stilegate/store"
)

// ResultLifetime is how long the store keeps the baggage of a result.
const ResultLifetime = 7 * 24 * time.Hour

// Result returns a signed receipt for what g hands back to its sender.
func (g *Grant) Result(ctx context.Context, p Parcel) (string, error) {
	c, err := g.fresh(ctx)
	if err != nil {
		return "", err
	}
	s, err := g.authority.pack(ctx, c.last.ID, p, ResultLifetime)
	if err != nil {
		return "", err
	}
	signed, err := forResult.sign(c.signer, c.hash, slices.Concat(s.message[:], s.baggage[:]))
	if err != nil {
		return "", err
	}
	return resultPrefix + base64url.EncodeToString(signed) + "." + c.whole, nil
}

// Receive checks that an agent to whom g handed work signed receipt for this
// message. It returns that agent's link, and the baggage. A receipt outlasts its
// token, but not the authority's key, a revocation or its baggage.
func (g *Grant) Receive(ctx context.Context, receipt string, message []byte) (Link, []byte, error) {
	a := g.authority
	head, token, _ := strings.Cut(trim(receipt), ".")
	head, versioned := strings.CutPrefix(head, resultPrefix)
	if !versioned || len(receipt) > MaxToken || token != trim(token) {
		return Link{}, nil, refuse(errInvalid, "this is no result of version 1, which starts with %q", resultPrefix)
	}
	c, err := a.verify(ctx, token)
	if err != nil {
		return Link{}, nil, err
	}
	signed, decoded := decode(head)
	body, ok := forResult.open(c.last.Key, c.hash, signed)
	r := reader{rest: string(body)}
	s := seal{r.fixed(), r.fixed()}
	links := c.Links()
	sameHolder := func(l, m Link) bool { return l.ID == m.ID && l.Agent == m.Agent }
	switch {
	case !decoded || !ok || !r.done():
		return Link{}, nil, refuse(errInvalid, "the result has a bad signature")
	case !slices.EqualFunc(links[:len(links)-1], g.links, sameHolder):
		return Link{}, nil, refuse(errHolder, "the result answers a handoff from another session")
	case s.message != messageHash(c.last.ID, message):
		return Link{}, nil, refuse(errInvalid, "the message is not the one that was handed back")
	}
	var baggage []byte
	err = a.store.View(ctx, func(r store.Reader) (err error) {
		baggage, err = a.unpack(r, s)
		return err
	})
	return c.last.Link, baggage, err
}

// pack stores a parcel's baggage, and returns the seal that binds the parcel.
func (a *Authority) pack(ctx context.Context, id string, p Parcel, keep time.Duration) (seal, error) {
	s := seal{message: messageHash(id, p.Message)}
	if len(p.Baggage) == 0 {
		return s, nil
	}
	value := slices.Concat([]byte{1}, s.message[:], p.Baggage) // the message's hash is the salt
	s.baggage = a.mac(forBaggage, value)
	err := a.store.Update(ctx, func(tx store.Tx) error { return tx.Put(s.key(), value, keep) })
	if err != nil {
		return seal{}, fmt.Errorf("identity: %w", err)
	}
	return s, nil
}

func (s seal) key() string { return baggagePrefix + hex.EncodeToString(s.baggage[:]) }

func (a *Authority) unpack(r store.Reader, s seal) ([]byte, error) {
	if s.baggage == (digest{}) {
		return nil, nil
	}
	value, err := r.Get(s.key())
	if err != nil {
		return nil, fmt.Errorf("identity: %w", err)
	}
	if sum := a.mac(forBaggage, value); !hmac.Equal(sum[:], s.baggage[:]) {
		return nil, refuse(errInvalid, "what goes with it is not in this store, or is there no longer")
	}
	return value[1+len(s.message):], nil
}
