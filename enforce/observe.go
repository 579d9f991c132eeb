package enforce

import (
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/verdict"
)

// observe takes the place of all steps after judging, in a gate that only
// observes. It sets the verdict aside for the log, and lets the call run as it
// was made, unless the gate itself is at stake.
func (c *Call) observe() {
	if c.fault != nil {
		return
	}
	seen := c.decision
	if c.refused() {
		seen.Conditions = nil
	}
	c.decision = verdict.Decision{Verdict: verdict.Allow}

	// Budgets count what they would if the policy were enforced.
	if adapter := c.adapter; seen.Verdict.Runs() && (c.changed || c.collectCharges() != nil) {
		c.adapter = nil
		c.reserve()
		c.adapter = adapter
		c.overlookBudget(&seen)
		c.letRun(false)
	} else {
		c.letRun(seen.Verdict.Runs())
		c.overlookBudget(&seen)
	}
	if !c.refused() {
		seen.Policy = c.edition.policy.ID()
		c.observed = &seen
		c.decision.Rule, c.decision.Reason = seen.Rule, "Observed only. The verdict would be "+seen.Verdict.String()+": "+seen.Reason
	}
}

// overlookBudget sets a budget's denial aside too.
func (c *Call) overlookBudget(seen *verdict.Decision) {
	if strings.HasPrefix(c.decision.Rule, "budget:") {
		*seen, c.decision = c.decision, verdict.Decision{Verdict: verdict.Allow}
	}
}

// letRun readies the call as it was made, under the guards that still hold.
func (c *Call) letRun(reserve bool) {
	if c.changed {
		_, args, _ := canon.Args(c.given) // admit has parsed them once
		c.noteUndone()
		c.judged, c.changed = c.given, false
		if !c.setArgs(args) {
			return
		}
	}
	scope := c.scope
	for i := range c.acts {
		if step := c.acts[i].step; step != nil {
			c.guardStep(step)
		}
		c.scope = nil // which leaves of this check only the gate's own files
		c.checkResources(&c.acts[i])
		c.scope = scope
	}
	if c.guardPaths(); c.expanded != nil {
		c.guardOperands()
	}
	switch {
	case reserve:
		c.reserve()
	case c.adapter != nil && !c.askOnly && !c.refused():
		if err := c.adapter.prepare(c); err != nil {
			c.fail("prepare the call", err)
		}
	}
}

// logged returns the decision for the log, which may be one that was only observed.
func (c *Call) logged() *verdict.Decision {
	if c.observed != nil && !c.refused() {
		return c.observed
	}
	return &c.decision
}
