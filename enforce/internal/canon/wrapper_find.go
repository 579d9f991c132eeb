package canon

import (
	"slices"
	"strings"
)

var findActions = []string{"-exec", "-ok", "-execdir", "-okdir"}

// find notes the command after each word that could be an action, even inside
// another action: an unknown word may have ended that.
func (w *walker) find(args []word, in *state) {
	mayEnd := func(x word) bool { return x.mayBe(";") || x.mayBe("+") }
	isOperator := func(x word) bool {
		return strings.HasPrefix(x.text, "-") || slices.ContainsFunc([]string{"(", ")", "!", ","}, x.is)
	}
	inside := false // of an action, for certain
	for i, x := range args {
		rest, wasInside := args[i+1:], inside
		inside = inside && !mayEnd(x)
		switch {
		case !slices.ContainsFunc(findActions, x.mayBe) || !w.spend(len(rest)):
		case x.shape == split:
			w.splitsTamely(x)
		case x.shape == globbed && (mayEnd(x) || slices.ContainsFunc(rest, mayEnd)):
			w.opaque("a pattern given to find could match a file named -exec: quote it, or begin it with ./")
		case len(rest) == 0 || x.shape == globbed:
		case x.known():
			w.findAction(x.text, rest, in)
			inside = !isOperator(rest[0])
		case !wasInside && !isOperator(rest[0]) && slices.ContainsFunc(rest[1:], mayEnd):
			w.opaque(whyOption)
		}
	}
}

func (w *walker) findAction(action string, command []word, in *state) {
	s := single
	for i, x := range command {
		if plus := x.is("+") && i > 0 && command[i-1].is("{}"); plus || x.is(";") {
			if command = command[:i]; plus {
				s = globbed
			}
			break
		}
	}
	if strings.HasSuffix(action, "dir") {
		in = in.with(func(s *state) { s.dirs = nil })
	}
	if w.stdin = nil; len(command) > 0 {
		w.program(replaced(command, "{}", s), in)
	}
}
