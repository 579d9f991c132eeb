package policy

import (
	"fmt"
	"slices"

	"cel.dev/cel-go/common/types"

	"github.com/stilegate/stilegate/policy/internal/outline"
	"github.com/stilegate/stilegate/verdict"
)

// lint warns of what is valid in an expression but probably not meant.
func (c *compiler) lint(at *site) {
	if slices.Contains(at.kinds, types.BoolKind) {
		c.lintNeverMatches(at)
	}
	if !at.benign {
		c.lintMissingArguments(at)
	}
	for _, sum := range at.outline.Sums {
		c.lintSum(at, sum)
	}
}

// lintMissingArguments warns where an expression fails, and so tightens, for
// tools that it was not written for.
func (c *compiler) lintMissingArguments(at *site) {
	probed := append(probes(at.use), probes(at.when)...)
	warned := map[string]bool{}
	for _, r := range at.reads {
		name := r.Path[1]
		if r.Optional || len(r.Path) != 2 || r.Path[0] != "args" || name == outline.Any || warned[name] {
			continue
		}
		if victim := c.lacking(outline.Both(r.Guard, at.context), name, probed); victim != "" {
			warned[name] = true
			at.node.WarnAt(r.At, fmt.Sprintf("this reads args.%s of %s: it fails there, which counts against the call", name, victim),
				fmt.Sprintf(`name the tools that it is for, as in tool == "…" &&, or test has(args.%s) first`, name))
		}
	}
}

// probes returns the arguments that an expression tests for, and so knows may be missing.
func probes(u *use) (names []string) {
	if u == nil {
		return nil
	}
	for _, r := range u.reads {
		if r.Optional && len(r.Path) == 2 && r.Path[0] == "args" && r.At != setKey {
			names = append(names, r.Path[1])
		}
	}
	return names
}

// lacking describes the tools within reach that lack an argument, if there are any.
func (c *compiler) lacking(reach *outline.Cond, name string, probed []string) string {
	tools, confined := reach.Only("tool")
	if !confined {
		if len(probed) > 0 {
			return ""
		}
		if tools, confined = c.toolsInScope(reach); !confined {
			tools = c.catalogued
		}
	}
	for _, tool := range tools {
		params, known := c.paramsOf(tool)
		lacks := func(name string) bool { _, has := find(params, name); return !has }
		if known && lacks(name) && !slices.ContainsFunc(probed, lacks) && reach.Admits("tool", tool) {
			return tool + ", which has none"
		}
	}
	// A rule that takes in tools of any name was probably written for a few.
	if _, named := reach.Only("tool"); !named && reach.Admits("tool", outline.Any) && (!confined || c.unlisted(tools) && len(tools) > 1) {
		return "every tool, even one that has none"
	}
	return ""
}

func (c *compiler) unlisted(tools []string) bool {
	return slices.ContainsFunc(tools, func(tool string) bool { _, known := c.paramsOf(tool); return !known })
}

// toolsInScope lists the tools of the roles within reach, if roles bound them.
func (c *compiler) toolsInScope(reach *outline.Cond) ([]string, bool) {
	var tools []string
	for _, name := range c.roleNames {
		if !reach.Admits("agent.role", name) {
			continue
		}
		s := c.roles[name].Scope
		if slices.ContainsFunc(s.Tools, isPattern) {
			return nil, false
		}
		tools = append(tools, s.Tools...)
		for tool, list := range map[string][]string{verdict.HTTP: s.Hosts, verdict.Exec: s.Commands, verdict.FileRead: slices.Concat(s.Read, s.Write), verdict.FileWrite: s.Write} {
			if len(list) > 0 {
				tools = append(tools, tool)
			}
		}
	}
	slices.Sort(tools)
	return slices.DeleteFunc(slices.Compact(tools), func(tool string) bool { return !reach.Admits("tool", tool) }), len(c.roles) > 0
}

// lintSum warns of arithmetic that fails for 2, or for 2.5, or for both.
func (c *compiler) lintSum(at *site, sum outline.Sum) {
	tools, confined := outline.Both(sum.Guard, at.context).Only("tool")
	if !confined {
		tools = []string{outline.Any}
	}
	for _, tool := range tools {
		params, _ := c.paramsOf(tool)
		var kinds [2]string
		numeric, unknown := sum.Numeric, false
		for i, o := range sum.Operands {
			kinds[i] = o.Type
			if p, _ := find(params, o.Arg); o.Arg != "" && (p.kind == "number" || p.kind == "integer") {
				kinds[i], numeric = p.kind, true
			}
			unknown = unknown || kinds[i] == "" && o.Outside
		}
		switch {
		case numeric && unknown:
			at.node.WarnAt(sum.At, "arithmetic on a number of unknown type fails when an integer meets a double, as in 2 * 1.5",
				"give the argument a type under tools, or wrap each side in double() or int()")
		case kinds[0] != "" && kinds[1] != "" && kinds[0] != kinds[1]:
			at.node.WarnAt(sum.At, "this arithmetic always fails: one side is an integer, the other a double",
				"write 2.0 for 2, or wrap the integer in double()")
		default:
			continue
		}
		return
	}
}
