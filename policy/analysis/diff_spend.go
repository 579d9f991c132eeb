package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/analysis/internal/logic"
	"github.com/stilegate/stilegate/policy/internal/written"
	"github.com/stilegate/stilegate/verdict"
)

func (m *model) budgets() map[string]written.Budget {
	byID := map[string]written.Budget{}
	for _, b := range m.parts.Budgets {
		byID[b.ID] = b
	}
	return byID
}

// chargeable holds for what b can charge to a budget. Usage can also be
// reported outside any call.
func (c *comparison) chargeable(b written.Budget) *logic.Formula {
	return logic.Or(logic.And(c.letThrough(), c.admitted), logic.And(logic.Is(metered(b) && c.cause == ""), c.b.tool("")))
}

// caps compares the budgets' limits. Spending belongs to a budget's id and per.
func (c *comparison) caps() {
	now := c.b.budgets()
	for _, was := range c.a.parts.Budgets {
		is, kept := now[was.ID]
		w := fromTo("its cap", capOf(was).String(), capOf(is).String())
		switch {
		case !kept:
			w = wording{"is removed, with its cap of " + capOf(was).String(), "is added, with a cap of " + capOf(was).String()}
		case is.Per != was.Per:
			w = wording{wider: w.wider + ", and its spending starts from zero"}
		case is.Unit != was.Unit && (was.Amount == "" || is.Amount == ""): // beside an amount it is only a word
			w.narrower = ""
		case is.Cap.Cmp(was.Cap) <= 0 && (is.Window == 0 || was.Window != 0 && is.Window >= was.Window):
			continue
		}
		if c.b.Possible(c.a.Cond(was.When).Applies(), c.chargeable(was)) {
			c.widens("budgets", was.ID, w)
		}
	}
}

// charges compares what calls cost.
func (c *comparison) charges() {
	now := c.b.budgets()
	for _, was := range c.a.parts.Budgets {
		is, kept := now[was.ID]
		if !kept {
			continue
		}
		before, after := c.a.Cond(was.When), c.b.Cond(is.When)
		for _, part := range [][3]string{{"its key", was.Key, is.Key}, {"its amount", was.Amount, is.Amount}} {
			if c.a.Spelling(part[1]) != c.b.Spelling(part[2]) {
				w := wording{wider: fromTo(part[0], cmp.Or(part[1], "none"), cmp.Or(part[2], "none")).wider}
				c.check("budgets", was.ID, w, before.Applies(), c.chargeable(was), c.b.Flag("unsure"))
			}
		}
		switch {
		case before == after:
		case c.check("budgets", was.ID, wording{"some calls no longer count", "more calls count"}, logic.And(before.Applies(), after.False), c.chargeable(was)):
		case c.check("budgets", was.ID, wording{wider: "some calls that it denied, since its condition failed, now run"},
			before.Fails(), after.True, c.letThrough(), c.admitted):
		case c.b.Possible(c.b.tool(""), after.True, logic.Not(before.True)) && c.b.runsCommands():
			c.check("budgets", was.ID, wording{wider: "counts a command line once, where it counted each command in it"},
				c.b.tool(builtins...), before.True, c.chargeable(was))
		}
	}
}

func (m *model) runsCommands() bool {
	return slices.ContainsFunc(m.names, func(name string) bool { return len(m.roles[name].scope.Scope().Commands) > 0 })
}

// prices tries one name for each pattern, and for each overlap of two.
func (c *comparison) prices() {
	patterns := sorted(c.a.parts.Models, c.b.parts.Models)
	wild := slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return !strings.Contains(p, "*") })
	for i, p := range wild {
		for _, q := range wild[:i] {
			patterns = append(patterns, matcher(Tools.with(p)).Meet(matcher(Tools.with(q))).Scope().Tools...)
		}
	}
	spent := map[string]bool{}
	for _, b := range c.a.parts.Budgets {
		spent[b.Unit] = spent[b.Unit] || metered(b)
	}
	for _, pattern := range sorted(patterns) {
		name := strings.NewReplacer(`\\`, `\`, `\*`, "*", `\`, "", "*", "\x00").Replace(pattern)
		was, had := c.a.policy.Price(name)
		is, has := c.b.policy.Price(name)
		switch {
		case !had && has && spent[is.Unit]:
			c.widens("prices", pattern, wording{"gets a price, and was refused for having none", "has no price, and so is refused"})
		case had && !has && spent[was.Unit] && !c.b.policy.PricesIn(was.Unit):
			c.report(MayWiden, "prices", pattern, wording{wider: "loses its price, and nothing has one in " + was.Unit}, "")
		case had && has && (was.Unit != is.Unit || cheaper(is, was)):
			c.widens("prices", pattern, fromTo("its price", spellPrice(was), spellPrice(is)))
		}
	}
}

func rates(p policy.Price) []verdict.Amount {
	return []verdict.Amount{p.Input, p.Output, p.CacheRead, p.CacheWrite}
}

func cheaper(p, than policy.Price) bool {
	return !slices.EqualFunc(rates(p), rates(than), func(a, b verdict.Amount) bool { return a.Cmp(b) >= 0 })
}

func spellPrice(p policy.Price) string {
	return fmt.Sprintf("%s/%s (cached %s/%s) %s", p.Input, p.Output, p.CacheRead, p.CacheWrite, p.Unit)
}
