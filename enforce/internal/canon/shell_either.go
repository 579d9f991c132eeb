package canon

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Nothing says which shell a tool gives its command to, and most libraries use
// /bin/sh, which may be dash. So bash's own syntax passes where dash would only
// fail at it, and not where dash would run or write something else.

// bashOrFails notes syntax that only bash has. If fails holds, all that dash
// makes of it is an error.
func (w *walker) bashOrFails(fails bool) {
	if w.dialect != either || !fails {
		w.bashOnly()
	}
}

// expandsInBash reports whether bash expands a word that dash leaves as it is.
func expandsInBash(node *syntax.Word) bool {
	return hasBraces(node) || slices.ContainsFunc(node.Parts, func(part syntax.WordPart) bool {
		quoted, ok := part.(*syntax.SglQuoted)
		return ok && quoted.Dollar
	})
}

// commandWords expands a simple command. Words on which shells differ keep
// bash's reading only where they cannot decide what runs, or in which folder.
func (w *walker) commandWords(nodes []*syntax.Word, in *state) []word {
	if w.dialect == either && w.mayExpand && slices.ContainsFunc(nodes, expandsInBash) && steers(nodes[0]) && !w.onlyInFindsPaths(nodes) {
		w.dialect = posix
		defer func() { w.dialect = either }()
	}
	return w.words(nodes, in)
}

func steers(program *syntax.Word) bool {
	name := program.Lit()
	_, wraps := wrappers[name]
	_, shell := shells[name]
	return !ordinary(name) || name == "" || name != filepath.Base(name) || wraps || shell || name == "find" ||
		builtins[name] == stateful && !slices.Contains([]string{"printf", "read", "[", "test"}, name)
}

var mayBeginOption = regexp.MustCompile(`(^|[{,])-|['"\\$]`)

// onlyInFindsPaths holds for "find src/{a,b} -name x", whose options stay what they are.
func (w *walker) onlyInFindsPaths(nodes []*syntax.Word) bool {
	first := slices.IndexFunc(nodes, func(node *syntax.Word) bool { return mayBeginOption.MatchString(w.text(node)) })
	return nodes[0].Lit() == "find" && (first < 0 || !slices.ContainsFunc(nodes[first:], expandsInBash))
}

// harmlessAppend reports whether x+=… or x[i]=…, to dash a command's name, can be no path.
func (w *walker) harmlessAppend(node *syntax.Assign) bool {
	if node.Array != nil { // a syntax error
		return true
	}
	return !strings.ContainsAny(w.text(node), "/\\`") && (node.Value == nil || !slices.ContainsFunc(node.Value.Parts, func(part syntax.WordPart) bool {
		_, number := part.(*syntax.ArithmExp)
		return !number && strings.Contains(w.text(part), "$")
	}))
}

// asCommands reports whether dash, which takes the inside of [[ … ]] or (( … ))
// for commands, would find none to run.
func (w *walker) asCommands(node syntax.Node, in *state) bool {
	if w.dialect != either {
		return false
	}
	text := w.text(node)
	_, numbers := node.(*syntax.ArithmCmd)
	if numbers {
		text = strings.TrimSuffix(text[2:], "))")
	} else {
		text = "_" + text[2:]
	}
	if !w.spendOn(text) {
		return false
	}
	w.reader = sourceReader{}
	w.reader.Reset(text)
	file, err := w.parser.Parse(&w.reader, "")
	if err != nil { // dash stops too, but only after the lines before
		return !strings.Contains(text, "\n")
	}
	r := dashReading{w, in, numbers}
	return !slices.ContainsFunc(file.Stmts, func(s *syntax.Stmt) bool { return !r.idle(s, maxDepth) })
}

type dashReading struct {
	*walker
	in      *state
	numbers bool // whether it is arithmetic, in which an expansion must be a number anyway
}

// idle reports whether a statement runs no program and changes no file that matters.
func (r dashReading) idle(s *syntax.Stmt, depth int) bool {
	if depth == 0 || slices.ContainsFunc(s.Redirs, func(to *syntax.Redirect) bool { return !comparison(to) }) {
		return false
	}
	switch c := s.Cmd.(type) {
	case *syntax.CallExpr:
		return len(c.Args) == 0 || r.notFound(c.Args[0])
	case *syntax.Subshell:
		return !slices.ContainsFunc(c.Stmts, func(s *syntax.Stmt) bool { return !r.idle(s, depth-1) })
	case *syntax.BinaryCmd:
		skipped := c.Op == syntax.AndStmt && r.excused == 0 && !r.numbers && allFail(c.X, depth)
		return r.idle(c.X, depth-1) && (skipped || r.idle(c.Y, depth-1))
	}
	return false
}

// allFail holds for a chain of && that begins with a command that is not found.
func allFail(s *syntax.Stmt, depth int) bool {
	if chain, ok := s.Cmd.(*syntax.BinaryCmd); ok {
		return chain.Op == syntax.AndStmt && depth > 0 && allFail(chain.X, depth-1)
	}
	call, ok := s.Cmd.(*syntax.CallExpr)
	return ok && !s.Negated && len(call.Args) > 0
}

// comparison holds for "< x", which nothing reads, and for "> 0" and ">= x",
// which leave an empty file whose name is a number or "=".
func comparison(r *syntax.Redirect) bool {
	return r.Op == syntax.RdrIn || r.Op == syntax.RdrOut && (digitsOnly(r.Word.Lit()) || r.Word.Lit() == "=")
}

var plainName = regexp.MustCompile(`^[\w+=%!,:^-]+$`)

func (r dashReading) notFound(program *syntax.Word) bool {
	switch program.Parts[0].(type) {
	case *syntax.ParamExp, *syntax.ArithmExp, *syntax.CmdSubst:
		return r.numbers && len(program.Parts) == 1
	}
	name := program.Lit()
	return plainName.MatchString(name) && builtins[name] == notBuiltin && r.functions[name] == nil &&
		r.in.search != unknownSearch && !slices.ContainsFunc(r.in.folders(), func(dir string) bool { return r.lookIn(r.in.search, dir, name) != "" })
}
