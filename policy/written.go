package policy

import (
	"strings"

	"github.com/stilegate/stilegate/policy/internal/written"
)

// Written returns the source of what the policy otherwise has only compiled.
// It is for this module's analysis and reports, and its type may change.
func (p *Policy) Written() written.Parts {
	w := written.Parts{Default: p.fallback.Verdict, Tools: map[string]written.Tool{}, Excepts: map[string]string{}, Repeats: p.repeats}
	for name, e := range p.catalogue {
		w.Tools[name] = e.written()
	}
	for _, m := range p.memos {
		w.Remember = append(w.Remember, written.Memo{Name: m.name, When: m.when.written(), Key: m.key.written(), Value: m.value.written()})
	}
	for _, s := range p.sources {
		w.Sources = append(w.Sources, written.Source{Label: s.label[0], When: s.when.written()})
	}
	for guard, except := range p.excepts {
		if except != nil {
			w.Excepts[guard] = except.written()
		}
	}
	for _, b := range p.budgets {
		w.Budgets = append(w.Budgets, written.Budget{Budget: b.Budget, When: b.when.written(), Key: b.key.written(), Amount: b.amount.written()})
	}
	for _, price := range p.prices {
		w.Models = append(w.Models, price.models.Scope().Tools...)
	}
	return w
}

func (e *entry) written() written.Tool {
	t := written.Tool{
		Irreversible: e.irreversible.written(), Failed: e.failed.written(),
		Reads: e.reads.written(), Writes: e.writes.written(), As: e.as, From: e.from,
	}
	if e.always {
		t.Irreversible = "true"
	}
	if e.listed {
		t.Args = make(map[string]written.Arg, len(e.params))
		for _, p := range e.params {
			t.Args[p.name] = written.Arg{Kind: p.kind, Optional: p.optional}
		}
	}
	return t
}

func (u *use) written() string {
	if u == nil {
		return ""
	}
	return strings.TrimSpace(u.text)
}
