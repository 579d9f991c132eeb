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
	maxSieved  = 8 // terms of one rule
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
	s.rules = make([]rule, len(drafts))
	for i, d := range drafts {
		r, bit, sieved := rule{index: d.index, whole: d.root}, uint64(1)<<i, 0
		for _, t := range d.open {
			if p := probeOf(t.node); p.fitsColumn() && sieved < maxSieved {
				s.column(heading{p.place, p.how}, bit).add(p, bit)
				sieved++
			} else {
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

// column returns one that has no term of this rule yet.
func (s *sieve) column(h heading, rule uint64) *column {
	i := slices.IndexFunc(s.columns, func(c column) bool { return c.heading == h && c.asking&rule == 0 })
	if i < 0 {
		i, s.columns = len(s.columns), append(s.columns, column{heading: h})
	}
	return &s.columns[i]
}
