package policy

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	undeclared = regexp.MustCompile(`^undeclared reference to '([^']*)'`)
	noField    = regexp.MustCompile(`^undefined field '([^']*)'`)

	variables = []string{"tool", "args", "agent", "session", "carried", "facts", "now", "true", "false", "null"}
	functions = strings.Fields(`has size all exists exists_one filter map contains startsWith endsWith matches lowerAscii
		upperAscii split join trim replace indexOf substring orValue hasValue timestamp duration getHours getDayOfWeek
		int double string true false null`)
)

// slips are habits from other languages, and accidents of saving a file.
var slips = []struct {
	pattern *regexp.Regexp
	fix     string
}{
	{regexp.MustCompile(`[“”‘’]`), "use straight quotes"},
	{regexp.MustCompile(`\x{a0}`), "replace the no-break space with a plain one"},
	{regexp.MustCompile(`[^=!<>]=[^=]|[=!]==`), "compare with == or !="},
	{regexp.MustCompile(`(?i)\snot\s+in\s`), "write !(x in list)"},
	{regexp.MustCompile(`(?i)\s(and|or|[&|])\s|(^|\s)not\s`), "write && for and, || for or, and ! for not"},
	{regexp.MustCompile(`\\[^"'\\nrt]`), `double each backslash, or use a raw string such as r"\d+"`},
	{regexp.MustCompile(`^[^"]*("[^"]*"[^"]*)*"[^"]*$`), `close the quote; if the text holds " #", put the whole value in single quotes`},
}

// explainIssue rewords one of CEL's messages, and guesses at the fix.
func explainIssue(at *site, issue string) (message, fix string) {
	if m := undeclared.FindStringSubmatch(issue); m != nil {
		name := m[1]
		switch {
		case name == "result":
			return "result is not known before the call runs", "it can be read in failed, remember and sources; a rule reads what remember keeps, in session.seen"
		case strings.Contains(at.source, name+"("):
			return fmt.Sprintf("unknown function %q", name), at.node.Suggest(name, functions, "")
		}
		fix = fmt.Sprintf(`write args.%s for an argument, or "%s" for text`, name, name)
		if name == strings.TrimSpace(at.source) {
			fix = fmt.Sprintf(`write args.%s for an argument, or '"%s"' for text: YAML takes the outer quotes`, name, name)
		}
		return fmt.Sprintf("unknown name %q", name), at.node.Suggest(name, variables, fix)
	}
	if m := noField.FindStringSubmatch(issue); m != nil {
		return fmt.Sprintf("unknown field %q", m[1]), "agent has id, role and level; session has id, task, labels, seen and calls"
	}
	if strings.Contains(issue, "no matching overload") {
		return issue, "give the values the same type, with int(), double() or string()"
	}
	if !strings.HasPrefix(issue, "Syntax error") {
		return issue, ""
	}
	message, _, _ = strings.Cut(strings.Replace(issue, "Syntax error", "syntax error", 1), " expecting {")
	for _, slip := range slips {
		if slip.pattern.MatchString(at.source) {
			return message, slip.fix
		}
	}
	return message, "check the brackets and operators; inside { } or [ ], put the whole expression in single quotes"
}
