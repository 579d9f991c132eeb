package enforce

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/verdict"
)

// reserve takes the call's share of every budget. A call that will not run now
// only asks, so that nobody is asked to approve what cannot be paid.
func (c *call) reserve() { c.reserveFor(c.adapter) }

func (c *call) reserveFor(a adapter) {
	if c.Refused() {
		return
	}
	spends := c.Decision.Verdict.Runs() && !c.askOnly
	err := c.CollectCharges()
	if err == nil && spends && a != nil {
		err = a.prepare(c)
		c.vetoed = c.Refused()
	}
	switch {
	case err != nil || len(c.Charges) == 0 || c.Refused():
	case spends:
		err = c.session.account.Reserve(c.ctx, c.Action.Time, c.Charges, &c.reservation)
	default:
		err = c.session.account.Check(c.ctx, c.Action.Time, c.Charges)
	}
	if err = c.Unpaid(err); err != nil {
		c.Fail("prepare the call or reserve its budgets", err)
	}
}

// usage is what a call has really used, by unit.
type usage []budget.Use

func (u *usage) add(unit string, amount any) error {
	value, err := verdict.AmountOf(amount)
	if err != nil {
		return fmt.Errorf("usage of %s: %w", unit, err)
	}
	unit = strings.ToLower(unit)
	if earlier := u.of(unit); earlier != nil {
		earlier.Amount = earlier.Amount.Add(value)
	} else {
		*u = append(*u, budget.Use{Unit: unit, Amount: value})
	}
	return nil
}

func (u *usage) of(unit string) *budget.Use {
	if i := slices.IndexFunc(*u, func(use budget.Use) bool { return use.Unit == unit }); i >= 0 {
		return &(*u)[i]
	}
	return nil
}

// Report charges usage that belongs to no gated call, such as the tokens of a
// model that the host called itself, to every budget in that unit that has no
// key. amount is any Go number. The usage may pass a cap, and then later calls
// are refused.
func (s *Session) Report(ctx context.Context, unit string, amount any) error {
	var used usage
	if err := used.add(unit, amount); err != nil {
		return err
	}
	if err := s.gate.steps.Enter(); err != nil {
		return err
	}
	defer s.gate.steps.Leave()
	use, e := used[0], s.gate.inForce.Load()
	st, _ := s.standingUnder(ctx, e) // what was used counts, whatever has become of the grant
	now := s.gate.store.Now()
	charges := e.Policy.Metered(use.Unit, &verdict.Action{
		Agent: st.Agent, Session: verdict.Session{ID: s.id, Task: s.task}, Facts: s.factsIn(ctx).Values, Time: now,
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
