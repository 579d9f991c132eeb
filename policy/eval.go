package policy

import (
	"slices"

	"github.com/stilegate/stilegate/verdict"
)

// Eval judges an action by the rules alone: scope, the catalogue, guards and
// budgets are the gate's to add. It takes no lock, reads no clock and does no
// I/O. It allocates only where a condition needs cel-go's interpreter (see
// [Rule.Fast]), to merge or work out conditions, and to word a new error.
func (p *Policy) Eval(a *verdict.Action) verdict.Decision {
	match, failed, err := p.tree.First(a)
	if d := &p.decisions[1+match]; failed < 0 && (d.Verdict == verdict.Allow || d.Verdict == verdict.Deny) {
		return *d
	}
	return p.finish(a, &p.fallback, match, failed, err)
}

// Recheck is Eval without the default, for a call that conditions have changed.
// If no rule matches or fails, it allows, and names no rule.
func (p *Policy) Recheck(a *verdict.Action) verdict.Decision {
	match, failed, err := p.tree.First(a)
	return p.finish(a, &verdict.Decision{Verdict: verdict.Allow, Policy: p.id}, match, failed, err)
}

// finish makes the decision from the first rule that matched, and the first
// before it that failed.
func (p *Policy) finish(a *verdict.Action, fallback *verdict.Decision, match, failed int, err error) verdict.Decision {
	if whole := p.withTables(a); whole != a {
		a = whole
		match, failed, err = p.tree.First(a)
	}
	d := *fallback
	if match >= 0 {
		d = p.decisions[1+match]
	}
	if failed >= 0 {
		r := p.ranked[failed]
		broken := *r.decision
		if broken.Verdict == verdict.Freeze {
			broken.Verdict, broken.Freezes = verdict.Deny, verdict.PerSession
		}
		if broken.Verdict.Stricter(d.Verdict) {
			d = broken
			d.Reason = r.excuse(err, nil)
		} else if match < 0 && d.Verdict != verdict.Allow {
			d.Reason = r.excuse(err, fallback)
		}
	}
	switch {
	case d.Verdict == verdict.Freeze:
		d.Freezes = p.widestFreeze(a)
	case p.hasConditions && (d.Verdict == verdict.Conditional || d.Verdict == verdict.Escalate):
		return p.withConditions(a, d)
	}
	return d
}

// widestFreeze keeps a rule that freezes the fleet from hiding behind an
// earlier one that freezes a session.
func (p *Policy) widestFreeze(a *verdict.Action) (widest verdict.Extent) {
	p.tree.Each(a, func(i int, err error) bool {
		r := p.ranked[i]
		if err == nil {
			widest = max(widest, r.Freezes)
		}
		return r.Verdict == verdict.Freeze
	})
	return widest
}

// An Explanation is a decision with every rule that had a part in it.
type Explanation struct {
	Decision verdict.Decision `json:"decision"`
	Rules    []Finding        `json:"rules"` // strictest first, then in file order
}

// A Finding is a rule that matched or, if Error is set, whose condition failed.
type Finding struct {
	Rule    string          `json:"rule"`
	Verdict verdict.Verdict `json:"verdict"`
	Line    int             `json:"line"`
	Error   string          `json:"error,omitempty"`
}

// Explain is Eval, with every rule that matched or failed.
func (p *Policy) Explain(a *verdict.Action) Explanation {
	a = p.withTables(a)
	e := Explanation{Decision: p.Eval(a), Rules: []Finding{}}
	p.tree.Each(a, func(i int, err error) bool {
		r := p.ranked[i]
		f := Finding{Rule: r.ID, Verdict: r.Verdict, Line: r.Line}
		if err != nil {
			f.Error = err.Error()
		}
		e.Rules = append(e.Rules, f)
		return true
	})
	return e
}

// Approvers returns who must approve a call, for every escalate rule that
// matches or fails. All of them must be met.
func (p *Policy) Approvers(a *verdict.Action) []Approvers {
	var all []Approvers
	p.tree.Each(p.withTables(a), func(i int, _ error) bool {
		all = join(all, p.ranked[i].Approvers)
		return !p.ranked[i].Verdict.Runs()
	})
	return all
}

// join appends more to list, and copies nothing while list is empty.
func join[T any](list, more []T) []T {
	if len(list) == 0 {
		return slices.Clip(more)
	}
	return append(list, more...)
}
