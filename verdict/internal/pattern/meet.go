package pattern

import "slices"

// Meet returns a list that matches what both do. Entries that lie within the
// other list keep their spelling.
func (l *List[P]) Meet(other *List[P]) (both List[P]) {
	l, other = l.near(other), other.near(l)
	mine, theirs := both.addWithin(l, other), both.addWithin(other, l)
	for _, e := range mine.entries {
		for _, f := range theirs.related(e) {
			for _, p := range e.alts {
				both.addMeets(p, f.alts)
			}
		}
	}
	return both
}

// near leaves out of the longer list what cannot overlap the shorter one.
func (l *List[P]) near(other *List[P]) *List[P] {
	if l.stems == nil || len(l.entries) <= len(other.entries) {
		return l
	}
	near := new(List[P])
	for _, e := range l.related(other.entries...) {
		near.add(e)
	}
	return near
}

// related returns, in order, at least the entries that overlap one of the others.
func (l *List[P]) related(others ...entry[P]) (entries []entry[P]) {
	if l.stems == nil {
		return l.entries
	}
	var found []int
	for _, e := range others {
		for _, p := range e.alts {
			found = l.stems.related(p.stem(), found)
		}
		if len(found) > len(l.entries) {
			return l.entries
		}
	}
	slices.Sort(found)
	for _, i := range slices.Compact(found) {
		entries = append(entries, l.entries[i])
	}
	return entries
}

// addWithin adds the entries of from that lie within outer, and returns the rest.
func (l *List[P]) addWithin(from, outer *List[P]) (rest List[P]) {
	for _, e := range from.entries {
		if outer.coversAll(e.alts) {
			l.addNew(e)
		} else {
			rest.add(e)
		}
	}
	return rest
}

func (l *List[P]) addMeets(p P, others []P) {
	key, keyed := p.key()
	for _, q := range others {
		if other, ok := q.key(); keyed && ok && other != key {
			continue
		}
		for _, both := range p.meet(q) {
			// What counts is how the text reads when it is parsed again.
			text := both.String()
			if alts, err := parse[P](text); err == nil && len(alts) == 1 && both.covers(alts[0]) {
				l.addNew(entry[P]{text, alts})
			}
		}
	}
}
