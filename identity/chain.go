package identity

import (
	"crypto"
	"crypto/sha256"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// MaxToken is the most bytes that a token or a result may have.
const MaxToken = 1 << 20

const (
	tokenPrefix  = "sg1_"
	resultPrefix = "sgr1_"
	closingMark  = "~"
	// resultOverhead leaves room for the closing, and for a result before any token.
	resultOverhead = 256
)

// A Chain is a token whose signatures are good and whose links each narrow the
// one before. Only verifying or signing makes one.
type Chain struct {
	last      statement
	before    *Chain // nil at the start, which has the authority's key and no link
	authority PublicKey
	hash      digest
	token     string        // without its closing
	checked   atomic.Uint64 // the last epoch in which its authority found it not revoked
}

func startChain(authority PublicKey) *Chain {
	return &Chain{
		authority: authority,
		hash:      forChain.hash(authority, nil),
		token:     tokenPrefix + base64url.EncodeToString(authority[:]),
	}
}

// Authority returns the key that signed the first link.
func (c *Chain) Authority() PublicKey { return c.authority }

// Expires returns when the token stops being accepted.
func (c *Chain) Expires() time.Time { return c.last.expires }

// Holder returns the last link. Its Shares are shared: do not change them.
func (c *Chain) Holder() Link { return c.last.Link }

// Links returns the links, first to last. Their Shares are shared: do not change them.
func (c *Chain) Links() []Link {
	var links []Link
	for session := ""; c.before != nil; c, session = c.before, c.last.from {
		links = append(links, c.last.Link)
		if c.last.kind != kindGrant {
			links[len(links)-1].Session = session
		}
	}
	slices.Reverse(links)
	return links
}

// signerOf returns who signs a link of some kind after c, and for what purpose.
func (c *Chain) signerOf(kind uint8) (PublicKey, purpose) {
	if kind == kindHandoff {
		return c.last.Key, forHandoff
	}
	return c.authority, forGrant
}

// sign returns c with one more link. It does not check that the link narrows.
func (c *Chain) sign(key crypto.Signer, s statement) (*Chain, error) {
	body, err := s.encode()
	if err != nil {
		return nil, err
	}
	_, p := c.signerOf(s.kind)
	signed, err := p.sign(key, c.hash, body)
	if err != nil {
		return nil, err
	}
	token := c.token + "." + base64url.EncodeToString(signed)
	if len(token) > MaxToken-resultOverhead {
		return nil, refuse(errInvalid, "the token would have more than %d bytes", MaxToken-resultOverhead)
	}
	return c.extend(s, signed, token), nil
}

// sign returns c with one more link, and its whole token. That ends in a closing
// which the next holder never sees, so that it cannot drop its own link.
func (a *Authority) sign(c *Chain, key crypto.Signer, s statement) (_ *Chain, token string, err error) {
	secret := a.mac(forClosing, slices.Concat(c.hash[:], []byte(s.ID)))
	closing := base64url.EncodeToString(secret[:16])
	s.closing = closingHash(closing)
	if c, err = c.sign(key, s); err != nil {
		return nil, "", err
	}
	return c, c.token + closingMark + closing, nil
}

func closingHash(closing string) digest { return sha256.Sum256([]byte(closing)) }

func (c *Chain) extend(s statement, signed []byte, token string) *Chain {
	return &Chain{last: s, before: c, authority: c.authority, hash: forChain.hash(c.hash, signed), token: token}
}

// next verifies token, which is c with one more link. It reads a link only once
// its signature is known to be good.
func (c *Chain) next(token string, seen *seenChains) (*Chain, error) {
	n := strings.Count(token, ".")
	signed, ok := decode(token[len(c.token)+1:])
	if !ok || len(signed) == 0 {
		return nil, refuse(errInvalid, "link %d is not base64url", n)
	}
	key, p := c.signerOf(signed[0])
	body, ok := p.open(key, c.hash, signed)
	if !ok || n == 1 && signed[0] == kindHandoff {
		return nil, refuse(errInvalid, "link %d has a bad signature", n)
	}
	s, ok := decodeStatement(body, seen.scopes)
	if !ok || s.ID == "" || s.kind != kindGrant && s.Session != "" {
		return nil, refuse(errInvalid, "link %d is malformed", n)
	}
	switch {
	case !s.Until.IsZero() && s.expires.After(s.Until), n > 1 && s.expires.After(c.last.expires):
		return nil, refuse(ErrWidens, "link %d expires later than it may", n)
	case c.last.kind == kindGrant && s.kind != kindGrant && s.from != c.last.Session:
		return nil, refuse(errInvalid, "link %d comes from another session than the link before", n)
	}
	var before []Link
	if len(s.Shares) > 0 {
		before = c.Links()
	} else if n > 1 {
		before = []Link{c.last.Link}
	}
	if err := s.check(before); err != nil {
		return nil, err
	}
	return c.extend(s, signed, token), nil
}

// decode reads base64url in its one spelling: the decoder alone skips line ends.
func decode(text string) ([]byte, bool) {
	raw, err := base64url.DecodeString(text)
	return raw, err == nil && strings.IndexByte(text, '\n') < 0 && strings.IndexByte(text, '\r') < 0
}
