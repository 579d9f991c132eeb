package identity

import (
	"fmt"
	"maps"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/quagmt/udecimal"
	"golang.org/x/crypto/cryptobyte"

	"github.com/stilegate/stilegate/verdict"
)

// docs/token-format.md specifies what this file writes and reads.

// The kinds of link.
const (
	kindGrant   = 1 // by the authority, for an agent that holds it already
	kindInvite  = 2 // by the authority, to be accepted
	kindHandoff = 3 // by the holder of the link before, to be accepted
)

// A statement is what one signature covers.
type statement struct {
	kind    uint8
	expires time.Time
	Link
	from string // the sender's session
	seal seal
	// closing is the hash of the text that ends a token whose last link is this one.
	closing digest
}

// A seal binds a message and baggage.
type seal struct{ message, baggage digest }

type writer struct{ cryptobyte.Builder }

func (w *writer) text(s string) {
	w.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes([]byte(s)) })
}

func (w *writer) count(n int) {
	if n > 0xffff {
		w.SetError(fmt.Errorf("a list of %d", n))
	}
	w.AddUint16(uint16(n))
}

func (w *writer) time(t time.Time) {
	if t.IsZero() {
		t = time.Unix(0, 0)
	}
	w.AddUint48(uint64(t.Unix()))
}

func (w *writer) scope(m *verdict.Matcher) {
	if m == nil {
		w.AddUint8(0)
		return
	}
	w.AddUint8(1)
	s := m.Scope()
	for _, list := range listsOf(&s) {
		w.count(len(*list))
		for _, pattern := range *list {
			w.text(pattern)
		}
	}
}

func listsOf(s *verdict.Scope) [7]*[]string {
	return [...]*[]string{&s.Tools, &s.Hosts, &s.Read, &s.Write, &s.Commands, &s.Env, &s.Delegates}
}

func (w *writer) link(l *Link) {
	w.AddBytes(l.Key[:])
	for _, s := range [...]string{l.ID, l.Agent, l.Role, l.Session, l.Task} {
		w.text(s)
	}
	w.AddUint64(uint64(l.Level))
	w.AddUint8(uint8(l.Depth))
	w.time(l.Until)
	w.scope(l.Scope)
	w.scope(l.PassesOn)
	w.count(len(l.Shares))
	for _, id := range slices.Sorted(maps.Keys(l.Shares)) {
		w.text(id)
		w.text(l.Shares[id].String())
	}
}

func (w *writer) bytes() ([]byte, error) {
	b, err := w.Bytes()
	if err != nil {
		return nil, refuse(errInvalid, "a name or a list is longer than 65,535")
	}
	return b, nil
}

func (s *statement) encode() ([]byte, error) {
	var w writer
	w.AddUint8(s.kind)
	w.time(s.expires)
	w.AddBytes(s.closing[:])
	w.link(&s.Link)
	if s.kind != kindGrant {
		w.text(s.from)
		w.AddBytes(s.seal.message[:])
		w.AddBytes(s.seal.baggage[:])
	}
	return w.bytes()
}

// A reader reads what a writer wrote. After a failure it returns zero values.
type reader struct {
	rest   string
	bad    bool
	scopes *lru.Cache[string, *verdict.Matcher] // compiled before, by their encoding; may be nil
}

func (r *reader) take(n int) (s string) {
	if r.bad = r.bad || n > len(r.rest); !r.bad {
		s, r.rest = r.rest[:n], r.rest[n:]
	}
	return s
}

func (r *reader) number(size int) (n int64) {
	for _, b := range []byte(r.take(size)) {
		n = n<<8 | int64(b)
	}
	return n
}

func (r *reader) text() string { return r.take(int(r.number(2))) }

func (r *reader) fixed() (b [32]byte) {
	copy(b[:], r.take(len(b)))
	return b
}

func (r *reader) time() time.Time {
	if seconds := r.number(6); seconds != 0 {
		return time.Unix(seconds, 0).UTC()
	}
	return time.Time{}
}

func (r *reader) scope() *verdict.Matcher {
	if present := r.number(1); present != 1 {
		r.bad = r.bad || present != 0
		return nil
	}
	var s verdict.Scope
	start := r.rest
	for _, list := range listsOf(&s) {
		n := r.number(2)
		for *list = make([]string, 0, min(n, 16)); n > 0 && !r.bad; n-- {
			*list = append(*list, r.text())
		}
	}
	encoding := start[:len(start)-len(r.rest)]
	cached := r.scopes != nil && !r.bad && len(start) <= maxScopeBytes
	if cached {
		if m, ok := r.scopes.Get(encoding); ok {
			return m
		}
	}
	m, err := s.Compile()
	if r.bad = r.bad || err != nil; cached && !r.bad {
		r.scopes.Add(encoding, m)
	}
	return m
}

func (r *reader) link() Link {
	l := Link{
		Key: r.fixed(), ID: r.text(), Agent: r.text(), Role: r.text(), Session: r.text(), Task: r.text(),
		Level: int(r.number(8)), Depth: int(r.number(1)), Until: r.time(), Scope: r.scope(), PassesOn: r.scope(),
	}
	for n := r.number(2); n > 0 && !r.bad; n-- {
		if l.Shares == nil {
			l.Shares = map[string]verdict.Amount{}
		}
		id := r.text()
		share, err := udecimal.Parse(r.text())
		_, twice := l.Shares[id]
		l.Shares[id], r.bad = share, r.bad || twice || err != nil
	}
	return l
}

func (r *reader) done() bool { return !r.bad && r.rest == "" }

func decodeStatement(body []byte, scopes *lru.Cache[string, *verdict.Matcher]) (s statement, ok bool) {
	r := reader{rest: string(body), scopes: scopes}
	s = statement{kind: uint8(r.number(1)), expires: r.time(), closing: r.fixed(), Link: r.link()}
	if s.kind != kindGrant {
		s.from, s.seal = r.text(), seal{r.fixed(), r.fixed()}
	}
	return s, r.done() && kindGrant <= s.kind && s.kind <= kindHandoff
}
