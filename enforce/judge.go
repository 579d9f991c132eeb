package enforce

import (
	"fmt"
	"strings"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/taint"
	"github.com/stilegate/stilegate/verdict"
)

// judge asks of each act whether the session can do it, whether the rules say
// that it should, and whether a guard objects. A call that conditions have
// changed is judged without the policy's default.
func (c *Call) judge() {
	for i := range c.acts {
		a := &c.acts[i]
		if c.scope != nil && !c.scope.Tool(a.Tool) {
			c.tighten(guardScope.because(fmt.Sprintf("This tool is outside the scope of role %q, which has: %s.",
				c.agent.Role, strings.Join(c.scope.Scope().Tools, ", "))))
		}
		if err := a.plan.CheckArgs(a.Args); err != nil {
			c.tighten(badArgs(err))
		}
		if c.changed {
			c.rule(c.edition.policy.Recheck(a.Action))
		} else {
			c.rule(c.edition.policy.Eval(a.Action))
		}
		if len(a.Session.Labels) > 0 && !a.plan.Inside() {
			c.guardEgress(a)
		}
		if a.plan.Irreversible(a.Action) {
			c.tighten(guardIrreversible.because("This cannot be undone, so a person must approve it."))
		}
	}
	if repeats := c.edition.policy.LoopRepeats(); c.session.memory.Looping(c.hash, repeats) {
		c.guard(&c.acts[0], guardLoop, fmt.Sprintf(
			"This call has given the same result %d times, with nothing new between. Try something else.", repeats))
	}
}

// A hit is labelled content that a call carries.
type hit = taint.Hit

// scan finds the labelled content in the arguments.
func (c *Call) scan() {
	c.hits, c.action.Carried = nil, nil
	if len(c.action.Session.Labels) > 0 {
		c.hits = c.session.memory.Scan(c.action.Args)
	}
	for _, h := range c.hits {
		c.action.Carried = append(c.action.Carried, h.Label)
	}
}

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

// guard applies a guard that the policy can make exceptions to.
func (c *Call) guard(a *act, g guard, reason string) {
	if g.verdict.Stricter(c.decision.Verdict) && !c.edition.policy.Excepts(g.rule, a.Action) {
		c.tighten(g.because(reason))
	}
}

// alwaysExternal reports whether labelled content may reach the tool in no call.
func alwaysExternal(p *policy.Policy, tool string) bool {
	return !p.Tool(tool).Inside() && tool != verdict.FileRead && tool != verdict.FileWrite
}
