package canon

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const maxFunctions = 1000

// A function is one definition. Its body is judged wherever it is called.
type function struct {
	script
	decl   *syntax.FuncDecl
	funcs  *funcName // those surely defined with it
	called bool
}

// A trap is a script that may run at any later point.
type trap struct {
	script
	funcs  *funcName
	atExit bool
}

// regrouped corrects the parser, which takes "&& b" in "f() { a; } && b" for part of the body.
func regrouped(s *syntax.Stmt, depth int) *syntax.Stmt {
	decl, ok := s.Cmd.(*syntax.FuncDecl)
	if !ok || decl.Body == nil || s.Negated || depth == 0 {
		return s
	}
	chain, ok := decl.Body.Cmd.(*syntax.BinaryCmd)
	if !ok {
		return s
	}
	inner, outer := *decl, *s
	inner.Body = chain.X
	outer.Cmd = &syntax.BinaryCmd{Op: chain.Op, X: regrouped(&syntax.Stmt{Cmd: &inner}, depth-1), Y: chain.Y}
	return &outer
}

func (w *walker) define(decl *syntax.FuncDecl, in *state) *state {
	if decl.Name == nil || decl.Body == nil {
		w.misread("this function")
		return in
	}
	if _, chain := decl.Body.Cmd.(*syntax.BinaryCmd); chain {
		w.misread("a function that is defined inside a chain of commands")
	}
	if decl.RsrvWord {
		// dash runs the body's lines at once, and stops at the brace that closes nothing.
		_, block := decl.Body.Cmd.(*syntax.Block)
		w.bashOrFails(block && w.outermost && w.depth == 1 && decl.Body.Pos().Line() == decl.Pos().Line())
		if w.dialect == either {
			w.again++
			w.isolated(func() { w.stmt(decl.Body, in) })
			w.again--
		}
	}
	name := decl.Name.Value
	// A shell may refuse an odd name and go on, or prefer its own builtin.
	sure := syntax.ValidName(name) || w.dialect.expandsAsBash() && syntax.ValidName(strings.ReplaceAll(name, "-", "_"))
	if sure && builtins[name] == notBuiltin && !in.funcs.has(name) {
		in = in.with(func(s *state) { s.funcs = &funcName{name, s.funcs} })
	}
	same := func(f *function) bool { return f.decl.Position == decl.Position && f.source == w.source }
	if slices.ContainsFunc(w.functions[name], same) {
		return in
	}
	if len(w.defined) == maxFunctions {
		w.fail(errTooMuch)
	}
	if w.functions == nil {
		w.functions = map[string][]*function{}
	}
	f := &function{script: w.script, decl: decl, funcs: in.funcs}
	w.functions[name], w.defined = append(w.functions[name], f), append(w.defined, f)
	return in
}

// callFunction walks a body, and returns the state after it.
func (w *walker) callFunction(f *function, in *state) *state {
	script, jumps := w.script, w.jumps
	w.script, w.jumps, f.called = f.script, nil, true
	out := join(w.stmt(f.decl.Body, in))
	out = join(out, w.jumps)
	w.script, w.jumps = script, join(jumps, w.jumps)
	return out
}

func (w *walker) trap(args []word, in *state) {
	if len(args) > 0 && args[0].is("--") {
		args = args[1:]
	}
	switch {
	case len(args) == 0 || args[0].is("-") || args[0].is("-p") || args[0].is("-l"):
	case !args[0].known():
		w.opaque("the script of a trap cannot be known: put it in single quotes")
	case len(args) > 1:
		atExit := len(args) == 2 && (args[1].is("EXIT") || args[1].is("0"))
		w.traps = append(w.traps, trap{script{source: args[0].text, dialect: w.dialect}, in.funcs, atExit})
	}
}

// runDeferred judges traps, and functions that no call was seen for, in every
// state that the shell has been in.
func (w *walker) runDeferred() {
	var all *state
	joined := 0
	anywhere := func(funcs *funcName) *state {
		for ; joined < len(w.seen); joined++ {
			all = join(all, w.seen[joined].with(func(s *state) { s.dead = false }))
		}
		return all.with(func(s *state) { s.funcs, s.errexit, s.previous = funcs, false, nil })
	}
	for traps, funcs := 0, 0; w.spend(1); {
		switch {
		case traps < len(w.traps):
			t := w.traps[traps]
			traps++
			in := anywhere(t.funcs)
			in.errexit = true // only to see whether the trap takes it away
			seen, defined := len(w.seen), len(w.defined)
			w.tested++
			out := join(w.runScript(t.source, t.dialect, in))
			w.tested--
			if !t.atExit && (seen != len(w.seen) || !out.errexit || defined != len(w.defined)) {
				w.opaque("a trap changes the folder, the PATH, an option or a function at a time that cannot be known")
			}
		case funcs < len(w.defined):
			// bash calls its handler by itself.
			if f := w.defined[funcs]; !f.called || f.decl.Name.Value == "command_not_found_handle" {
				w.callFunction(f, anywhere(f.funcs))
			}
			funcs++
		default:
			return
		}
	}
}
