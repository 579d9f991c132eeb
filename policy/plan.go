package policy

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/stilegate/stilegate/policy/internal/outline"
	"github.com/stilegate/stilegate/verdict"
)

// plans makes each Tool on first use, since making all would take time in
// proportion to tools times rules.
type plans struct {
	named  map[string]*namedPlan // every tool that an expression or the catalogue names
	open   []*use                // those that are not confined to named tools
	inside *verdict.Matcher

	// Tools without a name in the policy differ only in whether they are
	// inside, and in which of these tests they pass. They share plans by that.
	patterns []*outline.Test
	unnamed  atomic.Pointer[map[string]*Tool]
}

type namedPlan struct {
	tool atomic.Pointer[Tool]
	uses []*use
}

const maxUnnamedPlans = 1024

// Tool returns what applies to the calls of a tool. It is never nil.
func (p *Policy) Tool(name string) *Tool {
	named := p.plans.named[name]
	if named == nil {
		return p.unnamedTool(name)
	}
	if named.tool.Load() == nil {
		named.tool.CompareAndSwap(nil, p.plan(name, named.uses))
	}
	return named.tool.Load()
}

func (p *Policy) unnamedTool(name string) *Tool {
	profile := append(make([]byte, 0, 64), byte(outline.Is(p.plans.inside.Tool(name))))
	for _, t := range p.plans.patterns {
		profile = append(profile, byte(t.OnText(name)))
	}
	known := p.plans.unnamed.Load()
	t := (*known)[string(profile)]
	if t == nil {
		if t = p.plan(name, nil); len(*known) < maxUnnamedPlans {
			more := maps.Clone(*known)
			more[string(profile)] = t
			p.plans.unnamed.CompareAndSwap(known, &more)
		}
	}
	return t
}

func (c *compiler) indexTools() {
	named := map[string]*namedPlan{}
	add := func(name string) *namedPlan {
		if named[name] == nil {
			named[name] = &namedPlan{}
		}
		return named[name]
	}
	for name := range c.catalogue {
		add(name)
	}
	for _, m := range c.mentions {
		add(m.name)
	}
	for _, at := range c.sites {
		for _, t := range at.outline.Tests {
			if t.Field == "tool" && t.Op != outline.In {
				c.plans.patterns = append(c.plans.patterns, t)
			} else if t.Field == "tool" {
				for _, name := range t.Texts() {
					add(name)
					c.mentions = append(c.mentions, mention{name: name, node: at.node, site: at, at: t.At})
				}
			}
		}
		if tools, confined := at.tools(); confined {
			for _, name := range tools {
				add(name).uses = append(add(name).uses, at.use)
			}
		} else {
			c.plans.open = append(c.plans.open, at.use)
		}
	}
	c.toolNames = slices.Sorted(maps.Keys(named))
	for name := range builtins {
		add(name)
	}
	order := func(a, b *outline.Test) int {
		return cmp.Or(cmp.Compare(a.Op, b.Op), slices.Compare(a.Texts(), b.Texts()))
	}
	slices.SortFunc(c.plans.patterns, order)
	c.plans.patterns = slices.CompactFunc(c.plans.patterns, func(a, b *outline.Test) bool { return order(a, b) == 0 })
	c.plans.named = named
	c.plans.unnamed.Store(&map[string]*Tool{})
}

// tools lists the only tools for which the expression reads anything, if it can.
func (u *use) tools() ([]string, bool) {
	if tools, confined := u.context.Only("tool"); confined {
		return tools, true
	}
	return u.cond.Only("tool")
}

func (p *Policy) plan(name string, own []*use) *Tool {
	t := &Tool{policy: p, inside: p.plans.inside.Tool(name), facts: map[string]bool{}}
	if e := p.catalogue[name]; e != nil {
		t.entry = *e
	}
	// The gate reads the arguments of a built-in tool as surely as a rule does.
	for _, given := range builtins[cmp.Or(t.as, name)].given {
		t.keys = t.keys.add([]string{cmp.Or(t.from[given.name], given.name)})
	}
	for _, u := range slices.Concat(own, p.plans.open) {
		if u.context.Admits("tool", name) && u.cond.Admits("tool", name) {
			t.include(u, name, p.remembered)
			t.noteDisguises(u, name)
		}
	}
	t.budgets = reaching(p.budgets, name, func(b *budget) *use { return b.when })
	t.sources = reaching(p.sources, name, func(s *source) *use { return s.when })
	t.memos = reaching(p.memos, name, func(m *memo) *use { return m.when })
	slices.SortFunc(t.lookups, func(a, b lookup) int {
		return cmp.Or(strings.Compare(a.table, b.table), strings.Compare(a.source, b.source))
	})
	t.lookups = slices.CompactFunc(t.lookups, func(a, b lookup) bool { return a.table == b.table && a.source == b.source })
	return t
}

func reaching[T any](all []T, tool string, when func(T) *use) []T {
	var some []T
	for _, x := range all {
		if when(x).reach().Admits("tool", tool) {
			some = append(some, x)
		}
	}
	return some
}

// include notes what an expression reads when the tool has this name.
func (t *Tool) include(u *use, name string, tables []string) {
	t.readsArgs, t.readsResult = t.readsArgs || u.args, t.readsResult || u.result
	for _, r := range u.reads {
		if !r.Guard.Admits("tool", name) {
			continue
		}
		switch variable, key := r.Path[0], r.Path[1]; variable {
		case "args":
			t.keys = t.keys.add(r.Path[1:])
		case "facts":
			t.facts[key], t.allFacts = true, t.allFacts || key == outline.Any
		case "session":
			t.readsCalls = t.readsCalls || key == "calls" || key == outline.Any
			if !u.after {
				t.lookups = append(t.lookups, lookupsOf(r, u, tables)...)
			}
		}
	}
}
