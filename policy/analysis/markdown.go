package analysis

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Summary says in one sentence whether the change widens the policy.
func (d *Diff) Summary() string {
	switch {
	case len(d.Changes) == 0:
		return "The change makes no difference to what agents can do."
	case !d.Widens:
		return "The change widens nothing."
	case d.Changes[0].Effect == Widens:
		return "The change widens the policy."
	}
	return "The change may widen the policy."
}

// maxMarkdown keeps the text within the 65,536 characters of a comment on GitHub.
const (
	maxMarkdown = 60_000
	maxCell     = 2_000
)

// Markdown returns the diff for a pull request. All that comes from a policy is
// in code spans, so it makes no link, image, mention or markup. Rows beyond
// 60,000 bytes are counted and left out.
func (d *Diff) Markdown() string {
	var out strings.Builder
	fmt.Fprintf(&out, "### Policy %s\n\n**%s**\n", code(d.New.Name), d.Summary())
	if len(d.Changes) > 0 {
		out.WriteString("\n| Effect | Part | Name | Change | For example |\n|---|---|---|---|---|\n")
	}
	for i, c := range d.Changes {
		if out.Len() > maxMarkdown-3*maxCell {
			fmt.Fprintf(&out, "\n%d more are left out: run `stilegate diff` for all.\n", len(d.Changes)-i)
			break
		}
		fmt.Fprintf(&out, "| %s | %s | %s | %s | %s |\n", c.Effect, c.Part, code(c.Name), code(c.Detail), code(c.Example))
	}
	return out.String()
}

// code returns text as a code span that is safe in a table's cell.
func code(text string) string {
	if text == "" {
		return ""
	}
	var out strings.Builder
	fence, afterBackslash := "`", false
	for _, r := range text {
		switch {
		case out.Len() >= maxCell:
		case r == '|' && afterBackslash: // renderers disagree on whether \\| ends a cell
			out.WriteString(`\u007c`)
		case r == '|':
			out.WriteString(`\|`)
		case r == '\n':
			out.WriteByte(' ')
		case unicode.IsPrint(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
		afterBackslash = r == '\\'
	}
	if out.Len() >= maxCell {
		out.WriteString("…")
	}
	for strings.Contains(out.String(), fence) {
		fence += "`"
	}
	return fence + " " + out.String() + " " + fence
}
