package meter

import (
	"sort"

	"github.com/quagmt/udecimal"
	"golang.org/x/text/currency"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// Usage counts tokens by what they cost. No token is in two of its fields.
type Usage struct{ Input, CacheRead, CacheWrite, Output int64 }

var (
	million   = udecimal.MustFromUint64(1e6, 0)
	millionth = udecimal.MustFromUint64(1, 6)
	// Tokens is the price at which a cost is the number of tokens.
	Tokens = policy.Price{Unit: "tokens", Input: million, Output: million, CacheRead: million, CacheWrite: million}
)

// Cost returns the usage in the price's unit.
func (u Usage) Cost(p policy.Price) verdict.Amount {
	return p.Input.Mul64(uint64(u.Input)).Add(p.CacheRead.Mul64(uint64(u.CacheRead))).
		Add(p.CacheWrite.Mul64(uint64(u.CacheWrite))).Add(p.Output.Mul64(uint64(u.Output))).Mul(millionth)
}

// IsMoney reports whether a budget's unit is one in which models have a price.
func IsMoney(p *policy.Policy, unit string) bool {
	_, err := currency.ParseISO(unit)
	return err == nil || p.PricesIn(unit)
}

// A Purse is what is left of a budget, and the model's price in its unit.
type Purse struct {
	Price policy.Price
	Left  verdict.Amount
}

// An API refuses a limit above its model's own, which the gate does not know.
// So a request without one gets none if the longest answer can be paid, and
// otherwise at most one that current models take.
const (
	longestAnswer = 128_000
	usualLimit    = 16_384
)

// Estimate returns the usage to reserve: all of the output that is allowed.
func (r *Request) Estimate() Usage {
	if r.limit == 0 && r.api.limits != nil {
		return r.upTo(usualLimit)
	}
	return r.upTo(r.limit)
}

func (r *Request) upTo(limit int64) Usage { return Usage{Input: r.input, Output: limit * r.answers} }

// Fit lowers the output limit to what every purse can pay. If they cannot pay
// for the shortest answer, the estimate is of that one.
func (r *Request) Fit(purses []Purse) {
	if r.api.limits == nil {
		return
	}
	want := r.limit
	if want == 0 {
		want = longestAnswer
	}
	most := int64(sort.Search(int(min(want, 1<<30)), func(n int) bool {
		for _, p := range purses {
			if r.upTo(int64(n)+1).Cost(p.Price).Cmp(p.Left) > 0 {
				return true
			}
		}
		return false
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
