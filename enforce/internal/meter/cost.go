package meter

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"golang.org/x/text/currency"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// Counts reports whether a budget's unit is one that calls to models use up:
// tokens or money. The error says why this call's share cannot be told.
func (r *Request) Counts(unit string) (bool, error) {
	if _, priced := r.priceIn(unit); priced {
		return true, nil
	}
	if _, err := currency.ParseISO(unit); err != nil && unit != perToken.Unit && !r.policy.PricesIn(unit) {
		return false, nil
	}
	return true, cmp.Or(r.untold, fmt.Errorf(
		"the model has no price in %s, so its cost cannot be told: use a model that the policy's prices list", unit))
}

func (r *Request) priceIn(unit string) (policy.Price, bool) {
	for _, price := range r.prices {
		if price.Unit == unit {
			return price, true
		}
	}
	return policy.Price{}, false
}

// A Purse is a charge in a unit that counts, and what is left of its budget.
type Purse struct {
	Charge *verdict.Charge
	Left   verdict.Amount
}

// Reserve fits the request into its purses, and sets each charge to the most
// that it can then cost. It returns the body to send in place of text.
func (r *Request) Reserve(purses []Purse, text string) (string, error) {
	if r.reserved = len(purses) > 0; !r.reserved {
		return text, nil
	}
	cost := func(u usage, p Purse) verdict.Amount {
		price, _ := r.priceIn(p.Charge.Budget.Unit)
		return u.cost(price)
	}
	r.fit(func(u usage) bool {
		return !slices.ContainsFunc(purses, func(p Purse) bool { return cost(u, p).Cmp(p.Left) > 0 })
	})
	for _, p := range purses {
		p.Charge.Amount = cost(r.estimate(), p)
	}
	return r.rewrite(text)
}

// Costs yields what to charge in each unit, once reading has stopped. A request
// that the server turned down has used nothing.
func (r *Request) Costs(yield func(unit string, amount verdict.Amount) bool) {
	var u usage
	var reported bool
	if r.reply != nil {
		u, reported = r.reply.used()
	}
	for _, price := range r.prices {
		if !reported && !r.reserved || !yield(price.Unit, u.cost(price)) {
			return
		}
	}
}

// An API refuses a limit above its model's own, which the gate does not know.
// So a request without one gets none if the longest answer can be paid, and
// otherwise at most one that current models take.
const (
	longestAnswer = 128_000
	usualLimit    = 16_384
)

// estimate returns the usage to reserve: all of the output that is allowed.
func (r *Request) estimate() usage {
	if r.limit == 0 && r.api.limits != nil {
		return r.upTo(usualLimit)
	}
	return r.upTo(r.limit)
}

func (r *Request) upTo(limit int64) usage { return usage{Input: r.input, Output: limit * r.answers} }

// fit lowers the output limit to what is payable. If the shortest answer is
// not, the estimate is of that one.
func (r *Request) fit(payable func(usage) bool) {
	if r.api.limits == nil || r.api.signed {
		return
	}
	want := r.limit
	if want == 0 {
		want = longestAnswer
	}
	most := int64(sort.Search(int(min(want, 1<<30)), func(n int) bool {
		return !payable(r.upTo(int64(n) + 1))
	}))
	if most == want {
		return
	}
	if r.limit == 0 {
		most = min(most, usualLimit)
	}
	least := r.api.least
	if _, budget := r.thinking(); budget > 0 {
		least = minThinking + 1
	}
	r.limit, r.lowered = min(max(most, least), want), true
}
