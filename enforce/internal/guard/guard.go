// Package guard holds the gate's own checks as decisions: each one's name,
// verdict and severity.
package guard

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

// A Guard is a check of the gate's own.
type Guard struct {
	Rule     string
	verdict  verdict.Verdict
	severity verdict.Severity
}

// The guards.
var (
	Address      = Guard{verdict.GuardAddress, verdict.Deny, verdict.High}
	Args         = Guard{verdict.GuardArgs, verdict.Deny, verdict.Medium}
	Exposure     = Guard{verdict.GuardExposure, verdict.Escalate, verdict.Medium}
	Fault        = Guard{verdict.GuardFault, verdict.Deny, verdict.Critical}
	Frozen       = Guard{verdict.GuardFrozen, verdict.Deny, verdict.Medium}
	Irreversible = Guard{verdict.GuardIrreversible, verdict.Escalate, verdict.Medium}
	Leak         = Guard{verdict.GuardLeak, verdict.Deny, verdict.Critical}
	Loop         = Guard{verdict.GuardLoop, verdict.Deny, verdict.Medium}
	Sandbox      = Guard{verdict.GuardSandbox, verdict.Deny, verdict.Medium}
	Scope        = Guard{verdict.GuardScope, verdict.Deny, verdict.High}
	Self         = Guard{verdict.GuardSelf, verdict.Deny, verdict.Critical}
	Session      = Guard{verdict.GuardSession, verdict.Deny, verdict.High}
	Untrusted    = Guard{verdict.GuardUntrusted, verdict.Escalate, verdict.High}
)

// Because returns the guard's decision. The reason goes to the log in clear, so
// it must quote no argument.
func (g Guard) Because(reason string) *verdict.Decision {
	return &verdict.Decision{Verdict: g.verdict, Severity: g.severity, Rule: g.Rule, Reason: reason, Category: "guard"}
}

// Errorf returns the guard's decision as a [Denial].
func (g Guard) Errorf(format string, args ...any) error {
	return Denial{g.Because(fmt.Sprintf(format, args...))}
}

// List spells names for a reason, and cuts a long list short.
func List(names []string) string {
	const most = 50
	list := cmp.Or(strings.Join(names[:min(len(names), most)], ", "), "nothing")
	if len(names) > most {
		list += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return list
}

// BadArgs denies a call for its arguments.
func BadArgs(cause error) *verdict.Decision {
	return Args.Because("The arguments are refused: " + cause.Error() + ".")
}

// NotPublic denies a request for its address.
func NotPublic() *verdict.Decision {
	return Address.Because("The address is not public, and its host and port are not listed, without a wildcard, in hosts or inside.")
}

const budgetPrefix = "budget:"

// OverBudget denies a call for the budget with this id.
func OverBudget(id string, cause error) *verdict.Decision {
	return &verdict.Decision{Severity: verdict.Medium, Rule: BudgetRule(id), Reason: cause.Error(), Category: "budget"}
}

// BudgetRule returns the rule that a budget's decisions name.
func BudgetRule(id string) string { return budgetPrefix + id }

// BudgetOf returns the id of the budget that a rule stands for, or "".
func BudgetOf(rule string) string {
	if id, ok := strings.CutPrefix(rule, budgetPrefix); ok {
		return id
	}
	return ""
}

// A Denial is a decision as an error.
type Denial struct{ Decision *verdict.Decision }

func (d Denial) Error() string { return d.Decision.Reason }

// Of returns the decision that an error about a session or its grant amounts to.
func Of(err error) *verdict.Decision {
	if d, ok := errors.AsType[Denial](err); ok {
		return d.Decision
	}
	r, ok := errors.AsType[*identity.Refusal](err)
	switch {
	case !ok:
		return Fault.Because("The gate could not check the session's grant.")
	case errors.Is(r, identity.ErrWidens):
		return Scope.Because(r.Error())
	}
	return Session.Because(r.Error())
}
