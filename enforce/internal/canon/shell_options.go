package canon

import (
	"slices"
	"strings"
)

// options describes a command's options as getopt_long takes them: a colon
// follows each that has a value, and two each whose value must be attached.
type options struct{ short, long string }

type option struct {
	name  string
	value word
}

const whyOption = "a command has an option or operand that hides which command it runs, or which variable it sets"

// parse reads options up to the first operand. It fails on one that is not
// described, or cannot be known.
func (o options) parse(args []word) (given []option, operands []word, ok bool) {
	for len(args) > 0 && args[0].mayBeOption() && !args[0].is("-") {
		x := args[0]
		if args = args[1:]; x.is("--") {
			break
		}
		if !x.known() {
			return nil, nil, false
		}
		for rest := x.text[1:]; rest != ""; {
			name, attached, colons, found := o.next(rest, rest == x.text[1:])
			one := option{name: name}
			switch {
			case !found:
				return nil, nil, false
			case colons == 0 && len(name) == 1:
				rest = attached
			case colons != 1 || attached != "" || strings.HasSuffix(rest, "="):
				one.value.text, rest = attached, ""
			case len(args) == 0 || args[0].shape > single:
				return nil, nil, false
			default:
				one.value, args, rest = args[0], args[1:], ""
			}
			given = append(given, one)
		}
	}
	return given, args, true
}

// next looks up the option with which text begins, its first dash taken off.
func (o options) next(text string, first bool) (name, attached string, colons int, found bool) {
	if long, isLong := strings.CutPrefix(text, "-"); isLong && first {
		name, attached, _ = strings.Cut(long, "=")
		for spec := range strings.FieldsSeq(o.long) {
			if strings.TrimRight(spec, ":") == name {
				return name, attached, len(spec) - len(name), true
			}
		}
		return "", "", 0, false
	}
	_, after, found := strings.Cut(o.short, text[:1])
	return text[:1], text[1:], len(after) - len(strings.TrimLeft(after, ":")), found && text[0] != ':'
}

// Options that change neither how commands are read nor which run.
var (
	plainLetters = "euxvfnCETbhm"
	plainOptions = strings.Fields("errexit nounset xtrace verbose noglob noexec noclobber errtrace functrace pipefail")
	plainShopts  = strings.Fields("-s -u -q nullglob failglob globstar dotglob extglob nocasematch inherit_errexit")
)

// onlyPrints stands for --version and --help among the letters of options.
const onlyPrints = "\x00"

const whyShellOption = "a shell option is set that may change how commands are read"

// shellOptions reads leading options as set and a shell take them. It returns
// the letters that it does not know, and the words after the options.
func (w *walker) shellOptions(args []word, in *state) (out *state, others string, rest []word) {
	errexit := in.errexit
	for len(args) > 0 && args[0].known() && args[0].text != "" && strings.IndexByte("-+", args[0].text[0]) >= 0 {
		on, letters := args[0].text[0] == '-', args[0].text[1:]
		if args = args[1:]; letters == "" || letters == "-" {
			others += "-"
			break
		}
		if letters[0] == '-' {
			if !slices.Contains([]string{"-login", "-norc", "-noprofile", "-version", "-help"}, letters) {
				others += "?"
			} else if letters == "-version" || letters == "-help" {
				others += onlyPrints
			}
			continue
		}
		for _, letter := range letters {
			name := string(letter)
			if letter == 'o' && len(args) > 0 && args[0].known() {
				name, args = args[0].text, args[1:]
			}
			switch {
			case name == "e" || name == "errexit":
				errexit = on
			case name == "a" || name == "allexport":
				w.exportsAll = true
			case letter == 'o' && !slices.Contains(plainOptions, name):
				others += "?"
			case letter != 'o' && !strings.Contains(plainLetters, name):
				others += name
			}
		}
	}
	return in.with(func(s *state) { s.errexit = errexit }), others, args
}

func (w *walker) set(args []word, in *state) *state {
	out, others, rest := w.shellOptions(args, in)
	if others != "" && others != "-" || others == "" && len(rest) > 0 && !rest[0].known() {
		w.opaque(whyShellOption)
	}
	w.call.operands = append(w.call.operands, operand{rest, in.dirs})
	return out
}

func (w *walker) shopt(args []word) {
	if slices.ContainsFunc(args, func(x word) bool { return !x.known() || !slices.Contains(plainShopts, x.text) }) {
		w.opaque(whyShellOption)
	}
}
