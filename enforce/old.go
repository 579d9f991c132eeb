package enforce

import (
	"context"
	"crypto"
	"time"

	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/verdict"
)

// Hooks is a [Hook].
type Hooks = Hook

// BeginWith is [Gate.Begin].
func (g *Gate) BeginWith(ctx context.Context, tool string, args any, hooks Hooks) (*Call, error) {
	return g.Begin(ctx, tool, args, hooks)
}

// CheckWith is [Gate.Check] under [Session.WithFacts].
func (g *Gate) CheckWith(ctx context.Context, tool string, args any, more map[string]any) verdict.Decision {
	if s := g.Session(ctx); s != nil && len(more) > 0 {
		var err error
		if ctx, err = s.WithFacts(ctx, more); err != nil {
			return *guard.Fault.Because("The gate could not read the facts: " + err.Error() + ".")
		}
	}
	return g.Check(ctx, tool, args)
}

// EndWith is [Call.End] for an answer in several parts. The policy reads result,
// also where err reports that it is the tool's own word of failure. rest is JSON,
// or nil, that gets the same labels. If ok is false, withhold all of them.
func (c *Call) EndWith(result, rest []byte, err error) (ok bool, _ error) {
	withheld, err := c.call.end(&outcome{result: result, rest: rest, err: err, answered: len(result) > 0})
	return !withheld, err
}

// RotateLogKey gives the log a new signing key, as [audit.Log.Rotate] does, and
// returns its verifier key.
func (g *Gate) RotateLogKey(ctx context.Context, next crypto.Signer, overlap time.Duration) (string, error) {
	return g.log.Rotate(ctx, next, overlap)
}
