package expr

import (
	"math/bits"
	"slices"

	"github.com/stilegate/stilegate/verdict"
)

// A sieve judges up to 64 rules at once, with a bit for each. It reads a place
// once for all of them, and works out which pass by arithmetic: a jump that turns
// on a call's values is mostly mispredicted, and costs as much as ten tests.
type sieve struct {
	columns []column
	rules   []rule
	all     uint64
	first   int    // the lowest index
	plain   uint64 // the rules that have no rest
	more    *sieve
}

const (
	sieveRules = 64
	maxColumns = 8 // all are read even if the first rule matches
	maxKeys    = 8 // of one term; a column would hold a second copy of a longer list
)

func (s *search) sift(a *verdict.Action, v *sieve) {
	for ; v != nil && v.first < s.match; v = v.more {
		left, doubtful, columns := v.all, uint64(0), v.columns
		for i := range columns {
			c := &columns[i]
			if left&c.asking == 0 {
				continue
			}
			if hits, known := c.on(a); known {
				left &^= hits ^ c.wanted
			} else {
				doubtful |= c.asking
			}
		}
		for ; left != 0; left &= left - 1 {
			switch r, bit := &v.rules[bits.TrailingZeros64(left)], left&-left; {
			case r.index >= s.match:
				return
			case doubtful&bit != 0:
				s.run(a, r.index, probe{check: truth, node: r.whole})
			case v.plain&bit != 0 && !s.every:
				s.match = r.index
				return
			default:
				s.run(a, r.index, r.rest...)
			}
		}
	}
}

func sieveOf(drafts []draft) (s sieve) {
	if len(drafts) > sieveRules {
		drafts, s.more = drafts[:sieveRules], new(sieveOf(drafts[sieveRules:]))
	}
	if len(drafts) > 0 {
		s.first = drafts[0].index
	}
	asking := map[heading]uint64{}
	for i, d := range drafts {
		for _, t := range d.open {
			if t.probe.fitsColumn() {
				asking[t.probe.heading()] |= 1 << i
			}
		}
	}
	s.rules = make([]rule, len(drafts))
	for i, d := range drafts {
		r, bit := rule{index: d.index, whole: d.root}, uint64(1)<<i
		for _, t := range d.open {
			// What one rule alone asks is best left until that rule's turn.
			if p := t.probe; !p.fitsColumn() || asking[p.heading()] == bit || !s.add(p, bit) {
				r.rest = append(r.rest, p)
			}
		}
		if s.rules[i], s.all = r, s.all|bit; r.rest == nil {
			s.plain |= bit
		}
	}
	// Tool and role are the cheapest to read, and may spare the rest.
	slices.SortStableFunc(s.columns, func(a, b column) int { return int(min(a.in, inArgs)) - int(min(b.in, inArgs)) })
	s.columns = slices.Clone(s.columns)
	return s
}

func (p *probe) fitsColumn() bool {
	return p.in != nowhere && p.how != fitsPattern && len(p.keys) <= maxKeys
}

func (p *probe) heading() heading { return heading{p.place, p.how} }

// add puts a term in a column that has none of its rule yet, if there is room.
func (s *sieve) add(p probe, rule uint64) bool {
	i := slices.IndexFunc(s.columns, func(c column) bool { return c.heading == p.heading() && c.asking&rule == 0 })
	if i < 0 && len(s.columns) == maxColumns {
		return false
	} else if i < 0 {
		i, s.columns = len(s.columns), append(s.columns, column{heading: p.heading()})
	}
	s.columns[i].add(p, rule)
	return true
}
