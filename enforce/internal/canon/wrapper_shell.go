package canon

import (
	"slices"
	"strings"
)

var shells = map[string]dialect{
	"bash": bash, "rbash": bash, "sh": posix, "dash": posix, "ash": posix,
	"zsh": foreign, "ksh": foreign, "ksh93": foreign, "mksh": foreign,
}

const whyScript = "a shell is given a script that cannot be known: pass it with -c, in single quotes"

// child returns the state in which a new shell begins.
func child(in *state) *state { return &state{dirs: in.dirs, search: in.search, dead: in.dead} }

// shell walks a run of a shell. The real one with -c is looked through: only its script is judged.
func (w *walker) shell(words []word, d dialect, genuine bool, in *state) {
	start, letters, operands := w.shellOptions(words[1:], child(in))
	command := strings.Contains(letters, "c")
	odd := strings.Trim(letters, "cls-"+onlyPrints) != "" || command && strings.Contains(letters, "s")
	if !genuine || !command || odd || len(operands) == 0 {
		w.emit(words, in, false)
	}
	if odd {
		w.opaque(whyShellOption)
	}
	var script []word
	switch {
	case command:
		script = operands[:min(1, len(operands))]
	case strings.Contains(letters, onlyPrints):
	case len(operands) > 0 && !strings.Contains(letters, "s"):
		w.scriptFile(operands, in)
	case w.stdin != nil:
		script = []word{*w.stdin}
	default:
		w.opaque(whyScript)
	}
	tested := w.tested
	w.tested = 0
	w.isolated(func() { w.runWords(script, d, start) })
	w.tested = tested
}

// runWords walks the script that words spell, with spaces between them.
func (w *walker) runWords(words []word, d dialect, in *state) (ok, failed *state) {
	if len(words) > 0 && words[0].is("--") {
		words = words[1:]
	}
	texts := make([]string, len(words))
	for i, x := range words {
		if texts[i] = x.text; !x.known() {
			w.opaque(whyScript)
			return in, in
		}
	}
	return w.runScript(strings.Join(texts, " "), d, in)
}

// scriptFile notes a script that is read from a file. As with any interpreter,
// listing the command allows what is in the file. A pipe is no file.
func (w *walker) scriptFile(args []word, in *state) {
	if len(args) > 0 && args[0].is("--") {
		args = args[1:]
	}
	if len(args) == 0 {
		return
	}
	w.call.operands = append(w.call.operands, operand{args, in.dirs})
	if !args[0].known() || slices.ContainsFunc(in.folders(), func(dir string) bool {
		path := w.locate(dir, args[0].text)
		return path == "" || strings.HasPrefix(path, "/dev/")
	}) {
		w.opaque(whyScript)
	}
}
