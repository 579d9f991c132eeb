package replay

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/internal/judge"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// overspent returns the budget that refused the call, or "".
func (p *past) overspent() string { return guard.BudgetOf(p.Rule) }

// amount returns what the call asked of a budget in the log.
func (p *past) amount(id string) (verdict.Amount, bool) {
	if i := slices.IndexFunc(p.Amounts, func(a audit.Amount) bool { return a.Budget == id }); i >= 0 {
		return p.Amounts[i].Value, true
	}
	return verdict.Amount{}, false
}

// asInLog reports whether a charge, and all on its budget before, are those of the log.
func (r *replayer) asInLog(p *past, charge *verdict.Charge) bool {
	id := charge.Budget.ID
	return !r.upset[id] && r.alike(p.era, guard.BudgetRule(id)) &&
		slices.ContainsFunc(p.Amounts, func(a audit.Amount) bool { return a.Budget == id && a.Value.Equal(charge.Amount) })
}

// reserve takes the call's budgets as a gate does, with the recorded estimates.
func (r *replayer) reserve(ctx context.Context, p *past, t *judge.Trial) error {
	if t.Refused() || p.Observed && !t.Decision.Verdict.Runs() {
		return nil
	}
	if err := t.CollectCharges(); err != nil || len(t.Charges) == 0 {
		return t.Unpaid(err)
	}
	var open []verdict.Charge // those that the log does not answer for
	for i := range t.Charges {
		charge := &t.Charges[i]
		if charge.Metered {
			charge.Amount = p.estimate(charge.Budget)
		}
		if same := r.asInLog(p, charge); same && p.overspent() == charge.Budget.ID {
			t.Tighten(new(p.asRecorded()))
			return nil
		} else if !same || p.Verdict.Stricter(verdict.Escalate) {
			open = append(open, *charge)
		}
	}
	account := p.seat.account
	if !t.Decision.Verdict.Runs() || p.repeated() {
		return t.Unpaid(account.Check(ctx, t.Action.Time, open))
	}
	err := account.Reserve(ctx, t.Action.Time, t.Charges, &p.reservation)
	if exceeded(err) && len(open) < len(t.Charges) {
		if err = account.Check(ctx, t.Action.Time, open); err == nil {
			err = p.overspend(ctx, t.Charges)
		}
	}
	return t.Unpaid(err)
}

func exceeded(err error) bool {
	_, ok := errors.AsType[*budget.ExceededError](err)
	return ok
}

// estimate returns what the adapter thought that the call would use.
func (p *past) estimate(b *verdict.Budget) verdict.Amount {
	amount, known := p.amount(b.ID)
	if i := slices.IndexFunc(p.Amounts, func(a audit.Amount) bool { return a.Unit == b.Unit }); i >= 0 && !known {
		return p.Amounts[i].Value
	}
	return amount
}

// repeated reports whether the call is another try at a held one that this
// policy would have let through, and that so would have been made only once.
func (p *past) repeated() bool { return p.Held != "" && p.Held == p.seat.ran }

// spendAsRecorded charges a call that ran and cannot be judged again.
func (r *replayer) spendAsRecorded(ctx context.Context, p *past) error {
	var charges []verdict.Charge
	for _, b := range r.policy.Budgets() {
		if amount, ok := p.amount(b.ID); ok {
			charges = append(charges, verdict.Charge{Budget: b, Amount: amount, Metered: r.metered[b.ID]})
		}
	}
	err := p.seat.account.Reserve(ctx, p.Time, charges, &p.reservation)
	if exceeded(err) {
		return p.overspend(ctx, charges)
	}
	return err
}

// overspend charges a call that ran though it does not fit. A report cannot be
// corrected, so estimates wait for the outcome.
func (p *past) overspend(ctx context.Context, charges []verdict.Charge) error {
	var fixed []verdict.Charge
	for _, charge := range charges {
		if charge.Metered {
			p.owed = append(p.owed, charge)
		} else {
			fixed = append(fixed, charge)
		}
	}
	return p.seat.account.Report(ctx, p.Time, fixed)
}

// settle corrects a call's charges by its outcome.
func (call *running) settle(ctx context.Context, o *audit.Outcome) error {
	if o.Status == audit.NoEffect && len(o.Usage) == 0 {
		return call.reservation.Refund(ctx)
	}
	used := make([]budget.Use, len(o.Usage))
	for i, use := range o.Usage {
		used[i] = budget.Use{Unit: use.Unit, Amount: use.Value}
		for k, charge := range call.owed {
			if strings.EqualFold(charge.Budget.Unit, use.Unit) {
				call.owed[k].Amount = use.Value
			}
		}
	}
	if call.owed != nil {
		return call.seat.account.Report(ctx, o.Time, call.owed)
	}
	return call.reservation.Settle(ctx, o.Time, used...)
}

// A bill is what a call has taken of its budgets.
type bill struct {
	reservation budget.Reservation
	owed        []verdict.Charge // in its place: see overspend
}

// meteredBudgets returns the ids of those that are charged by usage.
func meteredBudgets(p *policy.Policy) map[string]bool {
	ids := map[string]bool{}
	for _, b := range p.Written().Budgets {
		ids[b.ID] = b.Amount == "" && b.Unit != "calls"
	}
	return ids
}

// noteSpending marks the budgets on which the call spends otherwise than it did.
func (r *replayer) noteSpending(p *past, charges []verdict.Charge, runs bool) {
	ran := p.Verdict.Runs()
	for i := range charges {
		if runs && (!ran || !r.asInLog(p, &charges[i])) {
			r.upset[charges[i].Budget.ID] = true
		}
	}
	for _, a := range p.Amounts {
		if ran && (!runs || !slices.ContainsFunc(charges, func(c verdict.Charge) bool { return c.Budget.ID == a.Budget })) {
			r.upset[a.Budget] = true
		}
	}
}

// usage charges what [enforce.Session.Report] did, with the facts of the session's last call.
func (r *replayer) usage(ctx context.Context, e *audit.Event, body json.RawMessage) error {
	var used audit.Amount
	s := r.seats.bySession[e.Session]
	if err := json.Unmarshal(body, &used); err != nil || s == nil {
		return err
	}
	r.openAccount(s)
	charges := r.policy.Metered(used.Unit, &verdict.Action{
		Agent: e.Agent, Session: verdict.Session{ID: e.Session, Task: e.Task}, Facts: s.facts.Values, Time: e.Time,
	})
	for i := range charges {
		charges[i].Amount = used.Value
	}
	return s.account.Report(ctx, e.Time, charges)
}
