package enforce

import (
	"context"
	"errors"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/binding"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/facts"
	"github.com/stilegate/stilegate/verdict"
)

// endElsewhere takes in the result and usage of a call that this process does
// not hold. If the call is still open, it also logs its outcome.
func (g *Gate) endElsewhere(ctx context.Context, r *binding.Record, end *report, open bool) (err error) {
	s := g.newSession(&SessionConfig{ID: r.Lineage[0].Session, Task: r.Lineage[0].Task, Agent: r.Agent.ID, Role: r.Agent.Role, Level: r.Agent.Level})
	s.named = r.Named
	if err := s.standIn(ctx, r.Lineage); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.workFor(ctx, r.Homes); err != nil {
		return err
	}

	c := s.callOf(ctx, r.Called, g.inForce.Load())
	c.receipt.ID, c.Witness, c.Live = r.Decision, c, g.live
	if c.Facts, err = facts.Parse(r.Facts); err != nil {
		return err
	}
	_, args, _ := canon.Args(r.Args) // those of a refused call may be none
	if !c.recall(args) {
		return c.Fault
	}
	if c.Read(ctx, args) && len(end.used) > 0 {
		err = c.reportUsage(end.used)
	}
	if c.release(); !open {
		return errors.Join(err, c.learn(&end.outcome, new(audit.Outcome), new(audit.Content)))
	}
	if end.err != nil {
		end.err = errEnforcer // its reservation is out of reach, so it keeps its cost
	}
	c.flight = g.freezes.Fly(ctx, s.lineage)
	return errors.Join(err, c.endFor(end))
}

// reportUsage charges the metered budgets of a call whose reservation is out of reach.
func (c *call) reportUsage(used usage) error {
	if err := c.CollectCharges(); err != nil {
		return err
	}
	var owed []verdict.Charge
	for _, charge := range c.Charges {
		if use := used.of(charge.Budget.Unit); use != nil && charge.Metered {
			charge.Amount = use.Amount
			owed = append(owed, charge)
		}
	}
	return c.session.account.Report(c.ctx, c.Action.Time, owed)
}
