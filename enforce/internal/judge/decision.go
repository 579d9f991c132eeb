package judge

import (
	"fmt"
	"slices"

	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// Run starts the decision as allow, and takes the steps. A panic in them is a denial.
func (t *Trial) Run(steps func()) {
	t.Decision.Verdict = verdict.Allow
	t.Guarded(steps)
	t.Decision.Policy = t.Edition.Policy.ID()
	if t.Refused() {
		t.Decision.Conditions = nil
	}
}

// Guarded turns a panic in a step into a denial.
func (t *Trial) Guarded(step func()) {
	defer func() {
		if p := recover(); p != nil {
			t.Fail("judge the call", fmt.Errorf("panic: %v", p))
		}
	}()
	step()
}

// Tighten makes d the decision if it is stricter, so that among equals the first
// is named. d may be nil. Tighten returns false, for steps that stop with it.
func (t *Trial) Tighten(d *verdict.Decision) bool {
	if d != nil && d.Verdict.Stricter(t.Decision.Verdict) {
		terms := t.Decision.Conditions
		t.Decision = *d
		t.Decision.Conditions = terms
	}
	return false
}

// Fail denies a call because the gate could not do its part. The cause may
// hold anything, so it goes to the caller and not to the log. Fail returns false.
func (t *Trial) Fail(what string, cause error) bool {
	if t.Fault == nil {
		t.Fault = cause
	}
	t.Tighten(guard.Fault.Because("The gate could not " + what + "."))
	t.Decision.Policy = t.Edition.Policy.ID()
	return false
}

// Refused reports whether not even a person could let the call run.
func (t *Trial) Refused() bool { return t.Decision.Verdict.Stricter(verdict.Escalate) }

// Approve lifts an escalation, and nothing else: the conditions stay.
func (t *Trial) Approve() {
	if t.Decision.Verdict = verdict.Allow; t.Decision.Conditions != nil {
		t.Decision.Verdict = verdict.Conditional
	}
}

// Needs returns who must approve an escalated call.
func (t *Trial) Needs() []policy.Approvers {
	if t.noteApprovers(); len(t.needs) == 0 {
		t.need(policy.Approvers{Rule: t.Decision.Rule, Count: 1})
	}
	return t.needs
}

// noteApprovers notes those of every rule that escalates the call as it stands.
func (t *Trial) noteApprovers() {
	if t.Decision.Verdict == verdict.Escalate {
		for _, a := range t.Acts {
			t.need(t.Edition.Policy.Approvers(a.Action)...)
		}
	}
}

func (t *Trial) need(approvers ...policy.Approvers) {
	for _, a := range approvers {
		if !slices.Contains(t.needs, a) {
			t.needs = append(t.needs, a)
		}
	}
}
