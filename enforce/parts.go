package enforce

import (
	"context"
	"encoding/json"
)

// Parts is all that a framework's type of result would show the agent, without
// the wrapping. Every part gets the call's labels.
type Parts struct {
	// Structured is the policy's result. If it is nil, Texts are, one a line.
	Structured any
	Texts      []string
	// Rest are other JSON values, such as images.
	Rest []any
	// Failed says that the answer is the tool's own word of failure.
	Failed bool
}

// DoParts is [Gate.Do] for a result of any type. split tells the gate what is
// in a result that came without an error.
func DoParts[Out any](ctx context.Context, g *Gate, tool string, args any,
	fn func(ctx context.Context, judged json.RawMessage) (Out, error), split func(Out) Parts,
) (none Out, _ error) {
	c := borrowCall(tool, args)
	defer c.giveBack()
	if err := c.begin(ctx, g); err != nil {
		return none, err
	}
	out, err := fn(c.ctx, c.Judged)
	if err != nil {
		_, err = c.end(&outcome{err: err})
		return none, err
	}
	withheld, err := c.end(new(outcomeOf(split(out), nil)))
	if withheld {
		return none, err
	}
	return out, err
}
