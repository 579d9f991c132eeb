package judge

import (
	"errors"
	"slices"

	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// CollectCharges works out what the call asks of each budget.
func (t *Trial) CollectCharges() (err error) {
	if len(t.Acts) == 1 {
		t.Charges, err = t.Acts[0].Plan.Charges(t.Acts[0].Action, t.fewCharges[:0])
		return err
	}
	t.Charges = t.fewCharges[:0]
	if len(t.Edition.Policy.Budgets()) == 0 {
		return nil
	}
	// A budget that would charge any call at all counts this one once. If that
	// cannot be told, each act is charged, which is the strict side.
	blank := t.Action
	blank.Tool, blank.Args = "", nil
	general, _ := t.Edition.Policy.Tool("").Charges(&blank, nil)
	var charges []verdict.Charge
	for _, a := range t.Acts {
		if a.aside && a.Step != nil {
			continue
		}
		if charges, err = a.Plan.Charges(a.Action, charges[:0]); err != nil {
			return err
		}
		for _, charge := range charges {
			once := a.aside || a.Step.Again || slices.ContainsFunc(general, func(g verdict.Charge) bool { return g.Budget == charge.Budget })
			t.addCharge(charge, once)
		}
	}
	return nil
}

// addCharge adds to an earlier charge of the same budget and key or, if it
// counts only once, keeps the greater.
func (t *Trial) addCharge(charge verdict.Charge, once bool) {
	i := slices.IndexFunc(t.Charges, func(old verdict.Charge) bool { return old.Budget == charge.Budget && old.Key == charge.Key })
	switch {
	case i < 0:
		t.Charges = append(t.Charges, charge)
	case !once:
		t.Charges[i].Amount = t.Charges[i].Amount.Add(charge.Amount)
	case charge.Amount.Cmp(t.Charges[i].Amount) > 0:
		t.Charges[i].Amount = charge.Amount
	}
}

// Unpaid denies the call if err is a budget's refusal, and returns any other error.
func (t *Trial) Unpaid(err error) error {
	if err == nil {
		return nil
	}
	if spent, ok := errors.AsType[*budget.ExceededError](err); ok {
		t.Tighten(guard.OverBudget(spent.Budget, spent))
	} else if bad, ok := errors.AsType[*policy.ChargeError](err); ok {
		t.Tighten(guard.OverBudget(bad.Budget, bad))
	} else {
		return err
	}
	return nil
}
