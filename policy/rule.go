package policy

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stilegate/stilegate/policy/internal/expr"
	"github.com/stilegate/stilegate/policy/internal/outline"
	"github.com/stilegate/stilegate/policy/internal/strict"
	"github.com/stilegate/stilegate/verdict"
)

// A Rule is one rule of a policy, as it is written, with its defaults filled in.
type Rule struct {
	ID        string            `json:"id"`
	When      string            `json:"when,omitempty"` // "" is always
	Verdict   verdict.Verdict   `json:"verdict"`
	Reason    string            `json:"reason"`
	Severity  verdict.Severity  `json:"severity"`
	Category  string            `json:"category,omitempty"`
	Hazards   []string          `json:"hazards,omitempty"`
	Freezes   verdict.Extent    `json:"freezes,omitzero"`
	Approvers []Approvers       `json:"approvers,omitempty"`
	Set       map[string]string `json:"set,omitempty"` // CEL, by argument
	Timeout   time.Duration     `json:"timeout,omitempty"`
	Notify    []string          `json:"notify,omitempty"`
	Line      int               `json:"line"`
	// Fast reports whether the decision tree runs all of the condition, and
	// leaves none of it to cel-go's interpreter.
	Fast bool `json:"fast"`
}

// A rule is a Rule ready to decide.
type rule struct {
	decision *verdict.Decision
	*Rule
	when     *use
	sets     []assignment        // those that depend on the call
	terms    *verdict.Conditions // those that do not; nil if the rule has no conditions
	failures atomic.Pointer[[]failure]
}

var (
	verdictWords = []string{"allow", "conditional", "escalate", "deny", "freeze"}
	severityOf   = map[verdict.Verdict]verdict.Severity{
		verdict.Escalate: verdict.Medium, verdict.Deny: verdict.Medium, verdict.Freeze: verdict.Critical,
	}
)

// Rules returns the rules in file order.
func (p *Policy) Rules() []Rule { return p.rules }

// RulesFor returns, in file order, the rules that can apply to an agent: those
// that its id, role and level do not rule out.
func (p *Policy) RulesFor(agent verdict.Agent) []Rule {
	var rules []Rule
	for _, r := range p.written {
		if r.when.reach().Eval(func(t *outline.Test) outline.Truth { return ofAgent(t, &agent) }) != outline.No {
			rules = append(rules, *r.Rule)
		}
	}
	return rules
}

func ofAgent(t *outline.Test, agent *verdict.Agent) outline.Truth {
	switch t.Field {
	case "agent.id":
		return t.OnText(agent.ID)
	case "agent.role":
		return t.OnText(agent.Role)
	case "agent.level":
		return t.On(float64(agent.Level))
	default:
		return outline.Maybe
	}
}

func (c *compiler) readDefault(n strict.Node) {
	d := verdict.Decision{Rule: verdict.RuleDefault, Policy: c.id}
	n.Enum(&d.Verdict, "allow", "escalate", "deny")
	d.Severity, d.Reason = severityOf[d.Verdict], defaultReasons[d.Verdict]
	c.fallback = d
}

func (c *compiler) readRules(n strict.Node) {
	items, seen := n.List(), ids{}
	c.rules, c.whenOf = make([]Rule, len(items)), make(map[*rule]*site, len(items))
	for i, item := range items {
		r := &rule{Rule: &c.rules[i]}
		c.readRule(r, item, seen)
		c.written = append(c.written, r)
	}
}

func (c *compiler) readRule(r *rule, n strict.Node, seen ids) {
	f := n.Fields("a rule", "id", "when", "verdict", "reason", "severity", "category", "hazards", "conditions", "approvers", "freezes")
	r.ID, r.Line = seen.read(f.Need("id"), "rule id"), n.Line()
	if r.ID == verdict.RuleDefault || strings.HasPrefix(r.ID, "guard:") || strings.HasPrefix(r.ID, "budget:") {
		f.Get("id").Fail(fmt.Sprintf("the id %q is the gate's own", r.ID), `choose one that is not "default" and starts with neither "guard:" nor "budget:"`)
	}
	known := f.Need("verdict").Enum(&r.Verdict, verdictWords...)
	if at := c.expression(f.Get("when"), condition(slot{tree: true, benign: r.Verdict == verdict.Allow})); at != nil {
		r.when, r.When, c.whenOf[r] = at.use, strings.TrimSpace(at.source), at
	}
	r.Reason, r.Category, r.Severity = f.Get("reason").Text(), word(f.Get("category")), severityOf[r.Verdict]
	f.Get("severity").Enum(&r.Severity, "low", "medium", "high", "critical")
	for _, item := range f.Get("hazards").List() {
		name := item.Text()
		if _, declared := c.hazards[name]; !declared && name != "" {
			item.Fail(fmt.Sprintf("unknown hazard %q", name), item.Suggest(name, c.hazardNames, "describe it under hazards, at the top level"))
		}
		r.Hazards = append(r.Hazards, name)
	}
	only := func(key string, verdicts ...verdict.Verdict) strict.Node {
		if known && f.Get(key).Given() && !slices.Contains(verdicts, r.Verdict) {
			f.Get(key).Fail(fmt.Sprintf("%s has no effect in a rule whose verdict is %s", key, r.Verdict), fmt.Sprintf("remove it, or make the verdict %s", verdicts[0]))
		}
		return f.Get(key)
	}
	only("freezes", verdict.Freeze).Enum(&r.Freezes, "session", "agent", "role", "fleet")
	c.readConditions(r, only("conditions", verdict.Conditional, verdict.Escalate))
	c.readApprovers(r, only("approvers", verdict.Escalate))
}

// rankRules puts the rules in the tree's order, and returns their conditions.
func (c *compiler) rankRules() []*expr.Condition {
	c.ranked = slices.SortedStableFunc(slices.Values(c.written), func(a, b *rule) int {
		switch {
		case a.Verdict.Stricter(b.Verdict):
			return -1
		case b.Verdict.Stricter(a.Verdict):
			return 1
		}
		return 0
	})
	conditions := make([]*expr.Condition, len(c.ranked))
	for i, r := range c.ranked {
		if at := c.whenOf[r]; at != nil {
			conditions[i] = at.condition
		}
		r.Fast = conditions[i].Fast()
	}
	return conditions
}

func (c *compiler) prepareDecisions() {
	c.decisions = make([]verdict.Decision, 1+len(c.ranked))
	c.decisions[0] = c.fallback
	for i, r := range c.ranked {
		if r.Reason == "" {
			r.Reason = describe(r.Rule, c.whenOf[r])
		}
		r.decision = &c.decisions[1+i]
		*r.decision = verdict.Decision{
			Verdict: r.Verdict, Severity: r.Severity, Freezes: r.Freezes,
			Rule: r.ID, Reason: r.Reason, Category: r.Category, Policy: c.id,
		}
	}
}
