package policy

import (
	"slices"

	"cel.dev/cel-go/common/types"

	"github.com/stilegate/stilegate/policy/internal/outline"
)

// lintLimits warns where the text "NaN" gets a call past a limit: one that must
// hold for a condition to tighten, or must not hold for it to loosen.
func (c *compiler) lintLimits(at *site) {
	if at.outline.TestsNaN || !slices.Contains(at.kinds, types.BoolKind) {
		return
	}
	for _, limit := range at.outline.Limits {
		tools, confined := outline.Both(limit.Guard, at.context).Only("tool")
		takesText := func(tool string) bool {
			params, _ := c.paramsOf(tool)
			p, _ := find(params, limit.Arg)
			return p.kind != "number" && p.kind != "integer"
		}
		if limit.Negated == at.benign && (!confined || slices.ContainsFunc(tools, takesText)) {
			at.node.WarnAt(at.index(limit.At), `the text "NaN" gets past this limit, since double() takes it and it is neither above nor below any number`,
				"list the argument as a number under tools, or test for what is within the limit, as in !(double(args.n) <= 500) to deny")
			return
		}
	}
}

// lintCounts warns of a count that is read as though it started at 0.
func lintCounts(at *site) {
	reads := at.reads
	if at.when != nil {
		reads = slices.Concat(reads, at.when.reads)
	}
	for _, r := range at.reads {
		probes := func(other outline.Read) bool { return other.Optional && slices.Equal(other.Path, r.Path) }
		if len(r.Path) == 3 && r.Path[0] == "session" && r.Path[1] == "calls" && !slices.ContainsFunc(reads, probes) {
			at.node.WarnAt(at.index(r.At), "this fails until a call of that tool has finished, since session.calls starts empty",
				`write session.calls[?"name"].orValue(0)`)
			return
		}
	}
}
