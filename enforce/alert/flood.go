package alert

import (
	"strings"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

const (
	window = time.Minute
	// In one window, so many alerts of a group, and of a class, go out one by one.
	perGroup, perClass = 3, 20
	maxGroups          = 50 // of a class
)

// A raised alert waits to be stored.
type raised struct {
	Alert
	receipt audit.Receipt
}

// A class has its own allowance, so that no flood holds up alerts of another
// kind or severity, or those for other people.
type class struct {
	kind     Kind
	severity verdict.Severity
	to       string
}

type groupKey struct{ agent, resource, rule string }

type group struct {
	passed int
	rest   raised // the latest of those held back, with their count
}

type allowance struct {
	passed int
	groups map[groupKey]*group
}

// A flood decides which alerts go out at once, and counts the others. It does no I/O.
type flood map[class]*allowance

// admit reports whether an alert goes out on its own. If not, it is counted.
func (f flood) admit(a *Alert, receipt audit.Receipt) bool {
	c := class{a.Kind, a.Severity, strings.Join(a.To, "\x00")}
	all := f[c]
	if all == nil {
		all = &allowance{groups: map[groupKey]*group{}}
		f[c] = all
	}
	key := groupKey{a.Agent.ID, a.Resource, a.Rule}
	if all.groups[key] == nil && all.passed >= perClass {
		key = groupKey{rule: a.Rule} // a whole fleet is at it
	}
	if all.groups[key] == nil && len(all.groups) >= maxGroups {
		key = groupKey{}
	}
	g := all.groups[key]
	if g == nil {
		g = new(group)
		all.groups[key] = g
	}
	if g.passed < perGroup && all.passed < perClass {
		g.passed++
		all.passed++
		return true
	}
	count := g.rest.Count + a.Count
	g.rest = raised{*a, receipt}
	g.rest.Count = count
	return false
}

// ebb ends the window, and returns one alert for the rest of each group.
func (f flood) ebb() (summaries []raised) {
	for _, all := range f {
		for _, g := range all.groups {
			if g.rest.Count > 0 {
				summaries = append(summaries, g.rest)
			}
		}
	}
	clear(f)
	return summaries
}
