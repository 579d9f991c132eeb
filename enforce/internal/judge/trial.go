// Package judge gives one call the verdict of scope, rules and guards. It
// stores, logs and spends nothing, so the gate, a shadow policy and a replay all
// judge with it, and differ only in their [Witness].
package judge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/facts"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/taint"
	"github.com/stilegate/stilegate/verdict"
)

// A Witness tells what the call alone does not: from a session's memory, or
// from what was noted when the call was made.
type Witness interface {
	// Examine sees t.Action.Args before they are judged: as they were given, and
	// again if conditions change them. It returns the labelled content in them.
	Examine(t *Trial) ([]taint.Hit, error)
	// Looping reports whether the call has been made too often for the policy.
	Looping(t *Trial) bool
}

// A Trial is one call under judgment. Its decision starts as allow, and is tightened.
type Trial struct {
	// The caller sets these before Judge.
	Edition *edition.Edition
	Reach   *edition.Reach
	Witness Witness
	Action  verdict.Action // with its tool, agent, time and session
	Given   json.RawMessage
	Facts   facts.Set // Judge adds the live ones that it reads
	Live    []*facts.Live

	// These are set only for a command that the gate runs itself: see [Trial.Confine].
	Isolation string
	Resolver  *canon.Resolver

	Decision verdict.Decision
	Fault    error           // what kept the gate from doing its part
	Judged   json.RawMessage // the arguments after conditions
	Changed  bool
	First    *FirstPass // set once conditions have changed the call
	SetAt    time.Time  // see [Trial.Backdate]
	Acts     []Act      // a built-in tool's steps, then the call under its own name if that differs
	Hits     []taint.Hit
	Charges  []verdict.Charge

	expanded *expansion
	needs    []policy.Approvers

	oneAct     [1]Act
	fewCharges [4]verdict.Charge
}

// Judge decides on args, which are Given as parsed, and applies the conditions
// of the rules that match. It reports whether the arguments could be read.
func (t *Trial) Judge(ctx context.Context, args map[string]any) bool {
	if !t.Read(ctx, args) {
		return false
	}
	t.weigh()
	t.applyConditions(ctx)
	return true
}

// weigh asks of each act whether the session can do it, whether the rules say
// that it should, and whether a guard objects.
func (t *Trial) weigh() {
	if t.expanded != nil {
		t.checkVariables()
	}
	for i := range t.Acts {
		a := &t.Acts[i]
		t.checkScope(a)
		if err := a.Plan.Check(a.Action); err != nil {
			t.Tighten(guard.BadArgs(err))
		}
		t.checkResources(a, true)
		t.askRules(a)
	}
	// Guards come after all rules, so that among equals a rule is named.
	for i := range t.Acts {
		a := &t.Acts[i]
		if a.Step != nil {
			t.guardStep(a.Step)
		}
		if len(a.Session.Labels) > 0 && !a.aside {
			t.guardLabels(a)
		}
		if a.Plan.Irreversible(a.Action) {
			t.Tighten(guard.Irreversible.Because("This cannot be undone, so a person must approve it."))
		}
	}
	t.guardOperands()
	if t.Witness.Looping(t) {
		t.object(&t.Acts[0], guard.Loop, fmt.Sprintf(
			"This call has given the same result %d times, with nothing new between. Try something else.", t.Edition.Policy.LoopRepeats()))
	}
}

// askRules leaves out the policy's default for a call that conditions have changed.
func (t *Trial) askRules(a *Act) {
	var d verdict.Decision
	if t.Changed || a.aside {
		d = t.Edition.Policy.Recheck(a.Action)
	} else {
		d = t.Edition.Policy.Eval(a.Action)
	}
	if a.Step == nil || d.Conditions == nil || len(d.Conditions.Set) == 0 {
		t.takeRuling(&d)
		return
	}
	// The rule speaks of the built-in tool's arguments, and the call has its own.
	terms := *d.Conditions
	terms.Set = make(map[string]any, len(terms.Set))
	for name, value := range d.Conditions.Set {
		terms.Set[cmp.Or(t.expanded.from[name], name)] = value
	}
	d.Conditions = &terms
	if t.takeRuling(&d); a.Tool != t.expanded.tool {
		t.Tighten(guard.BadArgs(errors.New("a rule would change a redirection, which cannot be done inside a command")))
	}
}

func (t *Trial) takeRuling(d *verdict.Decision) {
	if t.Decision.Rule == "" {
		t.Decision = *d
		return
	}
	if t.Tighten(d); d.Verdict == verdict.Freeze {
		t.Decision.Freezes = max(t.Decision.Freezes, d.Freezes)
	}
	t.addConditions(d.Conditions)
}

// Explain lists every rule that matched or failed for the call as it was judged last.
func (t *Trial) Explain() (found []policy.Finding) {
	for _, a := range t.Acts {
		found = append(found, t.Edition.Policy.Explain(a.Action).Rules...)
	}
	return found
}
