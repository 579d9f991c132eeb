package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/stilegate/stilegate/policy/internal/outline"
	"github.com/stilegate/stilegate/policy/internal/strict"
)

// A mention is a tool's name outside the catalogue.
type mention struct {
	name    string
	node    strict.Node
	granted bool  // a role lists it
	site    *site // the expression that it is in, if any
	at      int   // where in it
}

// lintCounts looks at the names in session.calls, where a wrong one counts 0 for
// good. It adds them to the mentions.
func (c *compiler) lintCounts() {
	judgedAs := map[string]string{}
	for name, e := range c.catalogue {
		if e.as != "" && e.as != name {
			judgedAs[e.as] = max(judgedAs[e.as], name)
		}
	}
	for _, at := range c.sites {
		counted := map[string]int{}
		for _, r := range at.reads {
			if len(r.Path) == 3 && r.Path[0] == "session" && r.Path[1] == "calls" && r.Path[2] != outline.Any {
				counted[r.Path[2]] = r.At
			}
		}
		for _, name := range slices.Sorted(maps.Keys(counted)) {
			c.mentions = append(c.mentions, mention{name: name, node: at.node, site: at, at: counted[name]})
			own := judgedAs[name]
			if _, both := counted[own]; own != "" && !both {
				at.node.WarnAt(counted[name], fmt.Sprintf("calls of %s are counted under that name, not as %s", own, name),
					fmt.Sprintf("add session.calls[%q]", own))
			}
		}
	}
}

// lintToolNames warns of a name that is one slip from a better attested one.
func (c *compiler) lintToolNames() {
	const certain, granted = 1 << 30, 1 << 20
	weight := map[string]int{}
	for _, m := range c.mentions {
		if weight[m.name]++; m.granted {
			weight[m.name] = max(weight[m.name], granted)
		}
	}
	for name := range c.catalogue {
		weight[name] = certain
	}
	for name := range builtins {
		weight[name] = certain
	}
	// A name that a role lists yields only to a certain one.
	certainNames := sync.OnceValue(func() *neighbours { return neighboursOf(weight, certain) })
	attestedNames := sync.OnceValue(func() *neighbours { return neighboursOf(weight, 2) })
	for _, m := range c.mentions {
		w := weight[m.name]
		// A name that a role lists is doubted only if nothing else bears it out.
		if w == certain || w > granted {
			continue
		}
		meant, others := "", attestedNames
		if w == granted {
			others = certainNames
		}
		for other := range others().near(m.name) {
			better := weight[other] == certain || weight[other] >= granted && w < granted || w == 1
			if better && isSlip(m.name, other) && (meant == "" || other < meant) && !c.namedTogether(m, other) {
				meant = other
			}
		}
		if meant != "" {
			m.node.WarnAt(m.at, fmt.Sprintf("the tool %q is very like %q", m.name, meant), "correct it, or list it under tools if it is another tool")
		}
	}
}

// namedTogether reports whether a mention stands in a list or condition
// beside the other name, which shows that the author knows of both.
func (c *compiler) namedTogether(m mention, other string) bool {
	if m.site != nil {
		return strings.Contains(m.site.source, `"`+other+`"`) || strings.Contains(m.site.source, `'`+other+`'`)
	}
	for _, r := range c.roles {
		if slices.Contains(r.Scope.Tools, m.name) && slices.Contains(r.Scope.Tools, other) {
			return true
		}
	}
	return false
}
