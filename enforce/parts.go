package enforce

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/stilegate/stilegate/enforce/internal/canon"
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

var errToolFailed = errors.New("the tool failed")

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
		_, err = c.endBytes(nil, err)
		return none, err
	}
	ok, err := c.endParts(split(out), nil)
	if !ok {
		return none, err
	}
	return out, err
}

func (c *call) endParts(p Parts, err error) (ok bool, _ error) {
	o := outcome{err: err}
	o.result, o.rest = canon.JoinParts(p.Structured, p.Texts, p.Rest)
	if o.answered = len(o.result) > 0; p.Failed && err == nil {
		o.err = errToolFailed
	}
	withheld, ended := c.end(&o)
	if errors.Is(ended, errToolFailed) && !errors.Is(ended, ErrRan) {
		ended = nil // the answer itself says so
	}
	return !withheld, ended
}
