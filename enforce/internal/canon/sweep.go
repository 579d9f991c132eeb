package canon

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A sweep is the operands that a program takes whole, and where it puts them.
type sweep struct {
	operand
	from []word // the folders that tar enters first
	into *word

	merges bool // whether what is in a folder arrives, and not the folder
	rsync  bool // which merges "a/", as the others do "a/."
}

// noteSweep reads a command's words well enough to tell "mv . x" from "mv x .".
func (w *walker) noteSweep(program string, args []word, in *state) {
	if program == "git" && len(args) > 0 && args[0].is("mv") {
		program, args = "mv", args[1:]
	}
	switch s := (sweep{operand: operand{dirs: in.dirs}}); program {
	case "rm", "trash", "zip":
		s.words = slices.DeleteFunc(slices.Clone(args), isOption)
		w.call.sweeps = append(w.call.sweeps, s)
	case "tar":
		w.call.sweeps = append(w.call.sweeps, s.packed(args)...)
	case "mv", "cp", "ln", "scp", "rsync":
		w.call.sweeps = append(w.call.sweeps, s.moved(program, args))
	}
}

func isOption(x word) bool { return strings.HasPrefix(x.text, "-") }

// letters returns those of options such as -czf.
func letters(x word) string {
	if !isOption(x) || strings.HasPrefix(x.text, "--") {
		return ""
	}
	return x.text[1:]
}

// folderOption reads the folder of "-xC a", "-xCa", "--directory a" or "--directory=a".
// It takes no words if they begin with something else.
func folderOption(args []word, letter, long string) (folder word, taken int) {
	before, value, found := strings.Cut(letters(args[0]), letter)
	if rest, isLong := strings.CutPrefix(args[0].text, long); isLong {
		value = strings.TrimPrefix(rest, "=")
	} else if !found || strings.ContainsAny(before, "FSTX") || letter == "C" && strings.Contains(before, "f") { // which take the rest as their value
		return word{}, 0
	}
	if value == "" && args[0].known() && len(args) > 1 {
		return args[1], 2
	}
	return word{text: value, shape: args[0].shape}, 1
}

// packing finds the options by which tar adds to an archive, abbreviated too.
var packing = regexp.MustCompile(`^(?:--(?:cr|ap|up)|-?[^-fC]*[cru]|[a-zA-Z]*[cru])`)

// packed returns what tar puts in an archive, which is nothing if it only unpacks or lists one.
func (s sweep) packed(args []word) (all []sweep) {
	creates := false
	for i := 0; i < len(args); i++ {
		x := args[i]
		creates = creates || packing.MatchString(x.text) && (i == 0 || isOption(x)) || i == 0 && !x.known()
		if folder, taken := folderOption(args[i:], "C", "--directory"); taken > 0 {
			all, i = append(all, s), i+taken-1
			s.words, s.from = nil, append(s.from, folder)
		} else if !isOption(x) {
			s.words = append(s.words, x)
		}
	}
	if !creates {
		return nil
	}
	return append(all, s)
}

// valued are the options that people put after the destination, with a word of their own.
var valued = []string{"--exclude", "--include", "--exclude-from", "--include-from", "--filter", "--rsh", "-e"}

func (s sweep) moved(program string, args []word) sweep {
	local, deletes, relinks := program != "scp" && program != "rsync", false, false
	s.rsync = program == "rsync"
	for i := 0; i < len(args); i++ {
		x := args[i]
		switch folder, taken := folderOption(args[i:], "t", "--target-directory"); {
		case local && taken > 0:
			s.into, i = &folder, i+taken-1
		case slices.Contains(valued, x.text):
			i++
		case isOption(x):
			s.merges = s.merges || local && (x.is("--no-target-directory") || strings.Contains(letters(x), "T"))
			deletes = deletes || strings.HasPrefix(x.text, "--del")
			relinks = relinks || program == "ln" && strings.Contains(letters(x), "n")
		default:
			s.words = append(s.words, x)
		}
	}
	last := len(s.words) - 1
	if s.into != nil || last < 1 {
		return s
	}
	// The destination is taken whole too if it may be emptied, or be a link that is replaced.
	emptied := deletes && slices.ContainsFunc(s.words[:last], s.spills)
	replaced := s.merges && program != "cp" || relinks && !strings.HasSuffix(ending(s.words[last]), "/") && !s.spills(s.words[last])
	if !emptied && !replaced {
		s.words, s.into = s.words[:last], &s.words[last]
	}
	return s
}

// spills reports whether what is in a folder arrives at the destination.
func (s *sweep) spills(x word) bool {
	return s.merges || s.rsync && strings.HasSuffix(ending(x), "/") || strings.Trim(filepath.Base(ending(x)), ".") == ""
}

// ending returns a text that ends as the word does.
func ending(x word) string {
	if x.known() {
		return x.text
	}
	return strings.TrimRight(x.source, `"'`)
}

// Swept visits what a command may move, copy, remove, pack or replace with all
// that is in it. It sees and reports as [Call.Operands] does.
func (c *Call) Swept(visit func(path string)) (complete bool) {
	g := guesser{Resolver: c.resolver, left: maxWork, patterns: true, whole: true}
	for _, s := range c.sweeps {
		if s.dirs == nil {
			s.dirs = c.folders
		}
		for _, folder := range s.from {
			if s.dirs = g.paths(folder, s.dirs); s.dirs == nil {
				s.dirs = []string{os.DevNull} // nothing lies in it, so only absolute words count
			}
		}
		var folders []string
		if s.into != nil {
			folders = g.paths(*s.into, s.dirs)
		}
		arrives := func(name string) {
			for _, folder := range folders {
				g.name(folder, name, false, visit)
			}
		}
		for _, x := range s.words {
			spills := s.spills(x)
			for _, path := range g.paths(x, s.dirs) {
				if visit(path); spills && folders != nil {
					entries, _ := g.files.readDir(path) // what cannot be listed is not copied
					for _, entry := range entries {
						arrives(entry.Name())
					}
				} else if !x.known() {
					arrives(filepath.Base(path))
				}
			}
			if x.known() && !spills { // under its own name, even if it is a link
				arrives(filepath.Base(x.text))
			}
		}
	}
	return g.left >= 0
}

func (g *guesser) paths(x word, dirs []string) (paths []string) {
	g.operand(operand{[]word{x}, dirs}, nil, func(path string) { paths = append(paths, path) })
	return paths
}
