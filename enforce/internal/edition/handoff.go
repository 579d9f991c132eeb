package edition

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

// Limits are what a handoff asks for. A zero field asks for the most that the
// role and the sender allow.
type Limits struct {
	Scope *verdict.Scope `json:"scope,omitempty"`
	Level int            `json:"level,omitempty"`
	Depth int            `json:"depth,omitempty"`
}

// HandOver completes a token's link within the limits. If they ask for more than
// the sender may give or the receiver may have, the error is a [guard.Denial].
func (e *Edition) HandOver(sender *Reach, l *identity.Link, asked Limits) error {
	if d := e.objection(sender, l); d != nil {
		return guard.Denial{Decision: d}
	}
	limit, err := e.limitFor(sender, l.Role, asked.Scope)
	if err != nil {
		return err
	}
	l.Level = asked.Level
	e.grantWithin(sender, l, limit)
	switch {
	case asked.Level > l.Level && asked.Level != 0:
		return guard.Scope.Errorf("Level %d is more than the %d that can be handed over.", asked.Level, l.Level)
	case asked.Depth > l.Depth:
		return guard.Scope.Errorf("Depth %d is more than the %d that can be handed over.", asked.Depth, l.Depth)
	}
	l.Level, l.Depth = cmp.Or(asked.Level, l.Level), cmp.Or(asked.Depth, l.Depth)
	return nil
}

// limitFor compiles a handoff's scope, if it has one.
func (e *Edition) limitFor(sender *Reach, roleName string, scope *verdict.Scope) (*verdict.Matcher, error) {
	if scope == nil {
		return nil, nil
	}
	asked := *scope
	asked.Delegates = nil
	limit, err := e.Anchor(asked)
	if err != nil {
		return nil, fmt.Errorf("the handoff's scope: %w", err)
	}
	if sender != nil && sender.Scope != nil {
		if excess, ok := limit.Within(sender.offer()); !ok {
			return nil, guard.Scope.Errorf("The sender neither has nor passes on %s.", excess.Relative(e.Root()))
		}
	}
	delegates := verdict.Scope{Delegates: scope.Delegates}
	if delegates.IsZero() {
		delegates.Delegates = []string{"*"}
	}
	also, err := delegates.Compile()
	if err != nil {
		return nil, fmt.Errorf("the handoff's scope: %w", err)
	}
	if role := e.Roles[roleName]; role != nil {
		named := limit
		if len(scope.Delegates) > 0 {
			named = limit.Join(also)
		}
		if excess, ok := named.Within(role.scope.Join(role.passesOn)); !ok {
			return nil, guard.Scope.Errorf("Role %q neither has nor passes on %s.", roleName, excess.Relative(e.Root()))
		}
	}
	return limit.Join(also), nil
}

// Shares reads a handoff's shares of budgets: any Go numbers, by budget id.
func (e *Edition) Shares(asked map[string]any) (map[string]verdict.Amount, error) {
	shares, budgets := map[string]verdict.Amount{}, e.Policy.Budgets()
	for id, number := range asked {
		i := slices.IndexFunc(budgets, func(b *verdict.Budget) bool { return b.ID == id })
		if i < 0 {
			return nil, fmt.Errorf("the handoff has a share of %q, and the policy has no such budget", id)
		}
		share, err := verdict.AmountOf(number)
		if err != nil {
			return nil, fmt.Errorf("the handoff's share of %q: %w", id, err)
		}
		if share.Cmp(budgets[i].Cap) > 0 {
			return nil, guard.Denial{Decision: guard.OverBudget(id, fmt.Errorf("a share of %s is more than the cap of %s", share, budgets[i].Cap))}
		}
		shares[id] = share
	}
	return shares, nil
}
