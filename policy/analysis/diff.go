package analysis

import (
	"cmp"
	"slices"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/analysis/internal/logic"
	"github.com/stilegate/stilegate/verdict"
)

// A Diff is what changes in effect from one policy to another.
type Diff struct {
	Old verdict.PolicyID `json:"old"`
	New verdict.PolicyID `json:"new"`
	// Widens is set if any change widens, or may.
	Widens  bool     `json:"widens"`
	Changes []Change `json:"changes"` // those that widen first
}

// A Change is one difference. Its texts quote the policies: escape them for
// wherever they are shown.
type Change struct {
	Effect  Effect `json:"effect"`
	Part    string `json:"part"`           // the policy's key, such as "rules"
	Name    string `json:"name,omitempty"` // of the role, rule, tool, label, budget or person
	Detail  string `json:"detail"`
	Example string `json:"example,omitempty"` // of a call that it concerns
}

// An Effect says which way a change goes.
type Effect string

// The effects.
const (
	Widens   Effect = "widens"
	MayWiden Effect = "may widen" // a widening cannot be ruled out
	Narrows  Effect = "narrows"
	Note     Effect = "note" // neither, but worth a look
)

var effects = []Effect{Widens, MayWiden, Narrows, Note}

// Compare returns what changes from one policy to the next. Layout, order,
// rule ids, reasons, severities, hazards and tests make no difference.
func Compare(before, after *policy.Policy, root string) (*Diff, error) {
	d := &Diff{Old: before.ID(), New: after.ID(), Changes: []Change{}}
	u := logic.New()
	a, err := newModel(before, root, u)
	if err != nil {
		return nil, err
	}
	b, err := newModel(after, root, u)
	if err != nil {
		return nil, err
	}
	d.Changes = append(d.Changes, compare(a, b, false)...)
	reported := map[Change]bool{}
	for _, c := range d.Changes {
		d.Widens = d.Widens || c.Effect == Widens || c.Effect == MayWiden
		reported[Change{Part: c.Part, Name: c.Name}] = c.Effect == MayWiden
	}
	// What going back would widen is what the change narrows.
	for _, c := range compare(b, a, true) {
		if !reported[Change{Part: c.Part, Name: c.Name}] {
			d.Changes = append(d.Changes, c)
		}
	}
	slices.SortStableFunc(d.Changes, func(x, y Change) int {
		return cmp.Compare(slices.Index(effects, x.Effect), slices.Index(effects, y.Effect))
	})
	return d, nil
}

// A comparison looks for what b lets happen and a does not.
type comparison struct {
	a, b    *model
	back    bool // a is the new policy
	cause   string
	changes []Change

	admitted *logic.Formula // by b's scopes and catalogue
	exemptA  *logic.Formula // from a's default
	exemptB  *logic.Formula
	familiar logic.Subjects   // those of a's rules
	trusted  *verdict.Matcher // the hosts that a lists, exactly, as inside
	sparing  memo[duty, *logic.Formula]
}

func compare(a, b *model, back bool) []Change {
	c := &comparison{a: a, b: b, back: back, admitted: b.admitted(), exemptA: a.exempt(), exemptB: b.exempt()}
	c.trusted = matcher(Hosts.with(exactHosts(matcher(a.policy.Inside()))...))
	c.roles()
	c.markState()
	c.conditions()
	c.catalogue()
	c.inside()
	c.caps()
	c.prices()
	c.people()
	c.levels()
	return c.changes
}

// conditions compares all that the policies say with conditions.
func (c *comparison) conditions() {
	c.verdicts()
	c.defaults()
	c.duties()
	c.newSets()
	c.effects()
	c.sources()
	c.exceptions()
	c.charges()
}

// A wording is a change in words, as it is if a is the old policy, and as it is
// if a is the new one. An empty one is not reported.
type wording struct{ wider, narrower string }

// fromTo words a change of a value, which reads the same both ways.
func fromTo(what, inA, inB string) wording {
	return wording{what + " goes from " + inA + " to " + inB, what + " goes from " + inB + " to " + inA}
}

func (c *comparison) report(effect Effect, part, name string, w wording, example string) {
	detail := w.wider
	if c.back {
		effect, detail = Narrows, w.narrower
	}
	if detail != "" {
		c.changes = append(c.changes, Change{effect, part, name, detail + c.cause, example})
	}
}

func (c *comparison) widens(part, name string, w wording) { c.report(Widens, part, name, w, "") }

// check reports a change if some act can meet all the formulas, and says
// whether it did. The first is what the change is about.
func (c *comparison) check(part, name string, w wording, formulas ...*logic.Formula) bool {
	found := c.b.Find(formulas...)
	if found == nil {
		return false
	}
	if c.familiar == nil {
		c.familiar = c.a.unmatched().Subjects()
	}
	effect := MayWiden
	example, sure := found.Explain(formulas[0], c.familiar)
	if sure {
		effect = Widens
	}
	c.report(effect, part, name, w, example)
	return true
}

// letThrough holds where b's rules do not refuse.
func (c *comparison) letThrough() *logic.Formula {
	return logic.Not(c.b.atLeast(verdict.Deny, c.exemptB))
}
