package pattern

import (
	"slices"
	"strings"
)

// maxUnindexed is how many entries are quicker to try than to index.
const maxUnindexed = 16

// A trie holds the entries of a long list, by number, under their patterns' stems.
type trie struct {
	edge    string // that leads here
	entries []int
	kids    []*trie // whose edges start with different bytes
}

func (t *trie) add(stem string, entry int) {
	for stem != "" {
		kid := t.toward(stem)
		if kid == nil {
			kid = &trie{edge: stem}
			t.kids = append(t.kids, kid)
		}
		n := 1
		for n < min(len(stem), len(kid.edge)) && stem[n] == kid.edge[n] {
			n++
		}
		if n < len(kid.edge) {
			*kid = trie{edge: kid.edge[:n], kids: []*trie{{kid.edge[n:], kid.entries, kid.kids}}}
		}
		t, stem = kid, stem[n:]
	}
	if len(t.entries) == 0 || t.entries[len(t.entries)-1] != entry {
		t.entries = append(t.entries, entry)
	}
}

// toward returns the kid whose edge starts as stem does, or nil.
func (t *trie) toward(stem string) *trie {
	for _, kid := range t.kids {
		if stem != "" && kid.edge[0] == stem[0] {
			return kid
		}
	}
	return nil
}

// anyAbove reports whether an entry fits whose stem begins this one.
func (t *trie) anyAbove(stem string, fits func(entry int) bool) bool {
	for ; t != nil && strings.HasPrefix(stem, t.edge); t = t.toward(stem) {
		if stem = stem[len(t.edge):]; slices.ContainsFunc(t.entries, fits) {
			return true
		}
	}
	return false
}

// related appends the entries whose stem begins this one, or begins with it.
func (t *trie) related(stem string, entries []int) []int {
	switch {
	case t == nil:
	case strings.HasPrefix(t.edge, stem):
		entries = append(entries, t.entries...)
		for _, kid := range t.kids {
			entries = kid.related("", entries)
		}
	case strings.HasPrefix(stem, t.edge):
		stem = stem[len(t.edge):]
		entries = t.toward(stem).related(stem, append(entries, t.entries...))
	}
	return entries
}
