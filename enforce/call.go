package enforce

import (
	"context"
	"encoding/json"

	"github.com/stilegate/stilegate/verdict"
)

// A Call is one call that the gate has let through. End it exactly once.
type Call struct{ call call }

// Begin admits, judges, reserves for and records a call. If the call may run,
// act on [Call.Args] under [Call.Context], and then call [Call.End]. Otherwise
// the error is a [*Refusal], or the error of ctx if that had already ended.
//
// args is a map, a struct, or JSON text as a json.RawMessage, []byte or string.
// It must make a JSON object of at most 16 MiB and 200 levels.
func (g *Gate) Begin(ctx context.Context, tool string, args any, hooks ...Hook) (*Call, error) {
	c := new(Call)
	c.call.request = request{tool: tool, args: args, hooks: hooks}
	if err := c.call.begin(ctx, g); err != nil {
		return nil, err
	}
	return c, nil
}

// Args returns the bytes that were judged, after any conditions: act on these.
func (c *Call) Args() json.RawMessage { return c.call.Judged }

// Context returns the context to act under. It ends with the call, at a
// timeout condition, and at a freeze.
func (c *Call) Context() context.Context { return c.call.ctx }

// Decision returns the decision that let the call through.
func (c *Call) Decision() verdict.Decision { return c.call.Decision }

// Use tells the gate how much of a unit, such as "tokens", the call really
// used. amount is any Go number. When the call ends, the total is charged to
// each of its budgets that has this unit and no amount of its own.
func (c *Call) Use(unit string, amount any) error { return c.call.used.add(unit, amount) }

// Show labels content that the agent is to see before the call ends, as if it
// were the result. If Show fails, withhold it. It must not run beside [Call.End].
func (c *Call) Show(content any) error { return c.call.show(new(outcomeOf(content, nil))) }

// End settles the call with what it returned: text, bytes, any JSON value, or
// [Parts]. It returns err, joined with an [ErrRan] if the gate has failed. If show
// is false, the result's label could not be stored: withhold the result.
func (c *Call) End(result any, err error) (show bool, _ error) {
	if result == nil {
		result = "" // no result, and not JSON's null
	}
	withheld, err := c.call.end(new(outcomeOf(result, err)))
	return !withheld, err
}
