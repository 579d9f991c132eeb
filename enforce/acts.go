package enforce

import (
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// An act is one action that a call amounts to, with the policy's plan for its tool.
type act struct {
	*verdict.Action
	plan *policy.Tool
}

// A subject is what is judged: the call as it was made, and each act in it.
type subject struct {
	action verdict.Action
	acts   []act
	oneAct [1]act
}

// setArgs makes args the arguments to judge. It reports whether they can be.
func (c *Call) setArgs(args map[string]any) bool {
	c.action.Args = args
	c.scan()
	c.acts = append(c.oneAct[:0], act{&c.action, c.edition.policy.Tool(c.tool)})
	c.gatherFacts()
	return true
}

// collectCharges works out what the call asks of each budget.
func (c *Call) collectCharges() (err error) {
	c.charges, err = c.acts[0].plan.Charges(&c.action, c.fewCharges[:0])
	return err
}
