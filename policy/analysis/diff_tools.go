package analysis

import (
	"cmp"
	"fmt"

	"github.com/stilegate/stilegate/policy/analysis/internal/logic"
	"github.com/stilegate/stilegate/policy/internal/written"
)

// effects compares the catalogue's expressions.
func (c *comparison) effects() {
	for _, name := range keys(c.a.parts.Tools, c.b.parts.Tools) {
		was, is, tool := c.a.parts.Tools[name], c.b.parts.Tools[name], c.b.tool(name)
		if before := c.a.optional(was.Irreversible); was.Irreversible != "" && before != c.b.optional(is.Irreversible) {
			c.check("tools", name, wording{"some calls no longer need a person as irreversible", "more calls are irreversible"},
				logic.And(tool, before.Applies()), c.spared(anyPerson))
		}
		if before, now := c.a.optional(was.Failed), c.b.optional(is.Failed); before != now {
			c.check("tools", name, wording{"more results count as failed, and so cost nothing", "fewer results count as failed"},
				logic.And(tool, now.True, logic.Not(before.True)), c.letThrough(), c.admitted)
		}
		for _, touch := range [][3]string{{"reads", was.Reads, is.Reads}, {"writes", was.Writes, is.Writes}} {
			if touch[1] != "" && c.a.Spelling(touch[1]) != c.b.Spelling(touch[2]) {
				c.check("tools", name, fromTo("what it "+touch[0], touch[1], cmp.Or(touch[2], "unchecked")), tool, c.letThrough(), c.admitted)
			}
		}
	}
}

// catalogue compares what each tool takes, and what it is judged as.
func (c *comparison) catalogue() {
	for _, name := range keys(c.a.parts.Tools, c.b.parts.Tools) {
		was, is := c.a.parts.Tools[name], c.b.parts.Tools[name]
		changes := argChanges(was.Args, is.Args)
		if as := [2]string{judgedAs(was), judgedAs(is)}; as[0] != as[1] {
			changes = append(changes, wording{wider: fromTo("what it is judged as", as[0], as[1]).wider})
		}
		if len(changes) > 0 && c.b.Possible(c.b.tool(name), c.letThrough(), c.admitted) {
			for _, w := range changes {
				c.widens("tools", name, w)
			}
		}
	}
}

func judgedAs(t written.Tool) string {
	as := cmp.Or(t.As, "itself")
	for _, arg := range keys(t.From) {
		if t.From[arg] != arg {
			as += fmt.Sprintf(", with %s from %q", arg, t.From[arg])
		}
	}
	return as
}

// argChanges lists the ways in which more arguments pass.
func argChanges(was, is map[string]written.Arg) (changes []wording) {
	if was == nil {
		return nil
	} else if is == nil {
		return []wording{{"takes any arguments", "takes only the arguments that it lists"}}
	}
	for _, name := range keys(was, is) {
		before, had := was[name]
		now, has := is[name]
		switch {
		case !had:
			changes = append(changes, wording{"takes the argument " + name, "no longer takes the argument " + name})
		case !has && !before.Optional:
			changes = append(changes, wording{"no longer needs the argument " + name, "needs the argument " + name})
		case !has:
		case now.Optional && !before.Optional,
			now.Kind != before.Kind && before.Kind != "any" && (before.Kind != "number" || now.Kind != "integer"):
			changes = append(changes, fromTo("the argument "+name, spellArg(before), spellArg(now)))
		}
	}
	return changes
}

func spellArg(a written.Arg) string {
	if a.Optional {
		return a.Kind + "?"
	}
	return a.Kind
}
