package canon

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A builtinKind says what a shell's own command needs.
type builtinKind uint8

const (
	notBuiltin builtinKind = iota
	harmless               // starts nothing, opens nothing and prints nothing: needs no listing
	listed                 // as a program does
	stateful               // also changes the shell, or runs other commands
	unfollowed             // changes what later words mean, or runs text, in ways not followed here
)

var builtins = func() map[string]builtinKind {
	all := map[string]builtinKind{}
	for kind, names := range map[builtinKind]string{
		harmless: ": true false shift",
		listed:   "echo pwd type kill umask ulimit times dirs help caller disown",
		stateful: "[ test exit return break continue set shopt cd pushd popd read mapfile readarray getopts printf wait unset " +
			"export readonly local declare typeset eval exec command builtin source . trap alias hash jobs",
		unfollowed: "let enable compgen complete bind fc history chdir " +
			"emulate setopt unsetopt autoload zmodload noglob nocorrect repeat nameref integer float functions print",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = kind
		}
	}
	return all
}()

// simple walks a simple command.
func (w *walker) simple(c *syntax.CallExpr, in *state) (ok, failed *state) {
	words := w.commandWords(c.Args, in)
	env := in
	// With no command, or one that may expand to nothing, the variables stay.
	for _, node := range c.Assigns {
		private := node.Name.Value == "IFS" && len(words) > 0 && words[0].is("read") && w.functions["read"] == nil
		env = w.assignments(node, assignment{exported: len(words) > 0, private: private}, env)
	}
	if len(words) == 0 {
		return env, env
	}
	if w.outermost { // again, after the substitutions
		w.at = c.Args[0].Pos()
	}
	ok, failed = w.invoke(words, env)
	if env == in {
		return ok, failed
	}
	if name := words[0].text; builtins[name] == notBuiltin && w.functions[name] == nil {
		return in, in
	}
	// Shells differ on whether PATH=... before a builtin or function lasts.
	out := join(in, join(ok, failed).with(func(s *state) { s.search = unknownSearch }))
	return out, out
}

// invoke walks a command that may be a function, a builtin or a program.
func (w *walker) invoke(words []word, in *state) (ok, failed *state) {
	if w.functions == nil || !words[0].known() {
		return w.builtinOrProgram(words, in)
	}
	var out *state
	stdin := w.stdin
	for _, f := range w.functions[words[0].text] {
		out = join(out, w.callFunction(f, in))
	}
	if w.stdin = stdin; out != nil && in.funcs.has(words[0].text) {
		w.call.operands = append(w.call.operands, operand{words[1:], in.dirs})
		return out, out
	}
	ok, failed = w.builtinOrProgram(words, in)
	return join(ok, out), join(failed, out)
}

func (w *walker) builtinOrProgram(words []word, in *state) (ok, failed *state) {
	kind := notBuiltin
	if words[0].known() {
		kind = builtins[words[0].text]
	}
	switch kind {
	case notBuiltin:
		w.program(words, in)
	case harmless:
		w.emit(words, in, true)
	case listed:
		w.emit(words, in, false)
		w.printed = append(w.printed, operand{words[1:], in.dirs})
	case unfollowed:
		w.emit(words, in, false)
		w.opaque("a builtin is used whose effect on other commands is not followed")
	default:
		defer w.leave()
		if w.enter() {
			return w.builtin(words, in)
		}
	}
	return in, in
}

func (w *walker) builtin(words []word, in *state) (ok, failed *state) {
	name, args := words[0].text, words[1:]
	w.emit(words, in, needsNoListing(name, args))
	out := in
	switch name {
	case "[", "test":
		w.test(args)
	case "exit":
		if len(args) == 0 || len(args) == 1 && args[0].known() && digitsOnly(args[0].text) && len(args[0].text) <= 3 {
			out = in.exited()
		}
	case "return", "break", "continue":
		w.jumps = join(w.jumps, in)
	case "set":
		out = w.set(args, in)
	case "shopt":
		w.shopt(args)
	case "cd", "pushd":
		w.call.operands = append(w.call.operands, operand{args, in.dirs})
		if name == "pushd" {
			w.bashOrFails(true)
		}
		return w.cd(args, in), in
	case "popd":
		return w.moved(in, nil), in
	case "export", "readonly", "local", "declare", "typeset":
		out = w.declare(name, args, in)
	case "eval":
		// A script that stops at an error has had some of its effect.
		out = join(in, join(w.runWords(args, w.dialect, in)))
	case "exec", "command", "builtin":
		return w.precommand(name, args, in)
	case "source", ".":
		w.scriptFile(args, in)
		out = in.with(func(s *state) { s.errexit = false })
	case "trap":
		w.trap(args, in)
	case "alias":
		w.alias(args, in)
	case "hash", "jobs":
		if slices.ContainsFunc(args, func(x word) bool { return !x.known() || x.mayBeOption() && !x.is("-r") && !x.is("-l") && !x.is("-p") }) ||
			name == "hash" && len(args) > 1 && args[0].mayBeOption() {
			w.opaque("hash -p and jobs -x run other programs than those written")
		}
	default:
		out = w.setter(name, args, in)
	}
	return out, out
}

// needsNoListing holds for the uses of a builtin that only steer the script.
// Without operands several of them print all variables.
func needsNoListing(name string, args []word) bool {
	switch name {
	case "[", "test", "exit", "return", "break", "continue", "read", "mapfile", "readarray", "getopts", "wait", "unset", "shopt":
		return true
	case "set":
		return len(args) > 0
	case "exec":
		return len(args) == 0
	case "command":
		return len(args) > 0 && (args[0].is("-v") || args[0].is("-V"))
	case "export", "readonly", "local", "declare", "typeset":
		prints := func(x word) bool { return strings.HasPrefix(x.text, "-") && strings.Contains(x.text, "p") }
		return len(args) > 0 && !strings.HasPrefix(args[len(args)-1].text, "-") && !slices.ContainsFunc(args, prints)
	}
	return false
}

// test looks for a way to "-v NAME", which runs what is in the name's subscript.
func (w *walker) test(args []word) {
	for i, x := range args {
		switch {
		case x.shape == split:
			w.splitsTamely(x)
		case x.shape == globbed && x.mayBe("-v"):
			w.opaque(whySplit)
		}
		if i+1 < len(args) && x.shape != split && x.mayBe("-v") {
			if next := args[i+1]; !next.known() || strings.Contains(next.text, "[") {
				w.opaque(whyName)
			}
		}
	}
}

// precommand walks the command after exec, command or builtin.
func (w *walker) precommand(name string, args []word, in *state) (ok, failed *state) {
	if needsNoListing(name, args) {
		return in, in
	}
	for len(args) > 0 && (args[0].is("--") || name == "command" && args[0].is("-p")) {
		args = args[1:]
	}
	switch {
	case len(args) == 0:
	case args[0].known() && args[0].mayBeOption():
		w.opaque(whyOption)
	case name == "exec":
		w.program(args, in)
	case name == "builtin" && w.dialect != bash: // dash has none
		ok, failed = w.builtinOrProgram(args, in)
		return ok, join(failed, in)
	default:
		return w.builtinOrProgram(args, in)
	}
	return in, in
}

func (w *walker) alias(args []word, in *state) {
	for _, x := range args {
		if _, value, defines := strings.Cut(x.text, "="); defines || !x.known() {
			w.opaque("an alias changes how later commands are read: use a function")
			if x.known() {
				w.isolated(func() { w.runScript(value, w.dialect, in) })
			}
		}
	}
}
