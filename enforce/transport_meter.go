package enforce

import (
	"errors"
	"fmt"

	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/internal/meter"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// metering is the part of an exchange that only a call to a model has.
type metering struct {
	model    *meter.Request
	answer   *meter.Reply
	prices   []policy.Price // in tokens, and in money if the model has one
	reserved bool
}

// estimate fits a call to a model into its budgets, and sets what to reserve.
func (x *exchange) estimate(c *call) error {
	parts := c.Acts[0].Step.Request
	api := meter.Find(x.out.Method, parts.Path)
	body, _ := parts.JSON.(map[string]any)
	if api == nil {
		if meter.Unmetered(x.out.Method, parts.Path, x.out.Header, body) {
			c.refuseUnmetered()
		}
		return nil
	}
	_, unreadable := parts.JSON.(verdict.Unknown)
	if x.model = api.Parse(body); x.model == nil && (!unreadable || !api.Mentioned(x.out.Text)) {
		return nil
	}
	x.prices = []policy.Price{meter.Tokens}
	name, _ := body["model"].(string)
	if price, ok := c.Edition.Policy.Price(name); ok && price.Unit != meter.Tokens.Unit {
		x.prices = append(x.prices, price)
	}

	var purses []meter.Purse
	var charges []*verdict.Charge
	for i := range c.Charges {
		charge := &c.Charges[i]
		price, priced := x.priceIn(charge.Budget.Unit)
		switch {
		case !charge.Metered || !priced && !meter.IsMoney(c.Edition.Policy, charge.Budget.Unit):
			continue
		case unreadable:
			c.Tighten(guard.OverBudget(charge.Budget.ID, errors.New("the request to the model is not valid JSON, so its cost cannot be told")))
			return nil
		case !priced:
			c.Tighten(guard.OverBudget(charge.Budget.ID, fmt.Errorf(
				"the model has no price in %s, so its cost cannot be told: use a model that the policy's prices list", charge.Budget.Unit)))
			return nil
		}
		left, err := c.session.account.Left(c.ctx, c.Action.Time, *charge)
		if err != nil {
			return err
		}
		purses, charges = append(purses, meter.Purse{Price: price, Left: left}), append(charges, charge)
	}
	if x.reserved = len(charges) > 0; !x.reserved {
		return nil
	}
	x.model.Fit(purses)
	for i, charge := range charges {
		charge.Amount = x.model.Estimate().Cost(purses[i].Price)
	}
	text, err := x.model.Rewrite(x.out.Text)
	if text != x.out.Text {
		x.out.SetBody(text)
	}
	return err
}

// refuseUnmetered keeps a call whose cost cannot be told from passing a budget for models.
func (c *call) refuseUnmetered() {
	for _, charge := range c.Charges {
		if unit := charge.Budget.Unit; charge.Metered && (unit == meter.Tokens.Unit || meter.IsMoney(c.Edition.Policy, unit)) {
			c.Tighten(guard.OverBudget(charge.Budget.ID, errors.New("the gate cannot meter this endpoint of a model, so its cost cannot be told: "+
				"use one that it meters, or have the budget's `when` leave this one out")))
		}
	}
}

func (m *metering) priceIn(unit string) (policy.Price, bool) {
	for _, price := range m.prices {
		if price.Unit == unit {
			return price, true
		}
	}
	return policy.Price{}, false
}

// charge reports the model's usage to the call. A request that the server
// turned down has used nothing.
func (m *metering) charge(c *call) {
	if m.model == nil {
		return
	}
	var usage meter.Usage
	reported := false
	if m.answer != nil {
		usage, reported = m.answer.Usage()
	}
	if reported || m.reserved {
		for _, price := range m.prices {
			_ = c.used.add(price.Unit, usage.Cost(price)) // a cost is never negative
		}
	}
}
