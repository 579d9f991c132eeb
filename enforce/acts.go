package enforce

import (
	"slices"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// An act is one action that a call amounts to, with the policy's plan for its tool.
type act struct {
	*verdict.Action
	plan *policy.Tool
	step *canon.Step // nil unless the tool is built in
	// aside marks an act that can only tighten the verdict: a harmless builtin
	// of the shell, or the name of a tool that is judged as a built-in one.
	aside bool
}

// A subject is what is judged: the call as it was made, and each act in it.
type subject struct {
	action verdict.Action
	acts   []act // a built-in tool's steps come first, then the call under its own name if that differs
	oneAct [1]act
	// expanded is set for a call of a built-in tool, or of one that is judged as such.
	expanded *expansion
}

type expansion struct {
	canon.Call
	tool string
	from map[string]string
}

// A restorer is an adapter whose arguments hold more than their JSON can.
type restorer interface{ restore(args map[string]any) }

// setArgs makes args the arguments to judge. It reports whether they can be.
func (c *Call) setArgs(args map[string]any) bool {
	if adapter, ok := c.adapter.(restorer); ok {
		adapter.restore(args)
	}
	c.action.Args = args
	c.scan()
	own := act{Action: &c.action, plan: c.edition.policy.Tool(c.tool)}
	builtin, from := own.plan.As()
	if canon.BuiltIn(c.tool) {
		builtin = c.tool
	}
	if builtin == "" {
		c.acts = append(c.oneAct[:0], own)
	} else if err := c.expand(own, builtin, from); err != nil {
		return c.tighten(badArgs(err))
	}
	c.gatherFacts()
	return true
}

// expand makes an act of each step that a built-in tool would take.
func (c *Call) expand(own act, builtin string, from map[string]string) error {
	resolver, err := c.expander(own.Args)
	if err != nil {
		return err
	}
	var call canon.Call
	if args := canon.Rename(own.Args, from); builtin == verdict.Exec && builtin != c.tool && !own.plan.ListsArgs() {
		// An agent could add an argument that moves what is judged, and that the tool ignores.
		call, err = resolver.ExpandEitherWay(args, slices.DeleteFunc([]string{"dir", "env"}, func(name string) bool { return from[name] != "" }))
	} else {
		call, err = resolver.Expand(builtin, args)
	}
	if err != nil {
		return err
	}
	c.expanded = &expansion{call, builtin, from}
	actions := make([]verdict.Action, len(call.Steps))
	c.acts = make([]act, len(actions), len(actions)+1)
	allAside := true
	for i := range actions {
		step := &call.Steps[i]
		actions[i] = c.action
		actions[i].Tool, actions[i].Args = step.Tool, nil
		c.acts[i] = act{&actions[i], c.edition.policy.Tool(step.Tool), step, step.Incidental}
		if isFileTool(builtin) || c.acts[i].plan.ReadsArgs() { // the map costs more than the parse of a command or a URL
			actions[i].Args = step.Args()
		}
		allAside = allAside && step.Incidental
	}
	if allAside { // something must answer to the policy's default
		c.acts[0].aside = false
	}
	if builtin != c.tool {
		own.aside = true
		c.acts = append(c.acts, own)
	}
	return nil
}

// ownAct returns the call under its own name, if it is judged as a built-in tool too.
func (c *Call) ownAct() *act {
	if last := &c.acts[len(c.acts)-1]; last.aside && last.step == nil {
		return last
	}
	return nil
}

// collectCharges works out what the call asks of each budget.
func (c *Call) collectCharges() (err error) {
	if len(c.acts) == 1 {
		c.charges, err = c.acts[0].plan.Charges(c.acts[0].Action, c.fewCharges[:0])
		return err
	}
	c.charges = c.fewCharges[:0]
	if len(c.edition.policy.Budgets()) == 0 {
		return nil
	}
	// A budget that would charge any call at all counts this one once. If that
	// cannot be told, each act is charged, which is the strict side.
	blank := c.action
	blank.Tool, blank.Args = "", nil
	general, _ := c.edition.policy.Tool("").Charges(&blank, nil)
	var charges []verdict.Charge
	for _, a := range c.acts {
		if a.aside && a.step != nil {
			continue
		}
		if charges, err = a.plan.Charges(a.Action, charges[:0]); err != nil {
			return err
		}
		for _, charge := range charges {
			once := a.aside || a.step.Again || slices.ContainsFunc(general, func(g verdict.Charge) bool { return g.Budget == charge.Budget })
			c.addCharge(charge, once)
		}
	}
	return nil
}

// addCharge adds to an earlier charge of the same budget and key or, if it
// counts only once, keeps the greater.
func (c *Call) addCharge(charge verdict.Charge, once bool) {
	i := slices.IndexFunc(c.charges, func(old verdict.Charge) bool { return old.Budget == charge.Budget && old.Key == charge.Key })
	switch {
	case i < 0:
		c.charges = append(c.charges, charge)
	case !once:
		c.charges[i].Amount = c.charges[i].Amount.Add(charge.Amount)
	case charge.Amount.Cmp(c.charges[i].Amount) > 0:
		c.charges[i].Amount = charge.Amount
	}
}
