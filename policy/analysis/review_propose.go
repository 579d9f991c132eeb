package analysis

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/verdict"
)

func (r *reviewer) reviews() map[string]*Review {
	all := map[string]*Review{}
	for name, rec := range r.records {
		h := r.roles[name]
		if h == nil && rec.calls == 0 {
			continue
		} else if h == nil {
			h = &holder{scope: new(verdict.Matcher)}
		}
		for key, c := range r.orphans { // any role that could have sent it may have
			if c.in(h.scope) && rec.needs[key] == nil {
				rec.needs[key] = c
			}
		}
		all[name] = r.review(rec, h.scope)
		all[name].Unknown = r.roles[name] == nil
	}
	for _, name := range r.names {
		handed := new(verdict.Matcher)
		for _, role := range below(name, func(role string) []string { return r.record(role).needs.receivers() }) {
			if all[role] != nil {
				handed = handed.Join(matcher(all[role].Proposed))
			}
		}
		passes, _ := handed.Meet(r.roles[name].offer()).Within(matcher(all[name].Proposed))
		passes.Delegates = nil // each role has its own
		all[name].PassesOn = r.root.relative(passes)
	}
	for _, review := range all {
		review.Proposed = r.root.relative(review.Proposed)
	}
	return all
}

func (r *reviewer) review(rec *record, scope *verdict.Matcher) *Review {
	review := &Review{Calls: rec.calls, Unread: rec.unread, Used: []Count{}, Outside: []Count{}}
	spell := func(l List, pattern string) string { return (*l.of(new(r.root.relative(l.with(pattern)))))[0] }
	used, outside := map[List][]*counted{}, map[Count]int64{}
	for _, c := range rec.needs {
		switch {
		case c.Name == "":
			outside[Count{List: c.List, Name: "(not known before it runs)"}] += c.calls
		case !c.in(scope):
			outside[Count{List: c.List, Name: spell(c.List, c.pattern())}] += c.calls
		case c.passed > 0:
			used[c.List] = append(used[c.List], c)
		}
	}
	for attempt, calls := range outside {
		review.Outside = append(review.Outside, Count{attempt.List, attempt.Name, calls})
	}
	slices.SortFunc(review.Outside, func(a, b Count) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.List, b.List), cmp.Compare(a.Name, b.Name))
	})
	granted := scope.Scope()
	for _, l := range lists {
		for _, grant := range sorted(*l.of(&granted)) {
			needs, calls := matching(used[l], l.with(grant))
			if l == Write { // what is only read need not stay writable
				reads, n := matching(used[Read], Read.with(grant))
				if calls += n; n > 0 && !rec.unseen[Write] {
					review.Proposed.Read = append(review.Proposed.Read, narrowed(Read, grant, reads)...)
				}
			}
			if calls > 0 {
				review.Used = append(review.Used, Count{l, spell(l, grant), calls})
			}
			kept := narrowed(l, grant, needs)
			if rec.unseen[l] {
				kept = []string{grant}
			}
			*l.of(&review.Proposed) = append(*l.of(&review.Proposed), kept...)
			if idle := &review.Unused; calls == 0 {
				if rec.unseen[l] {
					idle = &review.Unseen
				}
				*l.of(idle) = append(*l.of(idle), grant)
			}
		}
	}
	writable := matcher(Write.with(review.Proposed.Write...))
	review.Proposed.Read = slices.DeleteFunc(review.Proposed.Read, func(p string) bool { return within(matcher(Read.with(p)), writable) })
	review.Unused, review.Unseen = r.root.relative(review.Unused), r.root.relative(review.Unseen)
	return review
}

func matching(needs []*counted, grant verdict.Scope) (some []*counted, calls int64) {
	m := matcher(grant)
	for _, c := range needs {
		if c.in(m) {
			some, calls = append(some, c), calls+c.passed
		}
	}
	return some, calls
}

// mostNames is the longest list of names that is proposed in place of a wildcard.
const mostNames = 100

// narrowed returns what to list in place of a grant, for the needs that it met.
func narrowed(l List, grant string, needs []*counted) []string {
	if len(needs) == 0 {
		return nil
	}
	var patterns []string
	for _, c := range needs {
		n := c.Need
		if l == Commands {
			n.Words = n.Words[:min(len(n.Words), strings.Count(grant, " "))]
		}
		patterns = append(patterns, n.pattern())
	}
	if patterns = sorted(patterns); l == Read || l == Write { // tomorrow's files have other names
		shared := path.Dir(patterns[0])
		for shared != path.Dir(shared) && !strings.HasPrefix(patterns[len(patterns)-1], shared+"/") {
			shared = path.Dir(shared)
		}
		patterns = []string{strings.TrimSuffix(shared, "/") + "/**"}
	}
	m, err := l.with(patterns...).Compile()
	if err != nil || len(patterns) > mostNames || !within(m, matcher(l.with(grant))) ||
		slices.ContainsFunc(needs, func(c *counted) bool { return !c.in(m) }) {
		return []string{grant}
	}
	return patterns
}
