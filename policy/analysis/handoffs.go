package analysis

import (
	"slices"
	"strings"

	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// A holder is the most that the sessions of one role can hold.
type holder struct {
	role            string
	scope, passesOn *verdict.Matcher
	level           int
	links           int // that a chain may have from here on, this one included
	sandbox         string
}

// sandboxes go from the weakest to the strictest.
var sandboxes = []string{"none", "kernel", "gvisor"}

func weaker(a, b string) bool { return slices.Index(sandboxes, a) < slices.Index(sandboxes, b) }

func newHolder(name string, role policy.Role, root folder) (h *holder, err error) {
	h = &holder{role: name, level: role.Level, links: identity.MaxDepth, sandbox: role.Sandbox}
	if role.Depth > 0 {
		h.links = min(h.links, role.Depth+1)
	}
	if h.scope, err = root.anchor(role.Scope); err == nil {
		h.passesOn, err = root.anchor(role.PassesOn)
	}
	return h, err
}

func (h *holder) offer() *verdict.Matcher { return h.scope.Join(h.passesOn) }

// under returns what a role gets from a sender, as the gate narrows a handoff.
func (h holder) under(sender *holder, offer *verdict.Matcher) *holder {
	h.scope = h.scope.Under(offer).Join(tangled(h.scope, offer))
	h.passesOn = h.passesOn.Meet(offer).Join(tangled(h.passesOn, offer))
	h.level, h.links = min(h.level, sender.level), min(h.links, sender.links-1)
	if weaker(h.sandbox, sender.sandbox) {
		h.sandbox = sender.sandbox
	}
	return &h
}

// tangled returns the patterns of m whose overlap with the offer Meet may
// understate. A sender can spell that overlap out, so they count whole.
func tangled(m, offer *verdict.Matcher) *verdict.Matcher {
	intricate := func(pattern string) bool {
		return strings.Contains(pattern, "[") || strings.Count(strings.ReplaceAll(pattern, "**", "*"), "*") > 2
	}
	mine := m.Scope()
	for _, l := range lists {
		*l.of(&mine) = slices.DeleteFunc(*l.of(&mine), func(p string) bool { return !intricate(p) })
	}
	if mine.IsZero() {
		return new(verdict.Matcher)
	}
	theirs := offer.Scope()
	theirs.Read = append(theirs.Read, theirs.Write...)
	theirs.Delegates = nil
	for _, l := range lists {
		if !slices.ContainsFunc(*l.of(&theirs), intricate) {
			*l.of(&mine) = nil
		}
	}
	return matcher(mine)
}

// widen makes h cover other too, and reports whether it grew.
func (h *holder) widen(other *holder) bool {
	if other.level <= h.level && other.links <= h.links && !weaker(other.sandbox, h.sandbox) &&
		within(other.scope, h.scope) && within(other.passesOn, h.passesOn) {
		return false
	}
	h.scope, h.passesOn = h.scope.Join(other.scope), h.passesOn.Join(other.passesOn)
	h.level, h.links = max(h.level, other.level), max(h.links, other.links)
	if weaker(other.sandbox, h.sandbox) {
		h.sandbox = other.sandbox
	}
	return true
}

// delegates returns, sorted, the roles that a role may hand work to.
func (m *model) delegates(name string) []string {
	return m.delegated.of(name, func() (roles []string) {
		role, _ := m.policy.Role(name)
		for _, pattern := range role.Scope.Delegates {
			roles = append(roles, starting(m.names, pattern)...)
		}
		return slices.DeleteFunc(sorted(roles), func(role string) bool { return !m.roles[name].scope.Delegate(role) })
	})
}

// holders returns a role, and then the most that each other role can hold by
// any chain of handoffs from it.
func (m *model) holders(name string) []*holder {
	all := []*holder{new(*m.roles[name])}
	byRole := map[string]*holder{name: all[0]}
	senders := slices.Clone(all)
	for hop := 1; hop < identity.MaxDepth && len(senders) > 0; hop++ {
		var grown []*holder
		for _, sender := range senders {
			offer := sender.offer()
			for _, role := range m.delegates(sender.role) {
				held := byRole[role]
				// A role that has all it can get from the first sender gets no more from a later one.
				if sender.links <= 1 || role == name || hop > 1 && all[0].scope.Delegate(role) {
					continue
				}
				got := m.roles[role].under(sender, offer)
				if held == nil {
					byRole[role], all, grown = got, append(all, got), append(grown, got)
				} else if held.widen(got) && !slices.Contains(grown, held) {
					grown = append(grown, held)
				}
			}
		}
		senders = grown
	}
	return all
}
