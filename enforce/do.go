package enforce

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// calls holds the calls that never leave this package.
var calls = sync.Pool{New: func() any { return new(call) }}

func borrowCall(tool string, args any) *call {
	c := calls.Get().(*call)
	c.tool, c.args = tool, args
	return c
}

// giveBack ends a call that was let through and whose tool panicked, and frees c.
func (c *call) giveBack() {
	if c.Decision.Verdict.Runs() && !c.askOnly && !c.ended.Load() {
		_, _ = c.end(&outcome{abandoned: true, unknown: true}) // the panic is the news
	}
	*c = call{}
	calls.Put(c)
}

// Do runs fn if the gate lets the call through, and otherwise returns a
// [*Refusal]. fn must act on judged, not on args: conditions may have changed
// them. See [Gate.Begin] for the forms of args. If the result's label cannot be
// stored, the result is withheld and the error is [ErrRan].
func (g *Gate) Do(ctx context.Context, tool string, args any,
	fn func(ctx context.Context, judged json.RawMessage) ([]byte, error),
) ([]byte, error) {
	c := borrowCall(tool, args)
	defer c.giveBack()
	if err := c.begin(ctx, g); err != nil {
		return nil, err
	}
	result, err := fn(c.ctx, c.Judged)
	withheld, err := c.end(&outcome{result: result, err: err})
	if withheld {
		return nil, err
	}
	return result, err
}

// Check returns the decision that a call would get now. It spends, holds and
// records nothing, and so promises nothing.
func (g *Gate) Check(ctx context.Context, tool string, args any) verdict.Decision {
	c := borrowCall(tool, args)
	defer c.giveBack()
	defer c.release()
	c.askOnly = true
	c.decide(ctx, g)
	return c.Decision
}

// Explain is [Gate.Check] with every rule that matched or failed.
func (g *Gate) Explain(ctx context.Context, tool string, args any) policy.Explanation {
	return g.explain(ctx, request{tool: tool, args: args})
}

func (g *Gate) explain(ctx context.Context, r request) policy.Explanation {
	r.askOnly = true
	c := &call{request: r}
	defer c.release()
	c.decide(ctx, g)
	return policy.Explanation{Decision: c.Decision, Rules: c.Explain()}
}
