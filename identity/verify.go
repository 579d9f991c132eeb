package identity

import (
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/stilegate/stilegate/verdict"
)

// A Verifier checks tokens offline. It cannot know whether one has been used or
// revoked. It is safe for use by many goroutines.
type Verifier struct {
	keys []PublicKey
	seen *seenChains
}

// NewVerifier returns a verifier that trusts the authority's keys: its present
// one and, during a rotation, the one before.
func NewVerifier(keys ...PublicKey) *Verifier { return &Verifier{slices.Clone(keys), newSeenChains()} }

// Verify checks a token's signatures, that each link narrows the one before,
// and that it has not expired. It does not check who presents it:
// [Authority.Accept] does. Of a chain that it has seen in part, it checks the new links.
func (v *Verifier) Verify(token string, now time.Time) (*Chain, error) {
	c, err := v.seen.verify(token, func(key PublicKey) error {
		if !slices.Contains(v.keys, key) {
			return errOtherAuthority(key)
		}
		return nil
	})
	return unexpired(c, err, now)
}

// IDOf returns the id of a token's last link, by which it can be revoked, even if
// it has expired or its authority is not trusted.
func IDOf(token string) (string, error) {
	c, err := newSeenChains().verify(token, func(PublicKey) error { return nil })
	if err != nil {
		return "", err
	}
	return c.last.ID, nil
}

func errOtherAuthority(key PublicKey) error {
	return refuse(errInvalid, "it comes from another authority, %s: both gates must share their state", key)
}

func unexpired(c *Chain, err error, now time.Time) (*Chain, error) {
	if err == nil && !now.Before(c.last.expires) {
		return nil, refuse(errExpired, "the token was good until %s", stamp(c.last.expires))
	}
	return c, err
}

// The bounds on the chains that are remembered.
const (
	maxSeen      = 8192
	maxSeenBytes = 8 << 20
	// New chains mostly repeat the scopes of a few roles.
	maxScopes     = 256
	maxScopeBytes = 8 << 10
)

// seenChains remembers verified chains by their text. Trust, time and
// revocation change, so they are never part of what it remembers.
type seenChains struct {
	scopes *lru.Cache[string, *verdict.Matcher]
	mu     sync.Mutex
	chains *simplelru.LRU[string, *Chain]
	bytes  int
}

func newSeenChains() *seenChains {
	s := new(seenChains)
	// Neither fails, since the sizes are positive.
	s.scopes, _ = lru.New[string, *verdict.Matcher](maxScopes)
	s.chains, _ = simplelru.NewLRU(maxSeen, func(token string, _ *Chain) { s.bytes -= len(token) })
	return s
}

func (s *seenChains) verify(token string, trust func(PublicKey) error) (*Chain, error) {
	token = trim(token)
	if len(token) > MaxToken || strings.Count(token, ".") > MaxDepth {
		return nil, refuse(errInvalid, "a token has at most %d bytes and %d links", MaxToken, MaxDepth)
	}
	token, closing, _ := strings.Cut(token, closingMark)
	c, err := s.longestPrefix(token)
	if err != nil {
		return nil, err
	}
	if err := trust(c.authority); err != nil {
		return nil, err
	}
	if len(c.token) < len(token) {
		token = strings.Clone(token) // the cache must not hold on to a caller's larger text
	}
	for len(c.token) < len(token) {
		link, _, _ := strings.Cut(token[len(c.token)+1:], ".")
		if c, err = c.next(token[:len(c.token)+1+len(link)], s); err != nil {
			return nil, err
		}
		s.add(c)
	}
	if closingHash(closing) != c.last.closing {
		return nil, refuse(errInvalid, "the token has been cut short, or its end has been changed")
	}
	return c, nil
}

// longestPrefix returns as much of token as has been verified, which may be no link.
func (s *seenChains) longestPrefix(token string) (*Chain, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	head := token
	for ; strings.Contains(head, "."); head = head[:strings.LastIndexByte(head, '.')] {
		if c, ok := s.chains.Get(head); ok {
			return c, nil
		}
	}
	text, versioned := strings.CutPrefix(head, tokenPrefix)
	key, ok := decode(text)
	if !versioned || !ok || len(key) != len(PublicKey{}) || head == token {
		return nil, refuse(errInvalid, "this is no token of version 1, which starts with %q", tokenPrefix)
	}
	return startChain(PublicKey(key)), nil
}

func (s *seenChains) add(c *Chain) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.chains.Contains(c.token) {
		return
	}
	s.chains.Add(c.token, c)
	for s.bytes += len(c.token); s.bytes > maxSeenBytes; {
		s.chains.RemoveOldest()
	}
}
