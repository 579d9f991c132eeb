package logic

import "slices"

// A loop is an all or exists macro.
type loop struct {
	over string // which of the two, and its list
	body *Cond
}

const maxLoops = 24

// lemmas relates the loops in f: over one list, a body that holds for more
// items makes its loop hold for more calls.
func (u *Universe) lemmas(f *Formula, steps int) *Formula {
	if !u.hasLoops {
		return True
	}
	if tools, confined := u.tools(f); confined { // the loops of other tools make no difference
		parts := make([]*Formula, len(tools))
		for i, tool := range tools {
			parts[i] = f.given(u.subject("tool"), tool, &steps)
		}
		f = Or(parts...)
	}
	loops := f.loopsIn(&steps, nil)
	var lemmas []*Formula
	for _, a := range loops {
		for _, b := range loops {
			if a == b || a.loop.over != b.loop.over {
				continue
			}
			if !u.Possible(a.loop.body.True, Not(b.loop.body.True)) {
				lemmas = append(lemmas, Or(Not(a.test(among, true)), b.test(among, true)))
			}
			if !u.Possible(a.loop.body.False, Not(b.loop.body.False)) {
				lemmas = append(lemmas, Or(Not(a.test(among, false)), b.test(among, false)))
			}
		}
	}
	return And(lemmas...)
}

// loopsIn appends the loops that f tests, up to maxLoops in all.
func (f *Formula) loopsIn(steps *int, loops []*subject) []*subject {
	add := func(more ...*subject) []*subject {
		for _, s := range more {
			if s != nil && s.loop != nil && len(loops) < maxLoops && !slices.Contains(loops, s) {
				loops = append(loops, s)
			}
		}
		return loops
	}
	if *steps--; f.loops != nil {
		return add(*f.loops...)
	}
	var own []*subject
	for _, kid := range f.kids {
		if *steps > 0 {
			own = kid.loopsIn(steps, own)
		}
	}
	if len(f.kids) > manyKids && *steps > 0 {
		f.loops = &own
	}
	return add(append(own, f.subject)...)
}
