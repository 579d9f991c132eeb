package enforce

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/taint"
	"github.com/stilegate/stilegate/verdict"
)

// judge asks of each act whether the session can do it, whether the rules say
// that it should, and whether a guard objects. A call that conditions have
// changed is judged without the policy's default.
func (c *Call) judge() {
	if c.expanded != nil {
		c.checkVariables()
	}
	for i := range c.acts {
		a := &c.acts[i]
		c.checkScope(a)
		if err := a.plan.CheckArgs(a.Args); err != nil {
			c.tighten(badArgs(err))
		}
		c.checkResources(a)
		c.askRules(a)
	}
	// Guards come after all rules, so that among equals a rule is named.
	for i := range c.acts {
		a := &c.acts[i]
		if a.step != nil {
			c.guardStep(a.step)
		}
		if len(a.Session.Labels) > 0 && !a.aside {
			c.guardLabels(a)
		}
		if a.plan.Irreversible(a.Action) {
			c.tighten(guardIrreversible.because("This cannot be undone, so a person must approve it."))
		}
	}
	if c.expanded != nil {
		c.guardOperands()
	}
	if repeats := c.edition.policy.LoopRepeats(); c.looping(repeats) {
		c.guard(&c.acts[0], guardLoop, fmt.Sprintf(
			"This call has given the same result %d times, with nothing new between. Try something else.", repeats))
	}
}

func (c *Call) askRules(a *act) {
	var d verdict.Decision
	if c.changed || a.aside {
		d = c.edition.policy.Recheck(a.Action)
	} else {
		d = c.edition.policy.Eval(a.Action)
	}
	if a.step == nil || d.Conditions == nil || len(d.Conditions.Set) == 0 {
		c.rule(d)
		return
	}
	// The rule speaks of the built-in tool's arguments, and the call has its own.
	terms := *d.Conditions
	terms.Set = make(map[string]any, len(terms.Set))
	for name, value := range d.Conditions.Set {
		terms.Set[cmp.Or(c.expanded.from[name], name)] = value
	}
	d.Conditions = &terms
	if c.rule(d); a.Tool != c.expanded.tool {
		c.tighten(badArgs(errors.New("a rule would change a redirection, which cannot be done inside a command")))
	}
}

// A hit is labelled content that a call carries.
type hit = taint.Hit

// scan finds the labelled content in the arguments.
func (c *Call) scan() {
	c.hits, c.action.Carried = nil, nil
	if c.past != nil {
		c.past.recall(c)
	} else if seen, ok := c.adapter.(*snapshot); ok {
		c.hits = seen.hits
	} else if len(c.action.Session.Labels) > 0 {
		c.hits = c.session.memory.Scan(c.action.Args)
	}
	for _, h := range c.hits {
		c.action.Carried = append(c.action.Carried, h.Label)
	}
}

var guardUntrusted = guard{verdict.GuardUntrusted, verdict.Escalate, verdict.High}

// guardLabels applies the guards for a session that has seen labelled content.
func (c *Call) guardLabels(a *act) {
	if c.external(a) {
		c.guardEgress(a)
	}
	for _, h := range c.hits {
		if h.Label == taint.Untrusted && (a.Tool == verdict.Exec || a.Tool == verdict.FileWrite) {
			c.guard(a, guardUntrusted, "The arguments carry "+describe(h)+", so a person must approve running or writing it.")
		}
	}
}

// A confiner is an adapter that may run a command in the gate's own sandbox.
type confiner interface{ confines(*Call) bool }

// external reports whether an act could take content outside.
func (c *Call) external(a *act) bool {
	if own := c.ownAct(); a.plan.Inside() || own != nil && own.plan.Inside() {
		return false
	}
	switch a.Tool {
	case verdict.HTTP:
		return !c.edition.inside.Host(a.step.Host, a.step.Port)
	case verdict.Exec:
		sandbox, ok := c.adapter.(confiner)
		return !ok || !sandbox.confines(c)
	}
	return !isFileTool(a.Tool)
}

func isFileTool(tool string) bool { return tool == verdict.FileRead || tool == verdict.FileWrite }

// guardEgress keeps labelled content from leaving by an external act.
func (c *Call) guardEgress(a *act) {
	for _, h := range c.hits {
		if h.Label != taint.Untrusted {
			c.guard(a, guardLeak, "The arguments carry "+describe(h)+", which may not leave. Make the call without it.")
		}
	}
	for _, label := range a.Session.Labels {
		if label != taint.Untrusted {
			c.guard(a, guardExposure, fmt.Sprintf(
				"The session has seen content labelled %s, and this call goes outside, so a person must approve it.", label))
			return
		}
	}
}

func describe(h hit) string {
	from := h.Origin.Tool
	if h.Origin.Decision != "" {
		from += ", decision " + h.Origin.Decision
	}
	return fmt.Sprintf("content labelled %s (from %s)", h.Label, from)
}

// guard applies a guard that the policy can make exceptions to, for the act or
// for the tool that it was called by.
func (c *Call) guard(a *act, g guard, reason string) {
	if c.refused() || c.edition.policy.Excepts(g.rule, a.Action) {
		return
	}
	if own := c.ownAct(); own == nil || !c.edition.policy.Excepts(g.rule, own.Action) {
		c.tighten(g.because(reason))
		c.need(policy.Approvers{Rule: g.rule, Count: 1}) // whoever else must approve
	}
}

// alwaysExternal reports whether labelled content may reach the tool in no call.
func alwaysExternal(p *policy.Policy, tool string) bool {
	builtin, _ := p.Tool(tool).As()
	builtin = cmp.Or(builtin, tool)
	mayBeInside := builtin == verdict.HTTP && len(p.Inside().Hosts) > 0 || tool == verdict.Exec
	return !p.Tool(tool).Inside() && !p.Tool(builtin).Inside() && !isFileTool(builtin) && !mayBeInside
}
