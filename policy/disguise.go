package policy

import (
	"slices"

	"github.com/stilegate/stilegate/policy/internal/outline"
	"github.com/stilegate/stilegate/verdict"
)

// disguises finds spellings that cel-go takes for one value, and a tool may take
// for another. One is refused only where the policy would be stricter with that
// other, so all other calls keep the verdict and the rule that cel-go gives them.
type disguises struct {
	lookalikes *lookalikes
	comparing  []*use // the conditions that have such a constant, rules aside
	mayMeetNaN bool   // a rule may
}

// noteDisguises notes what could get past an expression in calls of this tool.
func (t *Tool) noteDisguises(u *use, name string) {
	t.mayMeetNaN = t.mayMeetNaN || u.mayMeetNaN
	if len(u.equalities) == 0 {
		return
	}
	params, _ := t.policy.paramsOf(name)
	for _, e := range u.equalities {
		// The catalogue leaves no doubt of the type that it gives.
		p, _ := find(params, e.Path[1])
		if e.Guard.Admits("tool", name) && !slices.Contains([]string{"string", "number", "integer", "boolean"}, p.kind) {
			for _, v := range e.Values {
				t.lookalikes = t.lookalikes.add(e.Path[1:], v)
			}
		}
	}
	if !u.rule {
		t.comparing = append(t.comparing, u)
	}
}

func (t *Tool) checkDisguise(a *verdict.Action) error {
	var err error
	if t.mayMeetNaN {
		err = t.policy.passesByNaN(a)
	}
	if t.lookalikes != nil && err == nil {
		err = t.passesByType(a)
	}
	if err != nil && t.loosest(a).Stricter(verdict.Escalate) {
		return nil // it gets past nothing, and what stops it is named
	}
	return err
}

// loosest returns the loosest verdict that the rules may give. The default does not
// apply to a tool that is judged as another, or once conditions change a call.
func (t *Tool) loosest(a *verdict.Action) verdict.Verdict {
	if t.as != "" || t.policy.hasConditions {
		return t.policy.Recheck(a).Verdict
	}
	return t.policy.Eval(a).Verdict
}

func (t *Tool) passesByType(a *verdict.Action) error {
	args, advice := t.lookalikes.convert("an argument", a.Args)
	if advice == nil {
		return nil
	}
	a = t.policy.withTables(a)
	twin := *a
	twin.Args, _ = args.(map[string]any)
	given := t.policy.met(a)
	for r := range t.policy.met(&twin) {
		if adds(r, given) && len(r.when.equalities) > 0 {
			return advice
		}
	}
	for _, u := range t.comparing {
		if u.truth(&twin) > u.truth(a) {
			return advice
		}
	}
	return nil
}

// truth is Maybe for a condition that fails, as one that needs the result does.
func (u *use) truth(a *verdict.Action) outline.Truth {
	holds, err := u.holds(a, nil)
	if err != nil {
		return outline.Maybe
	}
	return outline.Is(holds)
}

// passesByNaN returns an error if, were it an error to compare NaN, another rule
// would tighten, or the call would fall to a stricter default.
func (p *Policy) passesByNaN(a *verdict.Action) error {
	a = p.withTables(a)
	failures := p.tree.Unordered(a)
	if len(failures) == 0 {
		return nil
	}
	given := p.met(a)
	var lost error
	for _, f := range failures {
		r := p.ranked[f.Index]
		if adds(r, given) {
			return f.Err
		} else if given[r] && p.fallback.Verdict.Stricter(r.Verdict) {
			lost, given[r] = f.Err, false
		}
	}
	for _, holds := range given {
		if holds {
			return nil
		}
	}
	return lost
}

// adds reports whether r asks for more than the rules that were met.
func adds(r *rule, met map[*rule]bool) bool {
	if _, found := met[r]; found || r.Verdict == verdict.Allow {
		return false
	}
	same := func(a, b Approvers) bool { a.Rule = b.Rule; return a == b }
	for other := range met {
		if r.Verdict == verdict.Escalate && r.terms == nil && slices.EqualFunc(r.Approvers, other.Approvers, same) {
			return false
		}
	}
	return true
}

// met returns the rules that match, as true, and those that fail, as false.
func (p *Policy) met(a *verdict.Action) map[*rule]bool {
	met := map[*rule]bool{}
	p.tree.Each(a, func(i int, err error) bool {
		met[p.ranked[i]] = err == nil
		return true
	})
	return met
}
