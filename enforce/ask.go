package enforce

import (
	"context"

	"github.com/stilegate/stilegate/verdict"
)

// CheckWith is [Gate.Check] with more facts, which replace none of the session's.
// Like all facts they must not come from the agent.
func (g *Gate) CheckWith(ctx context.Context, tool string, args any, more map[string]any) verdict.Decision {
	c := borrowCall(tool, args)
	defer c.giveBack()
	defer c.release()
	if len(more) > 0 {
		f, err := newFacts(more)
		if s := g.Session(ctx); s != nil && err == nil {
			f, err = f.under(s.facts)
		}
		if err != nil {
			return *guardFault.because("The gate could not read the facts: " + err.Error() + ".")
		}
		c.stated = &f
	}
	c.askOnly = true
	c.decide(ctx, g)
	return c.decision
}

// Err returns a [*Refusal] if the session is closed, revoked, expired or frozen,
// and another error if the gate cannot tell. Calls need no such check: it is for
// what a program does on an agent's word without one.
func (s *Session) Err(ctx context.Context) error {
	if err := s.gate.store.Sync(ctx); err != nil {
		return err
	}
	if _, err := s.reachUnder(ctx, s.gate.inForce.Load()); err != nil {
		if d := decisionOf(err); d.Rule != verdict.GuardFault {
			return &Refusal{Decision: *d, Tool: "session"}
		}
		return err
	}
	denial, err := s.frozen(ctx)
	if err == nil && denial != nil {
		return &Refusal{Decision: *denial, Tool: "session"}
	}
	return err
}
