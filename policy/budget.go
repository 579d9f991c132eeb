package policy

import (
	"fmt"
	"strings"

	"cel.dev/cel-go/common/types"
	"github.com/quagmt/udecimal"

	"github.com/stilegate/stilegate/policy/internal/strict"
	"github.com/stilegate/stilegate/verdict"
)

// A budget is a cap, and how to tell what a call asks of it.
type budget struct {
	verdict.Budget
	when, key, amount *use
}

const unitCalls = "calls"

var maxAmount = udecimal.MustParse("1000000000000000000")

// A ChargeError says that what a call asks of a budget cannot be worked out,
// which denies the call. It holds nothing of the arguments.
type ChargeError struct {
	Budget string // its id
	Part   string // "condition", "key" or "amount"
	Err    error
}

func (e *ChargeError) Error() string {
	return fmt.Sprintf("the %s of budget %s cannot be worked out: %v", e.Part, e.Budget, e.Err)
}

// Budgets returns the budgets in file order. Their units are in lower case.
func (p *Policy) Budgets() []*verdict.Budget { return p.caps }

func (c *compiler) readBudgets(n strict.Node) {
	seen := ids{}
	for _, item := range n.List() {
		f := item.Fields("a budget", "id", "when", "key", "amount", "unit", "cap", "per", "window")
		b := &budget{when: c.use(f.Get("when"), condition(slot{}))}
		b.ID, b.Unit = seen.read(f.Need("id"), "budget id"), strings.ToLower(word(f.Get("unit")))
		b.Cap, b.Window = readAmount(f.Need("cap")), f.Get("window").Duration()
		f.Need("per").Enum(&b.Per, "task", "session", "agent", "role", "fleet")
		b.key = c.use(f.Get("key"), slot{when: b.when})
		b.amount = c.use(f.Get("amount"), slot{when: b.when, gives: "a number", kinds: []types.Kind{types.IntKind, types.UintKind, types.DoubleKind}})
		if b.Unit == "" && b.amount == nil {
			b.Unit = unitCalls
		}
		c.budgets, c.caps = append(c.budgets, b), append(c.caps, &b.Budget)
	}
}

// readAmount reads a decimal from its text, so that no float rounds it.
func readAmount(n strict.Node) verdict.Amount {
	text := n.Decimal()
	amount, err := udecimal.Parse(text)
	if text != "" && (err != nil || amount.IsNeg() || amount.Cmp(maxAmount) > 0) {
		n.Fail("an amount must be from 0 to 1e18, with at most 19 decimal places", "")
	}
	return amount
}

// Charges appends to buf what the action asks of each budget that applies to
// it. Its error is a [*ChargeError].
func (t *Tool) Charges(a *verdict.Action, buf []verdict.Charge) ([]verdict.Charge, error) {
	for _, b := range t.budgets {
		applies, err := b.when.holds(a, nil)
		if err != nil {
			return nil, &ChargeError{b.ID, "condition", err}
		}
		if !applies {
			continue
		}
		charge := verdict.Charge{Budget: &b.Budget}
		if b.key != nil {
			if charge.Key, err = b.keyFor(a); err != nil {
				return nil, &ChargeError{b.ID, "key", err}
			}
		}
		switch {
		case b.amount != nil:
			if charge.Amount, err = b.amountFor(a); err != nil {
				return nil, &ChargeError{b.ID, "amount", err}
			}
		case b.Unit == unitCalls:
			charge.Amount = udecimal.One
		default:
			charge.Metered = true
		}
		buf = append(buf, charge)
	}
	return buf, nil
}

// keyFor takes a key that is just an argument straight from the action, which
// saves an allocation.
func (b *budget) keyFor(a *verdict.Action) (string, error) {
	if text, ok := a.Args[b.key.arg].(string); ok && b.key.arg != "" {
		return text, nil
	}
	return keyOf(b.key.program, a, nil)
}

// amountFor does likewise, which also keeps every digit of the argument.
func (b *budget) amountFor(a *verdict.Action) (verdict.Amount, error) {
	if v, ok := a.Args[b.amount.arg]; ok && b.amount.arg != "" {
		return verdict.AmountOf(v)
	}
	v, err := b.amount.program.Value(a, nil)
	if err != nil {
		return verdict.Amount{}, err
	}
	return verdict.AmountOf(v)
}

// Metered returns an empty charge on each metered budget of a unit that counts
// the action, for usage that is reported outside any call. A condition that
// fails counts it. Budgets with a key are left out: they belong to calls.
func (p *Policy) Metered(unit string, a *verdict.Action) []verdict.Charge {
	var charges []verdict.Charge
	for _, b := range p.budgets {
		if b.amount != nil || b.key != nil || b.Unit == unitCalls || !strings.EqualFold(b.Unit, unit) {
			continue
		}
		if applies, err := b.when.holds(a, nil); applies || err != nil {
			charges = append(charges, verdict.Charge{Budget: &b.Budget, Metered: true})
		}
	}
	return charges
}
