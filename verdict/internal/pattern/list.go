package pattern

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxLength is the most bytes that a pattern may have.
const MaxLength = 4096

// A Pattern is one parsed alternative of a list's entry.
type Pattern[P any] interface {
	fmt.Stringer
	// parse reads an entry into its alternatives. It ignores its receiver.
	parse(text string) ([]P, error)
	// key is the text under which the pattern is indexed, if it has one.
	// Patterns with different keys match nothing in common.
	key() (string, bool)
	// stem is a fixed start of all that it matches. It begins the stem of each
	// pattern that it covers, and of two that overlap one's begins the other's.
	stem() string
	bare() bool
	covers(P) bool
	meet(P) []P
}

// A List is a compiled list of patterns. The zero value matches nothing.
type List[P Pattern[P]] struct {
	entries []entry[P]
	keyed   map[string][]P
	wild    []P
	stems   *trie // if it is long
}

type entry[P any] struct {
	text string
	alts []P
}

// Compile parses a list. If an entry is bad, it returns its index and why.
func Compile[P Pattern[P]](texts []string) (l List[P], bad int, err error) {
	l.entries = make([]entry[P], 0, len(texts))
	for i, text := range texts {
		alts, err := parse[P](text)
		if err != nil {
			return List[P]{}, i, err
		}
		l.add(entry[P]{text, alts})
	}
	return l, 0, nil
}

func parse[P Pattern[P]](text string) ([]P, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return nil, errors.New("it is empty")
	case len(text) > MaxLength:
		return nil, fmt.Errorf("it is longer than %d bytes", MaxLength)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return nil, errors.New("it has a control character or is not UTF-8")
	}
	var p P
	return p.parse(text)
}

func (l *List[P]) add(e entry[P]) {
	l.entries = append(l.entries, e)
	for i, p := range e.alts {
		key, ok := p.key()
		if ok && l.keyed == nil {
			l.keyed = make(map[string][]P, cap(l.entries))
		}
		switch same := l.keyed[key]; {
		case !ok:
			l.wild = append(l.wild, p)
		case same == nil:
			l.keyed[key] = e.alts[i : i+1 : i+1]
		default:
			l.keyed[key] = append(same, p)
		}
	}
	if len(l.entries) <= maxUnindexed {
		return
	}
	from := len(l.entries) - 1
	if l.stems == nil {
		l.stems, from = new(trie), 0
	}
	for i := from; i < len(l.entries); i++ {
		for _, p := range l.entries[i].alts {
			l.stems.add(p.stem(), i)
		}
	}
}

// addNew adds an entry unless the list already matches all that it does.
func (l *List[P]) addNew(e entry[P]) {
	if !l.coversAll(e.alts) {
		l.add(e)
	}
}

func (l *List[P]) covers(p P) bool {
	wider := func(q P) bool { return q.covers(p) }
	if l.stems != nil {
		return l.stems.anyAbove(p.stem(), func(i int) bool { return slices.ContainsFunc(l.entries[i].alts, wider) })
	}
	key, ok := p.key()
	return ok && slices.ContainsFunc(l.keyed[key], wider) || slices.ContainsFunc(l.wild, wider)
}

func (l *List[P]) coversAll(alts []P) bool {
	return !slices.ContainsFunc(alts, func(p P) bool { return !l.covers(p) })
}

// candidates yields the patterns that may match something with this key.
func (l *List[P]) candidates(key string) iter.Seq[*P] {
	return func(yield func(*P) bool) {
		for _, patterns := range [...][]P{l.keyed[key], l.wild} {
			for i := range patterns {
				if !yield(&patterns[i]) {
					return
				}
			}
		}
	}
}

// Texts returns the list's entries as they are written.
func (l *List[P]) Texts() (texts []string) {
	for _, e := range l.entries {
		texts = append(texts, e.text)
	}
	return texts
}

// Spelled returns each alternative of each entry in its canonical spelling.
func (l *List[P]) Spelled() (texts []string) {
	for _, e := range l.entries {
		for _, p := range e.alts {
			texts = append(texts, p.String())
		}
	}
	return texts
}

// Beyond returns the entries that cannot be shown to lie within the outer lists.
func (l *List[P]) Beyond(outer ...*List[P]) (texts []string) {
	outside := func(p P) bool { return !slices.ContainsFunc(outer, func(o *List[P]) bool { return o.covers(p) }) }
	for _, e := range l.entries {
		if slices.ContainsFunc(e.alts, outside) {
			texts = append(texts, e.text)
		}
	}
	return texts
}

// Bare returns an entry that is nothing but wildcards, or "".
func (l *List[P]) Bare() string {
	for _, e := range l.entries {
		if slices.ContainsFunc(e.alts, P.bare) {
			return e.text
		}
	}
	return ""
}

// Join returns a list that matches what any of them does.
func (l *List[P]) Join(others ...*List[P]) (either List[P]) {
	for _, list := range append([]*List[P]{l}, others...) {
		for _, e := range list.entries {
			either.addNew(e)
		}
	}
	return either
}
