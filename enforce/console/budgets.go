package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/verdict"
)

const barsPerBudget = 20

type budgetCard struct {
	*verdict.Budget
	Bars   []bar // fullest first
	Others int
}

type bar struct {
	budget.Usage
	Percent float64 // of the cap, counting what is leased
}

func (c *console) budgets(v *visit, _ *frame) (any, error) {
	rows, err := c.gate.Usage(v.Context())
	if err != nil {
		return nil, err
	}
	owner := strings.ToLower(strings.TrimSpace(v.Form.Get("q")))
	bars := map[string][]bar{}
	for _, u := range rows {
		b := bar{u, 100}
		if !u.Cap.IsZero() {
			b.Percent = 100 * u.Used.Add(u.Leased).InexactFloat64() / u.Cap.InexactFloat64()
		}
		if strings.Contains(strings.ToLower(u.Owner), owner) {
			bars[u.Budget] = append(bars[u.Budget], b)
		}
	}
	var cards []budgetCard
	for _, b := range c.gate.Policy().Budgets() {
		all := bars[b.ID]
		slices.SortStableFunc(all, func(x, y bar) int { return cmp.Compare(y.Percent, x.Percent) })
		n := min(len(all), barsPerBudget)
		cards = append(cards, budgetCard{b, all[:n], len(all) - n})
	}
	return cards, nil
}

// Period spells the window without its zero parts.
func (b budgetCard) Period() string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(b.Window.String())
}

// grouped puts commas between the thousands of a number that is not negative.
func grouped(number any) string {
	s := fmt.Sprint(number)
	whole, _, _ := strings.Cut(s, ".")
	for at := len(whole) - 3; at > 0; at -= 3 {
		s = s[:at] + "," + s[at:]
	}
	return s
}
