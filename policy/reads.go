package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/policy/internal/outline"
	"github.com/stilegate/stilegate/verdict"
)

// checkReads refuses an expression that reads what cannot be there: a table
// that nothing fills, or an argument that none of its tools has.
func (c *compiler) checkReads(at *site) {
	for _, r := range at.reads {
		switch last := r.Path[len(r.Path)-1]; {
		case last == outline.Any:
		case len(r.Path) == 2 && r.Path[0] == "args":
			c.checkArgument(at, r)
		case len(r.Path) == 3 && r.Path[0] == "args" && r.Path[1] == "headers" && last != strings.ToLower(last):
			if tools, _ := outline.Both(r.Guard, at.context).Only("tool"); slices.Contains(tools, verdict.HTTP) {
				at.node.FailAt(r.At, "rules see the names of headers in lower case", fmt.Sprintf("write %q", strings.ToLower(last)))
			}
		case len(r.Path) == 3 && r.Path[0] == "session" && r.Path[1] == "seen" && !slices.Contains(c.remembered, last):
			at.node.FailAt(r.At, fmt.Sprintf("nothing is remembered as %q", last), at.node.Suggest(last, c.remembered, "add it under remember"))
		}
	}
}

func (c *compiler) checkArgument(at *site, r outline.Read) {
	name := r.Path[1]
	tools, confined := outline.Both(r.Guard, at.context).Only("tool")
	if !confined || len(tools) == 0 {
		return
	}
	var others []string
	for _, tool := range tools {
		params, known := c.paramsOf(tool)
		if _, has := find(params, name); has || !known {
			return
		}
		others = append(others, namesOf(params)...)
	}
	message := fmt.Sprintf("%s has no argument %q", tools[0], name)
	if len(tools) > 1 {
		message = fmt.Sprintf("none of %s has an argument %q", strings.Join(tools, ", "), name)
	}
	slices.Sort(others)
	fix := at.node.Suggest(name, others, "the arguments are: "+strings.Join(slices.Compact(others), ", "))
	if len(others) == 0 {
		fix = "add it to the tool's args"
	}
	if r.At == setKey {
		at.sets.Key.Fail(message, fix)
	} else {
		at.node.FailAt(r.At, message, fix)
	}
}
