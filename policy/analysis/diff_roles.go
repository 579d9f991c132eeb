package analysis

import (
	"fmt"
	"net/netip"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/stilegate/stilegate/verdict"
)

func (c *comparison) roles() {
	if !c.b.hasRoles() {
		if c.a.hasRoles() {
			c.widens("roles", "", wording{"are removed, so no scope bounds any agent", "are added, and bound every agent"})
		}
		return
	}
	for _, name := range c.b.names {
		was, is := c.a.roles[name], c.b.roles[name]
		switch {
		case !c.a.hasRoles():
			was = &holder{scope: matcher(noBounds), passesOn: matcher(noBounds), level: is.level, links: is.links, sandbox: "kernel"}
			c.confinement(is)
			if strings.Contains(c.b.policy.Source(), "agent.level") {
				c.report(MayWiden, "roles", name, wording{wider: "sets the level that conditions read, which the host program gave"}, "")
			}
		case was == nil:
			held := c.b.root.relative(is.scope.Scope()).String()
			c.widens("roles", name, wording{"is added, with " + held, "is removed, with " + held})
			continue
		default:
			c.scopes(was, is)
		}
		c.addresses("roles", name, was.scope, is.scope)
		c.settings(name, was, is)
		c.credentials(name)
	}
	c.secretFiles()
	c.secretVariables()
}

// confinement reports what a role's commands get that those of a policy without
// roles do not, which have the root folder, no network and none of the gate's variables.
func (c *comparison) confinement(is *holder) {
	s := is.scope.Scope()
	if len(s.Commands) == 0 || !c.b.Possible(c.b.tool(verdict.Exec), c.b.who(is), c.letThrough()) {
		return
	}
	was := matcher(Write.with(path.Join(escape(filepath.ToSlash(string(c.a.root)), pathWildcards), "**")))
	isResource := func(pattern string) bool { return !path.IsAbs(pattern) && !filepath.IsAbs(pattern) }
	c.gains("roles", is.role, " for its commands", matcher(verdict.Scope{
		Hosts: s.Hosts, Env: slices.DeleteFunc(s.Env, setsValue),
		Read: slices.DeleteFunc(s.Read, isResource), Write: slices.DeleteFunc(s.Write, isResource),
	}), was)
}

// gains reports the patterns that reach further than before.
func (c *comparison) gains(part, name, how string, is, was *verdict.Matcher) {
	excess, _ := is.Within(was)
	excess = c.b.root.relative(excess)
	for _, l := range lists {
		if patterns := strings.Join(*l.of(&excess), ", "); patterns != "" {
			c.widens(part, name, wording{fmt.Sprintf("gains %s%s: %s", l, how, patterns), fmt.Sprintf("loses %s%s: %s", l, how, patterns)})
		}
	}
}

func (c *comparison) scopes(was, is *holder) {
	c.gains("roles", is.role, "", is.scope, was.scope)
	c.gains("roles", is.role, " to pass on", is.passesOn, was.offer().Join(is.scope))
	c.gains("roles", is.role, " through its delegates", c.b.handedOn(is.role), c.a.handedOn(is.role).Join(was.scope).Join(is.scope))
}

// handedOn returns all that the roles below a role can hold.
func (m *model) handedOn(role string) *verdict.Matcher {
	return m.handed.of(role, func() *verdict.Matcher {
		var all verdict.Scope
		for _, h := range m.holders(role)[1:] {
			extend(&all, h.scope.Scope())
		}
		return new(verdict.Matcher).Join(matcher(all)) // which drops what is covered already
	})
}

func (c *comparison) settings(name string, was, is *holder) {
	if is.level > was.level {
		c.widens("roles", name, fromTo("its level", strconv.Itoa(was.level), strconv.Itoa(is.level)))
	}
	if is.links > was.links {
		c.widens("roles", name, fromTo("its depth", strconv.Itoa(was.links-1), strconv.Itoa(is.links-1)))
	}
	if weaker(is.sandbox, was.sandbox) {
		c.widens("roles", name, fromTo("its sandbox", was.sandbox, is.sandbox))
	}
}

// addresses reports the hosts that a wildcard covered and that are now listed
// exactly, which lets them have an address that is not public.
func (c *comparison) addresses(part, name string, was, is *verdict.Matcher) {
	listed := matcher(Hosts.with(exactHosts(was)...))
	for _, host := range exactHosts(is) {
		switch one := matcher(Hosts.with(host)); {
		case within(one, listed) || !within(one, was) || within(one, one.Meet(listed).Join(one.Meet(c.trusted))):
		case seemsPrivate(hostName(host)):
			c.widens(part, name, wording{"lists " + host + " exactly, which opens its address even if that is not public", "no longer lists " + host + " exactly"})
		default:
			c.report(Note, part, name, wording{wider: "lists " + host + " exactly, so it is trusted if its address is not public"}, "")
		}
	}
}

func exactHosts(m *verdict.Matcher) []string {
	return slices.DeleteFunc(m.Scope().Hosts, func(host string) bool { return strings.Contains(hostName(host), "*") })
}

// seemsPrivate takes every address to be private, since the gate has the list.
func seemsPrivate(host string) bool {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	last := host[strings.LastIndexByte(host, '.')+1:]
	_, err := netip.ParseAddr(host)
	return err == nil || last == host || last == "" || last[0] <= '9' ||
		slices.Contains([]string{"localhost", "local", "localdomain", "internal", "intranet", "lan", "home", "corp", "arpa", "svc"}, last)
}

func (c *comparison) inside() {
	was, is := matcher(c.a.policy.Inside()), matcher(c.b.policy.Inside())
	c.gains("inside", "", "", is, was)
	c.addresses("inside", "", was, is)
	if was, is := c.a.policy.LoopRepeats(), c.b.policy.LoopRepeats(); is > was {
		c.widens("guards", "loop", fromTo("repeats", strconv.Itoa(was), strconv.Itoa(is)))
	}
}
