package enforce

import (
	"github.com/stilegate/stilegate/verdict"
)

// A guard is a check of the gate's own.
type guard struct {
	rule     string
	verdict  verdict.Verdict
	severity verdict.Severity
}

var (
	guardSession      = guard{verdict.GuardSession, verdict.Deny, verdict.High}
	guardFault        = guard{verdict.GuardFault, verdict.Deny, verdict.Critical}
	guardScope        = guard{verdict.GuardScope, verdict.Deny, verdict.High}
	guardArgs         = guard{verdict.GuardArgs, verdict.Deny, verdict.Medium}
	guardIrreversible = guard{verdict.GuardIrreversible, verdict.Escalate, verdict.Medium}
	guardLeak         = guard{verdict.GuardLeak, verdict.Deny, verdict.Critical}
	guardExposure     = guard{verdict.GuardExposure, verdict.Escalate, verdict.Medium}
	guardLoop         = guard{verdict.GuardLoop, verdict.Deny, verdict.Medium}
)

func (g guard) because(reason string) *verdict.Decision {
	return &verdict.Decision{Verdict: g.verdict, Severity: g.severity, Rule: g.rule, Reason: reason, Category: "guard"}
}

func badArgs(cause error) *verdict.Decision {
	return guardArgs.because("The arguments are refused: " + cause.Error() + ".")
}

// tighten makes d the call's decision if it is stricter, so that among equals
// the first is named. It returns false, for steps that stop with it.
func (c *Call) tighten(d *verdict.Decision) bool {
	if d != nil && d.Verdict.Stricter(c.decision.Verdict) {
		terms := c.decision.Conditions
		c.decision = *d
		c.decision.Conditions = terms
	}
	return false
}

// rule takes in what the policy's rules said of one act.
func (c *Call) rule(d verdict.Decision) {
	if c.decision.Rule == "" {
		c.decision = d
		return
	}
	if c.tighten(&d); d.Verdict == verdict.Freeze {
		c.decision.Freezes = max(c.decision.Freezes, d.Freezes)
	}
	c.addConditions(d.Conditions)
}

// fail denies a call because the gate could not do its part. The cause may
// hold anything, so it goes to the caller and not to the log. It returns false.
func (c *Call) fail(what string, cause error) bool {
	if c.fault == nil {
		c.fault = cause
	}
	c.tighten(guardFault.because("The gate could not " + what + "."))
	c.decision.Policy = c.edition.policy.ID()
	return false
}

// refused reports whether not even a person could let the call run.
func (c *Call) refused() bool { return c.decision.Verdict.Stricter(verdict.Escalate) }
