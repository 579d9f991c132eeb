package evidence

import "fmt"

// gapTitles name the kinds of gap for people.
var gapTitles = map[string]string{
	"not-obeyed":       "Verdict not obeyed",
	"not-acknowledged": "Not acknowledged",
	"only-observed":    "Only observed",
	"failing-test":     "Failing test",
	"no-rule":          "Hazard without a rule",
	"no-test":          "Rule without a test",
	"no-hazards":       "No hazards",
	"not-in-force":     "Never in force",
	"not-approved":     "Version not approved",
}

// Title names the gap's kind for people.
func (g Gap) Title() string { return gapTitles[g.Kind] }

func (b *builder) gap(kind, subject, format string, args ...any) {
	b.Gaps = append(b.Gaps, Gap{kind, subject, fmt.Sprintf(format, args...)})
}

func (b *builder) findGaps() {
	b.Gaps = []Gap{}
	b.gapsInEnforcement()
	b.gapsInPolicy()
	if b.versions[b.Policy.Hash].Decisions == 0 {
		b.gap("not-in-force", short(b.Policy.Hash), "No call in the period was decided under this text of the policy.")
	}
	for _, v := range b.Versions {
		if !v.approved() && (v.Decisions > 0 || v.Policy.Hash == b.Policy.Hash) {
			b.gap("not-approved", short(v.Policy.Hash), "The log holds no signed promotion of this version, which decided %s.", plural(v.Decisions, "call"))
		}
	}
}

func (b *builder) gapsInEnforcement() {
	for _, e := range b.Obedience.Enforcers {
		if e.Disobeyed > 0 {
			b.gap("not-obeyed", e.Name, "It reported that it did not honour %d of its %s.", e.Disobeyed, plural(e.Bound, "decision"))
		}
	}
	for _, e := range b.Obedience.Enforcers {
		if e.Overdue > 0 {
			b.gap("not-acknowledged", e.Name, "It reported late, or not at all, on %d of its %s.", e.Overdue, plural(e.Bound, "decision"))
		}
	}
	for _, r := range b.Rules {
		if r.Observed > 0 {
			b.gap("only-observed", r.ID, "Its verdict was logged and not enforced for %s.", plural(r.Observed, "call"))
		}
	}
}

func (b *builder) gapsInPolicy() {
	for _, t := range b.Tests {
		if t.Got != t.Want {
			b.gap("failing-test", fmt.Sprint("line ", t.Line), "It wants %s and gets %s.", t.Want, t.Got)
		}
	}
	for _, h := range b.Hazards {
		if len(h.Rules) == 0 {
			b.gap("no-rule", h.Name, "No rule names this hazard. %s", h.Text)
		}
	}
	for _, r := range b.Rules {
		if r.Written != nil && len(r.Tests) == 0 {
			b.gap("no-test", r.ID, "No passing test gets its verdict from this rule.")
		}
	}
	if len(b.Hazards) == 0 {
		b.gap("no-hazards", b.Policy.Name, "The policy lists no hazards, so nothing shows what its rules are for.")
	}
}

func short(hash string) string { return hash[:min(len(hash), 12)] }

func plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}
