package canon

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// declClause walks export, local and their kin, whose assignments the parser has taken apart.
func (w *walker) declClause(c *syntax.DeclClause, in *state) *state {
	words := []word{{text: c.Variant.Value}}
	var after []*syntax.Assign
	for _, node := range c.Args {
		switch {
		case node.Name == nil:
			words = append(words, w.words([]*syntax.Word{node.Value}, in)...)
		case node.Naked && node.Index == nil:
			words = append(words, word{text: node.Name.Value})
		default:
			after = append(after, node)
		}
	}
	if name := words[0].text; builtins[name] != stateful || w.functions[name] != nil {
		w.opaque("a declaration is not the builtin that it seems to be")
	}
	like := w.attributes(words[0].text, words[1:])
	out := w.declare(words[0].text, words[1:], in)
	for _, node := range after {
		n := len(w.assigned)
		out = w.assignments(node, like, out)
		x := word{text: node.Name.Value + "=", source: w.text(node), shape: single}
		if len(w.assigned) > n && node.Array == nil {
			last := w.assigned[len(w.assigned)-1]
			if w.declared(words[0].text, words[1:], last); last.value.known() {
				x = word{text: x.text + last.value.text}
			}
		}
		words = append(words, x)
	}
	w.emit(words, in, needsNoListing(words[0].text, words[1:]))
	return out
}

// attributes returns what a declaration's options make of each assignment.
func (w *walker) attributes(builtin string, args []word) assignment {
	a := assignment{exported: builtin == "export", uncertain: builtin != "export"}
	for _, x := range args {
		if x.known() && (strings.HasPrefix(x.text, "-") || strings.HasPrefix(x.text, "+")) {
			a.exported, a.uncertain = a.exported || strings.Contains(x.text, "x"), true
			w.associative = w.associative || strings.Contains(x.text, "A")
			if strings.Trim(x.text[1:], "-aAfFgprx") != "" || x.text == "-" {
				w.opaque("a variable is given an attribute, such as -i or -n, under which its values can run commands")
			}
		}
	}
	return a
}

// declare walks the operands of a declaration that are plain words.
func (w *walker) declare(builtin string, args []word, in *state) *state {
	like := w.attributes(builtin, args)
	if len(args) > 0 && args[0].is("-f") {
		w.bashOrFails(true)
		return in // names of functions
	}
	for _, x := range args {
		name, value, assigns := strings.Cut(x.text, "=")
		a := like
		a.name, a.value = name, word{text: value, shape: min(x.shape, single)}
		switch {
		case x.known() && (strings.HasPrefix(name, "-") || strings.HasPrefix(name, "+")):
			continue
		case !syntax.ValidName(name) || x.shape > single || !assigns && !x.known():
			w.opaque(whyName)
			continue
		case !assigns && name == "PATH" && !like.uncertain:
			continue
		case !assigns:
			a.value.shape, a.number = single, true // it keeps its value, or has none
			if slices.ContainsFunc(args, isArrayOption) {
				w.arrays = append(w.arrays, name)
			}
		}
		in = w.assign(a, in)
		w.declared(builtin, args, a)
	}
	return in
}

// declared notes a value that a declaration parses once more, as a list, if the
// variable is an array.
func (w *walker) declared(builtin string, args []word, a assignment) {
	if a.number || a.value.text != "" && a.value.text[0] != '(' || a.value.is("") {
		return
	}
	if builtin == "export" || builtin == "readonly" {
		if !slices.ContainsFunc(args, isArrayOption) {
			return
		}
	}
	w.reparsed = append(w.reparsed, a.name)
	if slices.ContainsFunc(args, isArrayOption) {
		w.arrays = append(w.arrays, a.name)
	}
}

func isArrayOption(x word) bool { return x.mayBeOption() && strings.ContainsAny(x.text, "aA") }

// setters are the builtins that set the variables they name: the options that
// take a value, the one of them that takes a name, and which operands are names.
var setters = map[string]struct {
	options
	naming      string
	first, last int
}{
	"read":      {options{"ersa:d:i:n:N:p:t:u:", ""}, "a", 0, maxWork},
	"mapfile":   {options{"td:n:O:s:u:", ""}, "", 0, 1},
	"readarray": {options{"td:n:O:s:u:", ""}, "", 0, 1},
	"getopts":   {options{}, "", 1, 2},
	"printf":    {options{"v:", ""}, "v", 0, 0},
	"wait":      {options{"fnp:", ""}, "p", 0, 0},
	"unset":     {options{"fv", ""}, "", 0, maxWork},
}

var storesCount = regexp.MustCompile(`%[^a-zA-Z%]*[hjlLtz]*n`)

func (w *walker) setter(builtin string, args []word, in *state) *state {
	if builtin == "wait" && !slices.ContainsFunc(args, func(x word) bool { return x.node == nil && x.mayBeOption() }) {
		for _, x := range args {
			if x.node != nil && !w.tame(x.node.Parts, true) {
				w.opaque(whyOption)
			}
		}
		return in
	}
	spec := setters[builtin]
	given, operands, ok := spec.parse(args)
	if !ok {
		// printf stops at an option that it does not know, and sets nothing without a format.
		stops := builtin == "printf" && (len(args) == 1 && args[0].shape <= single || args[0].known() && !strings.HasPrefix(args[0].text, "-v"))
		if !stops {
			w.opaque(whyOption)
		}
		return in
	}
	if builtin == "printf" {
		w.printed = append(w.printed, operand{operands, in.dirs})
		if len(operands) > 0 && (operands[0].shape == split || len(operands) > 1 && (!operands[0].known() || storesCount.MatchString(operands[0].text))) {
			w.opaque("the format of printf may hold %n, which sets a variable: use a fixed format with %s")
		}
	}
	for _, o := range given {
		if o.name == spec.naming {
			if builtin == "read" {
				w.arrays = append(w.arrays, o.value.text)
			}
			in = w.assignNamed(o.value, in)
		}
	}
	for i, x := range operands[:min(spec.last, len(operands))] {
		switch {
		case i < spec.first && x.shape <= single:
		case builtin == "unset" && x.known() && syntax.ValidName(x.text):
			in = w.assign(assignment{name: x.text, value: anything, number: true}, in)
			w.unset = append(w.unset, x.text)
		default:
			if builtin == "mapfile" || builtin == "readarray" {
				w.arrays = append(w.arrays, x.text)
			}
			in = w.assignNamed(x, in)
		}
	}
	return in
}
