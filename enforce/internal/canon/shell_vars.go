package canon

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// variables is what a command does with variables, in no order.
type variables struct {
	assigned                 []assignment
	needs                    []need
	arrays, reparsed         []string // names that may be arrays, and that are declared with a value that may be a list
	unset                    []string
	associative, keysTrusted bool // an array has text for keys; keys were taken for numbers
	exportsAll               bool // set -a
	redirected               bool // a variable is set that changes where cd leads
}

type assignment struct {
	name      string
	value     word
	number    bool // the value is one, although unknown
	exported  bool
	uncertain bool // it may not happen, or not last
	private   bool // for one builtin alone, which starts nothing
}

const (
	whyName  = "a variable's name cannot be known, or has a subscript, in which bash runs commands"
	whyUnset = "a function is unset, after which its name means a program"
)

// assignments walks name=value, and returns the state after it.
func (w *walker) assignments(node *syntax.Assign, a assignment, in *state) *state {
	a.name = node.Name.Value
	if node.Append || node.Index != nil {
		w.bashOrFails(w.harmlessAppend(node))
	}
	if node.Index != nil || node.Array != nil {
		w.arrays = append(w.arrays, a.name)
	}
	w.arithmetic(node.Index, in)
	if node.Array != nil {
		a.uncertain = true
		for _, element := range node.Array.Elems {
			if w.arithmetic(element.Index, in); element.Value == nil {
				continue
			}
			for _, a.value = range w.words([]*syntax.Word{element.Value}, in) {
				if strings.HasPrefix(w.text(element.Value), "[") {
					w.opaque(whyName)
				}
				a.number = a.value.known() && tameText(a.value.text, true)
				a.value.shape = max(a.value.shape, single)
				in = w.assign(a, in)
			}
		}
		a.value = word{shape: single}
		a.number = true
		return w.assign(a, in)
	}
	a.value = w.word(node.Value, in)
	if a.value.node != nil && hasBraces(a.value.node) || node.Append || node.Index != nil {
		a.value.shape, a.uncertain = max(a.value.shape, single), true
	}
	return w.assign(a, in)
}

// assign notes an assignment, and returns the state after it.
func (w *walker) assign(a assignment, in *state) *state {
	if !w.spend(1) {
		return in
	}
	w.assigned = append(w.assigned, a)
	w.call.operands = append(w.call.operands, operand{[]word{a.value}, in.dirs})
	switch a.name {
	case "PATH":
		out := in.with(func(s *state) { s.search = searchAfter(a, in.search) })
		w.seen = append(w.seen, out)
		return out
	case "CDPATH", "OLDPWD", "PWD":
		w.redirected = true
	case "RANDOM", "SRANDOM", "OPTIND", "HISTCMD", "SECONDS", "BASHPID", "MAILCHECK": // bash evaluates these
		w.needs = append(w.needs, need{a.name, true})
	case "PS4", "PS0", "PROMPT_COMMAND", "BASH_ENV", "BASH_CMDS", "BASH_ALIASES", "BASH_COMPAT", "BASHOPTS", "SHELLOPTS",
		"EXECIGNORE", "POSIXLY_CORRECT", "ZDOTDIR":
		w.opaque("a variable is set that makes a shell run other commands than those written")
	case "path", "cdpath", "fpath", "commands", "functions", "aliases", "options": // zsh's own
		if w.dialect == foreign {
			w.bashOnly()
		}
	}
	if strings.HasPrefix(a.name, "BASH_FUNC_") {
		w.opaque("a function is passed in a variable")
	}
	return in
}

// assignInPassing notes an assignment in the middle of a word, where no state is followed.
func (w *walker) assignInPassing(a assignment) {
	if a.name == "PATH" || !syntax.ValidName(a.name) {
		w.opaque("an expansion assigns to PATH, or to a variable that cannot be known")
		return
	}
	w.assign(a, &state{})
}

// assignNamed notes that a builtin such as read gives any value to the variable that name names.
func (w *walker) assignNamed(name word, in *state) *state {
	if !name.known() || !syntax.ValidName(name.text) {
		w.opaque(whyName)
		return in
	}
	return w.assign(assignment{name: name.text, value: anything}, in)
}

// searchAfter returns the PATH after an assignment, which may use the old one.
func searchAfter(a assignment, old string) string {
	switch {
	case a.uncertain || old == unknownSearch:
		return unknownSearch
	case a.value.known():
		return a.value.text
	case a.value.node == nil:
		return unknownSearch
	}
	search, ok := spell(a.value.node.Parts, func(name string) (string, bool) { return old, name == "PATH" })
	if !ok || strings.ContainsAny(search, `~\`+carriageReturn) {
		return unknownSearch
	}
	return search
}

// spell returns the text of parts with the values of plain variables put in.
// Backslashes stay.
func spell(parts []syntax.WordPart, lookup func(string) (string, bool)) (string, bool) {
	var all strings.Builder
	for _, part := range parts {
		text, ok := "", false
		switch p := part.(type) {
		case *syntax.Lit:
			text, ok = p.Value, true
		case *syntax.SglQuoted:
			text, ok = p.Value, !p.Dollar
		case *syntax.DblQuoted:
			text, ok = spell(p.Parts, lookup)
		case *syntax.ParamExp:
			if plainParameter(p) && p.Index == nil && p.Exp == nil && !p.Length {
				text, ok = lookup(p.Param.Value)
			}
		}
		if !ok {
			return "", false
		}
		all.WriteString(text)
	}
	return all.String(), true
}

func plainParameter(p *syntax.ParamExp) bool {
	return p.Param != nil && !p.Excl && p.Slice == nil && p.Repl == nil && p.Names == 0
}

// checkVariables lists the variables that programs may get or the shell itself heeds.
func (w *walker) checkVariables() {
	if len(w.assigned)+len(w.needs)+len(w.counters) == 0 && !w.keysTrusted {
		return
	}
	byName := map[string][]*assignment{}
	exported := map[string]bool{}
	for i := range w.assigned {
		a := &w.assigned[i]
		if a.exported {
			exported[a.name] = true
		}
		if !a.private && (len(w.needs) > 0 || a.name == "IFS") {
			byName[a.name] = append(byName[a.name], a)
		}
	}
	for _, a := range w.assigned {
		if a.private || !w.exportsAll && !exported[a.name] && shellVariable(a.name) {
			continue
		}
		v := Var{Name: a.name, Known: a.value.known()}
		if v.Known {
			v.Value = a.value.text
		}
		w.call.Env = append(w.call.Env, v)
	}
	w.checkNeeds(byName)
	slices.Sort(w.arrays)
	for _, name := range w.reparsed {
		if _, array := slices.BinarySearch(w.arrays, name); array || name == "PIPESTATUS" || setByShell.MatchString(name) {
			w.opaque("an array is declared from text, in which bash runs commands: assign it apart from the declaration")
		}
	}
	if slices.ContainsFunc(w.unset, func(name string) bool { return w.functions[name] != nil }) {
		w.opaque(whyUnset)
	}
}

// shellVariable reports whether a variable is a script's own: in lower case, and
// none of those that are commonly in the environment already.
func shellVariable(name string) bool {
	return name == strings.ToLower(name) && !strings.HasSuffix(name, "_proxy") && !strings.HasPrefix(name, "npm_")
}
