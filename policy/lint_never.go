package policy

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/stilegate/stilegate/policy/internal/outline"
	"github.com/stilegate/stilegate/verdict"
)

// lintNeverMatches warns of a condition that contradicts itself, or asks for a
// value that its field cannot have.
func (c *compiler) lintNeverMatches(at *site) {
	const never = "this can never match: "
	if at.outline.Cond.Eval(func(*outline.Test) outline.Truth { return outline.Maybe }) == outline.No {
		if at.tree {
			at.node.WarnAt(0, never+"its condition is false", "remove the rule")
		}
		return
	}
	if t := contradicted(at.outline); t != nil {
		at.node.WarnAt(t.At, never+fmt.Sprintf("no value of %s meets all its tests", t.Field), "check for && where || is meant")
		return
	}
	tools, confined := outline.Both(at.outline.Cond, at.context).Only("tool")
	if !confined {
		tools = []string{outline.Any}
	}
	var culprit *outline.Test
	var why, fix string
	for _, tool := range tools {
		truth := at.outline.Cond.Eval(func(t *outline.Test) outline.Truth {
			if t.Field == "tool" && confined {
				return t.OnText(tool)
			}
			var w, f string
			for _, v := range t.Values {
				if w, f = c.impossible(at, tool, t, v); w == "" {
					return outline.Maybe
				}
			}
			culprit, why, fix = t, w, f
			return outline.No
		})
		if truth != outline.No {
			return
		}
	}
	if culprit != nil {
		at.node.WarnAt(culprit.At, never+why, fix)
	}
}

// contradicted returns a test of a field for which no value meets the condition.
func contradicted(o *outline.Outline) *outline.Test {
	if len(o.Tests) > 200 { // the search is quadratic
		return nil
	}
	for i, t := range o.Tests {
		same := func(u *outline.Test) bool { return u.Field == t.Field }
		if !slices.ContainsFunc(o.Tests[:i], same) || slices.ContainsFunc(o.Tests[i+1:], same) {
			continue // only the last of several tests of a field
		}
		meets := func(v any) bool {
			return outline.No != o.Cond.Eval(func(u *outline.Test) outline.Truth {
				if same(u) {
					return u.On(v)
				}
				return outline.Maybe
			})
		}
		if !slices.ContainsFunc(telling(o.Tests, t.Field), meets) {
			return t
		}
	}
	return nil
}

// telling returns values of a field that between them try each of its tests every way.
func telling(tests []*outline.Test, field string) (values []any) {
	ordered := false
	for _, t := range tests {
		if t.Field != field {
			continue
		}
		ordered = ordered || t.Op == outline.Below || t.Op == outline.Above
		for _, v := range t.Values {
			values = append(values, v)
			if n, ok := v.(float64); ok {
				values = append(values, math.Nextafter(n, math.Inf(-1)), math.Nextafter(n, math.Inf(1)))
			}
		}
	}
	if !ordered { // a value that is no number fails a test of order
		values = append(values, struct{}{})
	}
	return values
}

// impossible says why a test cannot hold with one of its values, in a call of tool.
func (c *compiler) impossible(at *site, tool string, t *outline.Test, v any) (why, fix string) {
	text, _ := v.(string)
	if _, known := c.roles[text]; t.Field == "agent.role" && t.Op == outline.In && len(c.roles) > 0 && !known {
		return fmt.Sprintf("there is no role %q", text), at.node.Suggest(text, c.roleNames, "add it under roles")
	}
	arg, isArg := strings.CutPrefix(t.Field, "args.")
	if !isArg {
		return "", ""
	}
	params, _ := c.paramsOf(tool)
	if p, ok := find(params, arg); ok && t.Op == outline.In && !p.accepts(v) {
		return fmt.Sprintf("the type of %s is %s", t.Field, p.kind), "compare it with a value of that type"
	}
	return misspelling(tool, arg, t.Op, v)
}

// misspelling says why the gate never spells a built-in tool's argument as a test does.
func misspelling(tool, arg string, op outline.Op, v any) (why, fix string) {
	text, isText := v.(string)
	whole := op == outline.In || op == outline.Prefix
	switch web := tool == verdict.HTTP; {
	case !isText:
	case web && arg == "method" && text != strings.ToUpper(text):
		return "a method is always in upper case", fmt.Sprintf("write %q", strings.ToUpper(text))
	case web && (arg == "host" || arg == "scheme") && (text != strings.ToLower(text) || strings.ContainsAny(text, "*/")):
		return fmt.Sprintf("args.%s is in lower case, and holds no * or /", arg), "use endsWith to match a domain"
	case web && arg == "host" && strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }):
		return "args.host is ASCII", "write the name in its xn-- form"
	case web && arg == "host" && op == outline.In && (strings.Count(text, ":") == 1 || strings.HasSuffix(text, ".")):
		return "args.host has no port and no final dot", "write the bare name, and test args.port"
	case web && arg == "path" && whole && text != "" && text[0] != '/':
		return "the path of a request starts with /", fmt.Sprintf("write %q", "/"+text)
	case (tool == verdict.FileRead || tool == verdict.FileWrite) && arg == "path" && whole && text != "" && text[0] != '/' && !strings.Contains(text, ":"):
		return "the path of a file is absolute", "start it with /, or use contains or endsWith"
	}
	return "", ""
}
