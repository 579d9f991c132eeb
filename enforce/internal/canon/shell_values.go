package canon

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// bash evaluates the value of a variable that arithmetic names, and runs the
// substitutions in a value such as "a[$(cmd)]". test and find take a word that
// is split for several operators. So in those places a value must be tame: a
// number, or for splitting, plain words.

// A need says that every value of a variable must be tame.
type need struct {
	name   string
	number bool
}

const (
	whyNumber = `arithmetic reads a value that may be no number, and bash would run what is in it: compare with [ "$n" -gt 0 ]`
	whySplit  = "an unquoted expansion could add options that run a command: put it in double quotes"
)

var (
	numberText = regexp.MustCompile(`^[-+ ]*(?:\d\w*(?:#\w*)?)?$`)
	plainText  = regexp.MustCompile(`^(?:\w-|[\w ./,:=@%])*$`)
	// What a script can make bash set to any text, and the positional parameters.
	setByShell = regexp.MustCompile(`^(?:_|[\d@*-]+|BASH_\w+|BASH|REPLY|OPTARG|MAPFILE|PWD|OLDPWD|DIRSTACK|GROUPS|FUNCNAME|SHELLOPTS|BASHOPTS)$`)
)

// evaluated notes that a word is read as an arithmetic expression.
func (w *walker) evaluated(node *syntax.Word) {
	switch {
	case node == nil:
		w.opaque(whyNumber)
	case syntax.ValidName(node.Lit()):
		w.needs = append(w.needs, need{node.Lit(), true})
	case !w.tame(node.Parts, true):
		w.opaque(whyNumber)
	}
}

// tame reports whether parts are, provided that the needs which it adds are met.
func (w *walker) tame(parts []syntax.WordPart, number bool) bool {
	w.spend(len(parts))
	return !slices.ContainsFunc(parts, func(part syntax.WordPart) bool {
		switch p := part.(type) {
		case *syntax.Lit:
			return !tameText(p.Value, number)
		case *syntax.SglQuoted:
			return !tameText(p.Value, number)
		case *syntax.DblQuoted:
			return p.Dollar || !w.tame(p.Parts, number)
		case *syntax.ArithmExp:
			return false
		case *syntax.CmdSubst:
			return len(p.Stmts) != 1 || !w.printsNumbers(p.Stmts[0])
		case *syntax.ParamExp:
			return !w.tameParameter(p, number)
		}
		return true
	})
}

func tameText(text string, number bool) bool {
	return numberText.MatchString(text) && (number || strings.ContainsAny(text, "0123456789")) || !number && plainText.MatchString(text)
}

func (w *walker) tameParameter(p *syntax.ParamExp, number bool) bool {
	if p.Length {
		return true
	}
	if index, ok := p.Index.(*syntax.Word); ok && p.Excl && index.Lit() == "@" && p.Exp == nil && p.Repl == nil && shellVariable(p.Param.Value) {
		w.keysTrusted = true
		return true
	}
	if !plainParameter(p) {
		return false
	}
	w.needs = append(w.needs, need{p.Param.Value, number})
	if p.Exp == nil {
		return true
	}
	fallback := p.Exp.Op == syntax.DefaultUnset || p.Exp.Op == syntax.DefaultUnsetOrNull
	return fallback && (p.Exp.Word == nil || w.tame(p.Exp.Word.Parts, number))
}

// printsNumbers knows the usual ways to count: wc, grep -c, seq, date +%s and nproc.
func (w *walker) printsNumbers(s *syntax.Stmt) bool {
	var before *syntax.Stmt
	if pipe, ok := s.Cmd.(*syntax.BinaryCmd); ok && pipe.Op == syntax.Pipe && len(s.Redirs) == 0 {
		before, s = pipe.X, pipe.Y
	}
	call, ok := s.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Assigns) > 0 || len(call.Args) == 0 || slices.ContainsFunc(s.Redirs, func(r *syntax.Redirect) bool {
		return r.Op != syntax.RdrIn && r.Word.Lit() != "/dev/null"
	}) {
		return false
	}
	name, args := call.Args[0].Lit(), call.Args[1:]
	w.counters = append(w.counters, name)
	all := func(args []*syntax.Word, test func(*syntax.Word) bool) bool {
		return !slices.ContainsFunc(args, func(arg *syntax.Word) bool { return !test(arg) })
	}
	switch name {
	case "wc":
		return all(args, func(arg *syntax.Word) bool { return slices.Contains([]string{"-l", "-c", "-w", "-m"}, arg.Lit()) })
	case "grep":
		return len(args) > 1 && len(args) < 4 && args[0].Lit() == "-c" && all(args[1:], func(arg *syntax.Word) bool {
			x := w.read(arg) // with a second file, or options, it prints names
			return x.shape <= single && !x.mayBeOption() && !hasBraces(arg)
		})
	case "tr": // to trim what wc prints
		return before != nil && len(s.Redirs) == 0 && len(args) == 2 && args[0].Lit() == "-d" &&
			slices.Contains([]string{" ", "[:space:]"}, w.read(args[1]).text) && w.read(args[1]).shape == literal && w.printsNumbers(before)
	case "seq":
		return all(args, func(arg *syntax.Word) bool { return w.tame(arg.Parts, true) })
	case "date":
		return len(args) == 1 && (args[0].Lit() == "+%s" || args[0].Lit() == "+%s%N")
	}
	return name == "nproc" && len(args) == 0
}

// checkNeeds takes a variable that the command does not set to be the host's, and tame.
func (w *walker) checkNeeds(byName map[string][]*assignment) {
	done := map[need]bool{}
	for i := 0; i < len(w.needs) && w.spend(1); i++ {
		n := w.needs[i]
		if done[n] {
			continue
		}
		done[n] = true
		wild := setByShell.MatchString(n.name) || !n.number && byName["IFS"] != nil ||
			slices.ContainsFunc(byName[n.name], func(a *assignment) bool { return !w.tameValue(a, n.number) })
		if wild && n.number {
			w.opaque(whyNumber)
		} else if wild {
			w.opaque(whySplit)
		}
	}
	if w.keysTrusted && w.associative || slices.ContainsFunc(w.counters, func(name string) bool { return w.functions[name] != nil }) {
		w.opaque(whyNumber)
	}
}

func (w *walker) tameValue(a *assignment, number bool) bool {
	switch {
	case a.number:
		return true
	case a.value.node != nil:
		return w.tame(a.value.node.Parts, number)
	}
	return a.value.known() && tameText(a.value.text, number)
}

// splitsTamely notes that an unquoted word must not turn into operators.
func (w *walker) splitsTamely(x word) {
	if x.node == nil || !w.tame(x.node.Parts, false) {
		w.opaque(whySplit)
	}
}
