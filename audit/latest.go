package audit

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/audit/internal/tiles"
	"github.com/stilegate/stilegate/audit/internal/vault"
)

// A Tail bounds the work of [Log.Latest]. A zero field sets no bound.
type Tail struct {
	Before  int64 // start with the entry before this index, not at the log's end
	Count   int   // the most entries to return
	Depth   int64 // the most entries to look at
	Content int   // leave out an entry's content if it has more bytes than this
}

// Latest returns the decisions and events that match q, newest first, from all
// processes. It has looked at every index in [from, to). Its cost does not grow
// with the part of the log before that. It gives no outcomes, and uses the log's
// own secret.
func (l *Log) Latest(ctx context.Context, q Query, tail Tail) (found []*Entry, from, to int64, err error) {
	filter, err := newFilter(&q)
	if err != nil {
		return nil, 0, 0, err
	}
	v := view{ctx: ctx, storage: l.storage, secret: l.secret, vault: vault.New(l.secret)}
	_, head, err := v.checkpoint()
	if err != nil {
		return nil, 0, 0, err
	}
	s := &search{walker: walker{view: v, index: head.N, mostContent: tail.Content}, filter: filter, hints: filter.hints(), count: tail.Count, floor: max(q.From, 0), end: math.MaxInt64}
	if tail.Before > 0 {
		s.end = tail.Before
	}
	if s.end > head.N {
		s.index = max(s.index, s.floor)
		err = s.rest(func(raw []byte) error {
			s.note(candidate{s.index, s.pending, raw, s.sealed}, true)
			return nil
		})
	}
	to = min(s.end, s.index)
	if tail.Depth > 0 {
		s.floor = max(s.floor, to-tail.Depth)
	}
	for from = min(to, head.N); err == nil; from = (from - 1) / tiles.Width * tiles.Width {
		if err = s.sift(); err != nil || s.full() || from <= s.floor {
			break
		}
		err = s.noteBundle((from-1)/tiles.Width, head.N)
	}
	if s.full() {
		from = s.found[len(s.found)-1].Index
	}
	return s.found, max(from, s.floor), to, err
}

// A search gathers a stretch of entries at a time, and sifts it backwards.
type search struct {
	walker
	filter     *filter
	hints      [][]byte
	count      int
	floor, end int64

	candidates []candidate
	found      []*Entry
}

type candidate struct {
	index       int64
	pending     bool
	raw, sealed []byte
}

// hints returns texts that every matching entry holds. Looking for them costs
// far less than decoding.
func (f *filter) hints() (hints [][]byte) {
	if f.Verdict != "" {
		hints = append(hints, []byte(`"verdict":"`+f.verdict.String()+`"`))
	}
	for _, want := range []string{f.Agent, f.Session, f.Task, f.Tool, f.Rule} {
		// What needs an escape in JSON has several spellings.
		for plain := range strings.FieldsFuncSeq(want, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r) }) {
			hints = append(hints, []byte(plain))
		}
	}
	return hints
}

func (s *search) hinted(data []byte) bool {
	return !slices.ContainsFunc(s.hints, func(hint []byte) bool { return !bytes.Contains(data, hint) })
}

func (s *search) full() bool { return s.count > 0 && len(s.found) == s.count }

func (s *search) note(c candidate, borrowed bool) {
	if c.index >= s.end || bytes.HasPrefix(c.raw, []byte(`{"kind":"outcome"`)) || !s.hinted(c.raw) {
		return
	}
	if borrowed {
		c.raw, c.sealed = bytes.Clone(c.raw), bytes.Clone(c.sealed)
	}
	s.candidates = append(s.candidates, c)
}

func (s *search) noteBundle(n, size int64) (err error) {
	if s.bundle, err = s.tiles().Read(tiles.At(tiles.Entries, n, size), s.bundle); err != nil || !s.hinted(s.bundle) {
		return err
	}
	for index, rest := n*tiles.Width, s.bundle; len(rest) > 0; index++ {
		c := candidate{index: index}
		c.raw, rest = tiles.Next(rest)
		s.note(c, false)
	}
	return nil
}

func (s *search) sift() error {
	for _, c := range slices.Backward(s.candidates) {
		if s.full() || c.index < s.floor {
			break
		}
		if c.index < s.slotsEnd-tiles.Width {
			s.slotsEnd = 0
		}
		s.index, s.pending, s.sealed = c.index, c.pending, c.sealed
		e, err := s.decode(c.raw)
		if err == nil && s.filter.match(e) {
			e, err = s.complete(e, c.raw, !s.filter.Unmasked)
			s.found = append(s.found, e)
		}
		if err != nil {
			s.found = nil
			return err
		}
	}
	s.candidates = s.candidates[:0]
	return nil
}
