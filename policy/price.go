package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/policy/internal/strict"
	"github.com/stilegate/stilegate/verdict"
)

// A Price is what a million tokens of a model cost.
type Price struct {
	Unit       string         `json:"unit"` // the money, in lower case, as budgets name it
	Input      verdict.Amount `json:"input"`
	Output     verdict.Amount `json:"output"`
	CacheRead  verdict.Amount `json:"cache_read"`
	CacheWrite verdict.Amount `json:"cache_write"`
}

type modelPrice struct {
	Price
	models *verdict.Matcher // in its tools
	rank   int
}

// Price returns the price of a model: the entry with its very name, or else the
// longest pattern that matches it.
func (p *Policy) Price(model string) (Price, bool) {
	for i := range p.prices {
		if p.prices[i].models.Tool(model) {
			return p.prices[i].Price, true
		}
	}
	return Price{}, false
}

// PricesIn reports whether any model has a price in the unit.
func (p *Policy) PricesIn(unit string) bool {
	return slices.ContainsFunc(p.prices, func(m modelPrice) bool { return m.Unit == unit })
}

func (c *compiler) readPrices(n strict.Node) {
	for _, e := range n.Entries() {
		f := e.Value.Fields("a price", "unit", "input", "output", "cache_read", "cache_write")
		p := Price{
			Unit:  cmp.Or(strings.ToLower(word(f.Get("unit"))), "usd"),
			Input: readAmount(f.Need("input")), Output: readAmount(f.Need("output")),
		}
		orInput := func(n strict.Node) verdict.Amount {
			if !n.Given() {
				return p.Input
			}
			return readAmount(n)
		}
		p.CacheRead, p.CacheWrite = orInput(f.Get("cache_read")), orInput(f.Get("cache_write"))
		pattern := word(e.Key)
		models, err := verdict.Scope{Tools: []string{pattern}}.Compile()
		if err != nil {
			e.Key.Fail("this is not a model's name, or a pattern of names", "")
		}
		rank := len(strings.ReplaceAll(pattern, "*", ""))
		if !strings.Contains(pattern, "*") {
			rank += maxWord
		}
		c.prices = append(c.prices, modelPrice{p, models, rank})
	}
	slices.SortStableFunc(c.prices, func(a, b modelPrice) int { return b.rank - a.rank })
}
