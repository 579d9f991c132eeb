package enforce

import (
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/verdict"
)

// observe takes the place of all steps after judging, in a gate that only
// observes. It sets the verdict aside for the log, and lets the call run as it
// was made, unless the gate itself is at stake.
func (c *call) observe() {
	if c.Fault != nil {
		return
	}
	seen := c.Decision
	if c.Refused() {
		seen.Conditions = nil
	}
	c.Decision = verdict.Decision{Verdict: verdict.Allow}

	// Budgets count what they would if the policy were enforced.
	if seen.Verdict.Runs() && (c.Changed || c.CollectCharges() != nil) {
		c.reserveFor(nil) // the adapter is to prepare another call than this
		c.overlookBudget(&seen)
		c.letRun(false)
	} else {
		c.letRun(seen.Verdict.Runs())
		c.overlookBudget(&seen)
	}
	if !c.Refused() {
		seen.Policy = c.Edition.Policy.ID()
		c.observed = &seen
		c.Decision.Rule, c.Decision.Reason = seen.Rule, "Observed only. The verdict would be "+seen.Verdict.String()+": "+seen.Reason
	}
}

// overlookBudget sets a budget's denial aside too.
func (c *call) overlookBudget(seen *verdict.Decision) {
	if guard.BudgetOf(c.Decision.Rule) != "" {
		*seen, c.Decision = c.Decision, verdict.Decision{Verdict: verdict.Allow}
	}
}

// letRun readies the call as it was made, under the guards that still hold.
func (c *call) letRun(reserve bool) {
	if !c.Undo(c.ctx) {
		return
	}
	c.GuardTheGate()
	c.guardHookPaths()
	switch {
	case reserve:
		c.reserve()
	case c.adapter != nil && !c.askOnly && !c.Refused():
		if err := c.adapter.prepare(c); err != nil {
			c.Fail("prepare the call", err)
		}
	}
}

// logged returns the decision for the log, which may be one that was only observed.
func (c *call) logged() *verdict.Decision {
	if c.observed != nil && !c.Refused() {
		return c.observed
	}
	return &c.Decision
}
