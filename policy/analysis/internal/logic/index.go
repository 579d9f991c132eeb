package logic

import "slices"

// pins returns texts outside which s cannot be if f is to come out as want. It
// reports false if it cannot show that.
func (f *Formula) pins(s *subject, want bool) (values []any, ok bool) {
	switch {
	case f.op == among:
		return f.values, want && f.subject == s
	case f.op == not:
		return f.kids[0].pins(s, !want)
	case f.op != and && f.op != or, len(f.kids) > manyKids:
		return nil, false
	}
	oneWillDo := (f.op == and) == want
	for _, kid := range f.kids {
		some, ok := kid.pins(s, want)
		if ok == oneWillDo {
			return some, ok
		}
		values = append(values, some...)
	}
	return values, !oneWillDo
}

const manyKids = 16

// An index sorts the parts of a long formula, such as all of a policy's rules,
// by the tools for which they make a difference.
type index struct {
	byTool map[any][]*Formula
	rest   []*Formula
}

// kidsFor returns the parts that make a difference if s is v.
func (f *Formula) kidsFor(s *subject, v any) []*Formula {
	if len(f.kids) <= manyKids || s.name != "tool" {
		return f.kids
	}
	if f.index == nil {
		f.index = &index{byTool: map[any][]*Formula{}}
		for _, kid := range f.kids {
			tools, pinned := kid.pins(s, f.op == or)
			if !pinned {
				f.index.rest = append(f.index.rest, kid)
				continue
			}
			for _, tool := range tools {
				f.index.byTool[tool] = append(f.index.byTool[tool], kid)
			}
		}
	}
	return slices.Concat(f.index.byTool[v], f.index.rest)
}
