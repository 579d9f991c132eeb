package policy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/policy/internal/strict"
	"github.com/stilegate/stilegate/verdict"
)

// An assignment is one entry of a rule's `set`.
type assignment struct {
	arg   string
	value *use
}

func (c *compiler) readConditions(r *rule, n strict.Node) {
	if n.Empty() {
		return
	}
	f := n.Fields("conditions", "set", "timeout", "notify")
	r.Timeout, r.Notify, r.Set = f.Get("timeout").Duration(), f.Get("notify").Texts(), map[string]string{}
	r.terms, c.hasConditions = &verdict.Conditions{Timeout: r.Timeout, Notify: r.Notify}, true
	for _, e := range f.Get("set").Entries() {
		if at := c.expression(e.Value, slot{when: r.when}); at != nil {
			r.Set[e.Name] = strings.TrimSpace(at.source)
			r.sets = append(r.sets, assignment{e.Name, at.use})
			at.sets = &e
		}
	}
}

// fixConstants works out, once, each `set` that does not depend on the call.
func (c *compiler) fixConstants() {
	values := map[*use]any{}
	for _, at := range c.sites {
		if at.sets != nil && at.outline.Constant {
			v, err := at.program.Value(&verdict.Action{}, nil)
			if values[at.use] = v; err != nil {
				at.node.FailAt(0, fmt.Sprintf("this has no value: %v", err), "")
			}
		}
	}
	for _, r := range c.written {
		r.sets = slices.DeleteFunc(r.sets, func(s assignment) bool {
			v, constant := values[s.value]
			if constant {
				if r.terms.Set == nil {
					r.terms.Set = map[string]any{}
				}
				r.terms.Set[s.arg] = v
			}
			return constant
		})
	}
}

// withConditions adds the conditions of every rule that matches. Those of a
// rule that fails count too, or an error would lift them.
func (p *Policy) withConditions(a *verdict.Action, d verdict.Decision) verdict.Decision {
	rules := make([]*rule, 0, 8)
	p.tree.Each(a, func(i int, _ error) bool {
		if r := p.ranked[i]; r.terms != nil {
			rules = append(rules, r)
		}
		return p.ranked[i].Verdict != verdict.Allow
	})
	switch {
	case len(rules) == 0:
	case len(rules) == 1 && len(rules[0].sets) == 0:
		d.Conditions = rules[0].terms
	default:
		m := merger{Conditions: &verdict.Conditions{}}
		for _, r := range rules {
			if err := m.add(r, a); err != nil {
				d = *r.decision
				d.Verdict, d.Severity = verdict.Deny, max(d.Severity, severityOf[verdict.Deny])
				d.Reason = fmt.Sprintf("Rule %s %v.", r.ID, err)
				return d
			}
		}
		d.Conditions = m.Conditions
	}
	return d
}

type merger struct {
	*verdict.Conditions
	setBy map[string]string // rule by argument
}

func (m *merger) add(r *rule, a *verdict.Action) error {
	if r.Timeout > 0 && (m.Timeout == 0 || r.Timeout < m.Timeout) {
		m.Timeout = r.Timeout
	}
	for _, whom := range r.Notify {
		if !slices.Contains(m.Notify, whom) {
			m.Notify = append(m.Notify, whom)
		}
	}
	for _, arg := range slices.Sorted(maps.Keys(r.terms.Set)) {
		if err := m.set(r, arg, r.terms.Set[arg]); err != nil {
			return err
		}
	}
	for _, s := range r.sets {
		v, err := s.value.program.Value(a, nil)
		if err != nil {
			return fmt.Errorf("could not set %s: %w", s.arg, err)
		}
		if err := m.set(r, s.arg, v); err != nil {
			return err
		}
	}
	return nil
}

func (m *merger) set(r *rule, arg string, v any) error {
	if old, taken := m.Set[arg]; taken && !sameJSON(old, v) {
		return fmt.Errorf("and rule %s set %s to different values", m.setBy[arg], arg)
	}
	if m.Set == nil {
		m.Set, m.setBy = map[string]any{}, map[string]string{}
	}
	m.Set[arg], m.setBy[arg] = v, r.ID
	return nil
}

// sameJSON compares values as the tool would get them, so 1 is 1.0.
func sameJSON(a, b any) bool {
	x, errA := json.Marshal(a)
	y, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(x, y)
}
