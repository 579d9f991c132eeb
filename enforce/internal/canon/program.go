package canon

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/verdict"
)

// lookPath returns the file that a program's name finds on the gate's PATH, or
// "". Relative entries of the PATH find nothing.
func (r *Resolver) lookPath(name string) string { return r.lookIn(r.search, "", name) }

func (r *Resolver) lookIn(search, dir, name string) string {
	for entry := range strings.SplitSeq(search, string(filepath.ListSeparator)) {
		if dir == "" && !filepath.IsAbs(entry) {
			continue
		}
		path := joinPath(joinPath(dir, entry), name)
		if runtime.GOOS == "windows" && filepath.Ext(name) == "" {
			path += ".exe"
		}
		file, _, err := r.resolve("", path)
		if err != nil {
			continue
		}
		if info, err := r.files.lstat(file); err == nil && info.Mode().IsRegular() && (info.Mode()&0o111 != 0 || runtime.GOOS == "windows") {
			return path
		}
	}
	return ""
}

// Program returns the file, free of links, that a command's first word names
// in the folder dir and with the variables env, or "" if there is none.
func (r *Resolver) Program(name, dir string, env map[string]any) string {
	search, given := env["PATH"].(string)
	if !given {
		search = r.search
	}
	if !hasFolder(name) {
		name = r.lookIn(search, dir, name)
	}
	if name == "" {
		return ""
	}
	file, _ := r.Path(joinPath(dir, name)) // "" on an error
	return file
}

// File returns the file that a step's program is, free of links, or "".
func (c *Call) File(s *Step) string {
	program, _ := s.Argv[0].(string)
	if program != "" && !filepath.IsAbs(program) {
		program = c.resolver.lookPath(program)
	}
	file, _ := c.resolver.Path(program) // "" on an error
	return file
}

// program notes a command that is a file, and those that it runs in its turn.
func (w *walker) program(words []word, in *state) {
	defer w.leave()
	if !w.enter() {
		return
	}
	w.call.operands = append(w.call.operands, operand{words[1:], in.dirs})
	name := words[0].text
	switch {
	case !words[0].known():
		w.unknownProgram(words, in, "the program cannot be known without running the command: spell it out")
	case in.search == w.search && w.stable && !hasFolder(name):
		w.named(words, name, in)
	default:
		for i, dir := range in.folders() {
			here := in
			if len(in.dirs) > 1 {
				here = in.with(func(s *state) { s.dirs = []string{dir} })
			}
			w.again += i
			w.programIn(dir, words, here)
			w.again -= i
		}
	}
}

func hasFolder(name string) bool {
	return strings.Contains(name, "/") || runtime.GOOS == "windows" && strings.ContainsAny(name, `\:`)
}

func (w *walker) unknownProgram(words []word, in *state, why string) {
	n := len(w.call.Steps)
	w.emit(words, in, false)
	for i := n; i < len(w.call.Steps); i++ {
		w.call.Steps[i].Why = why
		if words[0].known() {
			w.call.Steps[i].Argv[0] = verdict.Unknown{Text: words[0].text}
		}
	}
}

// programIn notes a program that is given by its path, or found on another PATH than the gate's.
func (w *walker) programIn(dir string, words []word, in *state) {
	path := words[0].text
	w.spend((len(in.search) + len(w.search)) / 4)
	if !hasFolder(path) {
		relative := slices.ContainsFunc(strings.Split(in.search, string(filepath.ListSeparator)), func(entry string) bool { return !filepath.IsAbs(entry) })
		found := ""
		if in.search != unknownSearch && (dir != "" || !relative) {
			found = w.lookIn(in.search, dir, path)
		}
		if found == "" && in.search == w.search && dir != "" {
			w.named(words, path, in) // nothing has that name
			return
		}
		path = found
	}
	folder, name := filepath.Split(path)
	file := ""
	if path != "" {
		file = w.locate(dir, path)
	}
	if file == "" {
		w.unknownProgram(words, in, "the program is looked for in a folder or on a PATH that cannot be known")
		return
	}
	w.call.operands = append(w.call.operands, operand{[]word{{text: file}}, in.dirs})
	w.named(renamed(words, w.nameOf(name, file, filepath.Join(w.locate(dir, folder+"."), name))), name, in)
	// Rules also see a link under the name of what it leads to.
	if target := filepath.Base(file); target != name && w.nameOf(name, file, "") == "" {
		words = renamed(words, w.nameOf(target, file, file))
		w.emit(words, in, true)
		if d, isShell := shells[target]; isShell {
			w.shell(renamed(words, target), d, true, in)
		} else {
			w.wrapped(target, words[1:], in)
		}
	}
}

// nameOf returns name if it finds file on the gate's PATH, and else otherwise.
func (w *walker) nameOf(name, file, otherwise string) string {
	if found, _ := w.Path(w.lookPath(name)); found == file {
		return name
	}
	return otherwise
}

func renamed(words []word, program string) []word {
	words = slices.Clone(words)
	words[0] = word{text: program}
	return words
}

// named notes a program whose first word is canonical, and whose file is called name.
func (w *walker) named(words []word, name string, in *state) {
	if d, isShell := shells[name]; isShell {
		w.shell(words, d, words[0].text == name, in)
		return
	}
	w.emit(words, in, false)
	w.noteSweep(name, words[1:], in)
	w.wrapped(name, words[1:], in)
}
