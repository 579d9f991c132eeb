package verdict

import "time"

// A Budget is a cap on what calls may spend.
type Budget struct {
	ID     string
	Unit   string // "calls", "tokens", a currency, or any other word
	Cap    Amount
	Per    Extent
	Window time.Duration // 0 means for good
}

// A Charge is what one call asks of one budget.
type Charge struct {
	Budget *Budget
	Key    string // the value of the budget's key; empty if it has none
	Amount Amount
	// Metered marks a budget that is charged by usage known only afterwards,
	// such as tokens. Amount is then an estimate, which may be zero, and the
	// call needs something to be left.
	Metered bool
}
