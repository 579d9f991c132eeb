package enforce

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// reserve takes the call's share of every budget. A call that will not run now
// only asks, so that nobody is asked to approve what cannot be paid.
func (c *Call) reserve() {
	if c.refused() {
		return
	}
	spends := c.decision.Verdict.Runs() && !c.askOnly
	err := c.collectCharges()
	if err == nil && spends && c.adapter != nil {
		err = c.adapter.prepare(c)
		c.vetoed = c.refused()
	}
	switch {
	case err != nil || len(c.charges) == 0 || c.refused():
	case spends:
		err = c.session.account.Reserve(c.ctx, c.at, c.charges, &c.reservation)
	default:
		err = c.session.account.Check(c.ctx, c.at, c.charges)
	}
	if err = c.unpaid(err); err != nil {
		c.fail("prepare the call or reserve its budgets", err)
	}
}

// unpaid denies the call if err is a budget's refusal, and returns any other error.
func (c *Call) unpaid(err error) error {
	if err == nil {
		return nil
	}
	if spent, ok := errors.AsType[*budget.ExceededError](err); ok {
		c.tighten(overBudget(spent.Budget, spent))
	} else if bad, ok := errors.AsType[*policy.ChargeError](err); ok {
		c.tighten(overBudget(bad.Budget, bad))
	} else {
		return err
	}
	return nil
}

func overBudget(id string, cause error) *verdict.Decision {
	return &verdict.Decision{Severity: verdict.Medium, Rule: "budget:" + id, Reason: cause.Error(), Category: "budget"}
}

// Use tells the gate how much of a unit, such as "tokens", the call really
// used. amount is any Go number. When the call ends, the total is charged to
// each of its budgets that has this unit and no amount of its own.
func (c *Call) Use(unit string, amount any) error {
	use, err := newUse(unit, amount)
	if err != nil {
		return err
	}
	for i := range c.used {
		if c.used[i].Unit == use.Unit {
			c.used[i].Amount = c.used[i].Amount.Add(use.Amount)
			return nil
		}
	}
	c.used = append(c.used, use)
	return nil
}

func newUse(unit string, amount any) (budget.Use, error) {
	value, err := verdict.AmountOf(amount)
	if err != nil {
		err = fmt.Errorf("usage of %s: %w", unit, err)
	}
	return budget.Use{Unit: strings.ToLower(unit), Amount: value}, err
}

// Report charges usage that belongs to no gated call, such as the tokens of a
// model that the host called itself, to every budget in that unit that has no
// key. amount is any Go number. The usage may pass a cap, and then later calls
// are refused.
func (s *Session) Report(ctx context.Context, unit string, amount any) error {
	use, err := newUse(unit, amount)
	if err != nil {
		return err
	}
	var st standing
	e := s.gate.inForce.Load()
	s.standing(ctx, e, &st)
	now := s.gate.store.Now()
	charges := e.policy.Metered(use.Unit, &verdict.Action{
		Agent: st.agent, Session: verdict.Session{ID: s.id, Task: s.task}, Facts: s.facts.values, Time: now,
	})
	for i := range charges {
		charges[i].Amount = use.Amount
	}
	if err := s.account.Report(ctx, now, charges); err != nil {
		return fmt.Errorf("usage of %s: %w", unit, err)
	}
	return s.event("usage", audit.Amount{Unit: use.Unit, Value: use.Amount}, true)
}

// Usage returns what has been spent against each of the policy's budgets.
func (g *Gate) Usage(ctx context.Context) ([]budget.Usage, error) {
	return g.ledger.Usage(ctx, g.store.Now(), g.Policy().Budgets())
}
