package canon

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// Sweeps reports whether a tool's name says that it moves, copies, removes or
// packs a folder with all that is in it. The verb must end the name, or have a
// word for files after it: "rename_symbol" has neither.
func Sweeps(tool string) bool {
	verb, last := false, false
	for word := range nameWords(tool) {
		if verb && slices.Contains(fileWords, strings.TrimSuffix(word, "s")) {
			return true
		}
		last = sweeping(word)
		verb = verb || last
	}
	return last
}

// Greps reports whether a tool's name says that it searches the text of files.
func Greps(tool string) bool {
	searches := false
	for word := range nameWords(tool) {
		if word == "rg" || strings.HasSuffix(word, "grep") || searches && (word == "content" || word == "contents") {
			return true
		}
		searches = searches || word == "search"
	}
	return false
}

var fileWords = []string{"file", "dir", "directory", "directorie", "folder", "path", "item", "tree", "recursive"}

// sweeping knows programs and the verbs in tools' names alike.
func sweeping(word string) bool {
	switch word {
	case "rm", "remove", "delete", "trash", "tar", "zip", "archive", "compress", "upload", "move", "rename", "copy":
		return true
	}
	return hasDestination(word)
}

func hasDestination(program string) bool {
	return program == "mv" || program == "cp" || program == "ln" || program == "scp" || program == "rsync"
}

// nameWords yields the words of move_file, moveFile or fs.move in lower case.
func nameWords(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for part := range strings.FieldsFuncSeq(name, func(c rune) bool { return !unicode.IsLetter(c) }) {
			start := 0
			for i := 1; i <= len(part); i++ {
				if i == len(part) || unicode.IsUpper(rune(part[i])) && unicode.IsLower(rune(part[i-1])) {
					if !yield(strings.ToLower(part[start:i])) {
						return
					}
					start = i
				}
			}
		}
	}
}

// A sweep is the operands that a program takes whole, and where it puts them.
type sweep struct {
	operand
	into *word
}

// noteSweep reads a command's words well enough to tell "mv . x" from "mv x .".
func (w *walker) noteSweep(program string, args []word, in *state) {
	if program == "git" && len(args) > 0 && args[0].is("mv") {
		program, args = "mv", args[1:]
	}
	if !sweeping(program) {
		return
	}
	s, merges := sweep{operand: operand{dirs: in.dirs}}, false
	for i := 0; i < len(args); i++ {
		switch x := &args[i]; {
		case i+1 < len(args) && program == "tar" && (x.is("-C") || x.is("--directory")):
			i++
			s.dirs = nil
			for _, dir := range in.dirs {
				s.dirs = append(s.dirs, joinPath(dir, args[i].text))
			}
		case i+1 < len(args) && program != "rsync" && hasDestination(program) && (x.is("-t") || x.is("--target-directory")):
			i++
			s.into = &args[i]
		case strings.HasPrefix(x.text, "-"):
			merges = merges || x.is("--no-target-directory") || !strings.HasPrefix(x.text, "--") && strings.Contains(x.text, "T")
		default:
			s.words = append(s.words, *x)
		}
	}
	if last := len(s.words) - 1; hasDestination(program) && s.into == nil && last > 0 && !merges {
		// rsync takes "a/" for what is in a, as the others take "a/.".
		if program != "rsync" || !slices.ContainsFunc(s.words[:last], func(x word) bool { return strings.HasSuffix(x.text, "/") }) {
			s.words, s.into = s.words[:last], &s.words[last]
		}
	}
	w.call.sweeps = append(w.call.sweeps, s)
}

// Swept visits what a command may move, copy, remove, pack or replace with all
// that is in it. It sees and reports as [Call.Operands] does.
func (c *Call) Swept(visit func(path string)) (complete bool) {
	g := guesser{Resolver: c.resolver, left: maxWork, patterns: true}
	for _, s := range c.sweeps {
		var folders []string
		if s.into != nil {
			g.operand(operand{[]word{*s.into}, s.dirs}, c.folders, func(folder string) { folders = append(folders, folder) })
		}
		arrives := func(path string) {
			for _, folder := range folders {
				g.name(folder, filepath.Base(path), false, visit)
			}
		}
		for i, x := range s.words {
			g.operand(operand{s.words[i : i+1], s.dirs}, c.folders, func(path string) {
				if visit(path); !x.known() {
					arrives(path)
				}
			})
			if x.known() { // under its own name, even if it is a link
				arrives(x.text)
			}
		}
	}
	return g.left >= 0
}
