package analysis

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

var (
	plain    = regexp.MustCompile(`^[A-Za-z_][\w./-]*$`)
	keywords = []string{"null", "true", "false", "yes", "no", "on", "off", "y", "n"}
)

// scalar spells text for YAML, whose double quotes take all of Go's escapes. So do CEL's.
func scalar(text string) string {
	if plain.MatchString(text) && !slices.Contains(keywords, strings.ToLower(text)) {
		return text
	}
	return strconv.Quote(text)
}

func (d *drafter) write() string {
	body := d.asRoles()
	if body == "" {
		body = d.asRules()
	}
	if len(d.polled) > 0 {
		body += "\n# These were called again and again with nothing new between.\nguards:\n  loop:\n    except: |-\n      " +
			among("tool", keys(d.polled)) + "\n"
	}
	return fmt.Sprintf("# Drafted from %d calls, to let those through and little else. Read it before\n"+
		"# you use it: it allows whatever the agents did.\nname: drafted\n\n%s%s", d.Calls, body, d.catalogue())
}

// asRoles returns "" unless roles can say it: every call has one, and a scope can spell every name.
func (d *drafter) asRoles() string {
	if len(d.roles[""]) > 0 {
		return ""
	}
	scopes := map[string]*verdict.Matcher{}
	for name, needs := range d.roles {
		m, err := scopeOf(needs).Compile()
		if err != nil {
			return ""
		} else if name != "" {
			scopes[name] = m
		}
	}
	var out strings.Builder
	out.WriteString("# The roles are the limit: what a role does not list is denied.\ndefault: allow\n\nroles:\n")
	for _, name := range keys(scopes) {
		handed := new(verdict.Matcher)
		for _, role := range below(name, func(role string) []string { return d.roles[role].receivers() }) {
			handed = handed.Join(scopes[role])
		}
		passes, _ := handed.Within(scopes[name])
		passes.Delegates = nil
		role := d.lists(scopes[name].Scope(), "    ")
		if !passes.IsZero() {
			role += "\n    passes_on:" + d.lists(passes, "      ")
		}
		if len(scopes[name].Scope().Commands) > 0 {
			role += "\n    # Add the files that the commands read and write: calls do not show those."
		} else if role == "" {
			role = " {}"
		}
		fmt.Fprintf(&out, "  %s:%s\n", scalar(name), role)
	}
	p, err := policy.Compile([]byte("name: roles\n" + out.String()))
	if err != nil || !slices.Equal(p.Roles(), keys(scopes)) {
		return ""
	}
	d.Roles = len(scopes)
	return out.String()
}

// mostFiles is the most files of one folder that are listed by name.
const mostFiles = 20

func scopeOf(needs tally) (s verdict.Scope) {
	folders := map[needKey][]string{}
	for _, c := range needs {
		switch pattern := c.pattern(); {
		case c.Free:
		case (c.List == Read || c.List == Write) && strings.HasPrefix(pattern, "/"):
			key := needKey{list: c.List, name: path.Dir(pattern)}
			folders[key] = append(folders[key], pattern)
		default:
			*c.List.of(&s) = append(*c.List.of(&s), pattern)
		}
	}
	for key, files := range folders {
		if len(files) > mostFiles {
			files = []string{path.Join(key.name, "*")}
		}
		*key.list.of(&s) = append(*key.list.of(&s), files...)
	}
	return s
}

func (d *drafter) lists(s verdict.Scope, indent string) string {
	var out strings.Builder
	s = d.root.relative(s)
	for _, l := range lists {
		for i, pattern := range *l.of(&s) {
			if i == 0 {
				fmt.Fprintf(&out, "\n%s%s:", indent, l)
			}
			fmt.Fprintf(&out, "\n%s  - %s", indent, scalar(pattern))
		}
	}
	return out.String()
}

// namesPerRule keeps each condition well within the length that CEL takes.
const namesPerRule = 200

func (d *drafter) asRules() string {
	var out strings.Builder
	var private []string
	out.WriteString("# What no rule allows is denied. A stricter rule that you add wins over these.\ndefault: deny\n\nrules:\n")
	rules := 0
	for _, role := range keys(d.roles) {
		names := map[string][]string{} // by the test that they complete
		for _, c := range d.roles[role] {
			if test, name := c.condition(); test != "" {
				names[test] = append(names[test], name)
			}
			if c.List == Hosts && seemsPrivate(c.Name) {
				private = append(private, c.pattern())
			}
		}
		who := ""
		if role != "" || len(d.roles) > 1 {
			who = "agent.role == " + strconv.Quote(role) + " && "
		}
		for _, test := range keys(names) {
			for some := range slices.Chunk(sorted(names[test]), namesPerRule) {
				rules++
				fmt.Fprintf(&out, "  - id: seen-%d\n    verdict: allow\n    reason: Calls like this one were recorded.\n    when: |-\n      %s\n", rules, among(who+test, some))
			}
		}
	}
	if private != nil {
		out.WriteString("\n# Only a host that is listed may have an address that is not public.\ninside:" + d.lists(Hosts.with(private...), "  ") + "\n")
	}
	return out.String()
}

// condition returns CEL that ends in a part of the call, and the value that the need has for it.
func (n *Need) condition() (test, value string) {
	switch n.List {
	case Tools:
		return "tool", n.Name
	case Hosts:
		return fmt.Sprintf(`tool == "http" && args.port == %d && args.host`, n.Port), n.Name
	case Read, Write:
		return fmt.Sprintf(`tool == "file.%s" && args.path`, n.List), n.Name
	case Commands:
		if len(n.Words) > 0 {
			return fmt.Sprintf(`tool == "exec" && args.program == %q && args.argv[1]`, n.Name), fmt.Sprint(n.Words[0])
		}
		return `tool == "exec" && args.program`, n.Name
	default:
		return "", ""
	}
}

// among writes a test for one of the names, to stand in a block that is indented by six.
func among(test string, names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	if len(names) == 1 {
		return test + " == " + quoted[0]
	}
	return test + " in [\n        " + strings.Join(quoted, ",\n        ") + "\n      ]"
}
