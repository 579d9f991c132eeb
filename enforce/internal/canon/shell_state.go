package canon

import (
	"path/filepath"
	"slices"
	"strings"
)

// A state is what may be true of a shell at one point. It is never changed.
type state struct {
	dirs     []string // the folders it may be in, as cd spells them; nil if unknown
	previous []string // where "cd -" leads
	search   string   // its PATH, or unknownSearch
	funcs    *funcName
	errexit  bool // "set -e" surely holds
	dead     bool // the shell has exited
}

const unknownSearch = "\x00"

// A funcName is a list of the functions that are surely defined.
type funcName struct {
	name string
	rest *funcName
}

func (f *funcName) has(name string) bool {
	for ; f != nil; f = f.rest {
		if f.name == name {
			return true
		}
	}
	return false
}

func (f *funcName) len() (n int) {
	for ; f != nil; f = f.rest {
		n++
	}
	return n
}

// sharedTail returns what two lists had before they parted.
func sharedTail(a, b *funcName) *funcName {
	if a == b {
		return a
	}
	for m, n := a.len(), b.len(); a != b; {
		if m > n {
			a, m = a.rest, m-1
		} else {
			b, n = b.rest, n-1
		}
	}
	return a
}

var unknownFolder = []string{""}

func (s *state) folders() []string {
	if s.dirs == nil {
		return unknownFolder
	}
	return s.dirs
}

func (s *state) with(change func(*state)) *state {
	next := *s
	change(&next)
	return &next
}

func (s *state) exited() *state { return s.with(func(s *state) { s.dead = true }) }

func (s *state) equal(t *state) bool {
	return s == t || slices.Equal(s.dirs, t.dirs) && slices.Equal(s.previous, t.previous) &&
		s.search == t.search && s.funcs == t.funcs && s.errexit == t.errexit && s.dead == t.dead
}

// join returns what holds if either a or b does. nil is no state at all.
func join(a, b *state) *state {
	switch {
	case a == b || b == nil:
		return a
	case a == nil || a.dead && !b.dead:
		return b
	case b.dead && !a.dead:
		return a
	}
	if a.equal(b) {
		return a
	}
	both := &state{
		dirs: union(a.dirs, b.dirs), previous: union(a.previous, b.previous), search: a.search,
		funcs: sharedTail(a.funcs, b.funcs), errexit: a.errexit && b.errexit, dead: a.dead,
	}
	if a.search != b.search {
		both.search = unknownSearch
	}
	return both
}

func union(a, b []string) []string {
	if a == nil || b == nil {
		return nil
	}
	for _, dir := range b {
		if a = addFolder(a, dir); len(a) > maxFolders {
			return nil
		}
	}
	return a
}

func addFolder(dirs []string, dir string) []string {
	if slices.Contains(dirs, dir) {
		return dirs
	}
	return append(slices.Clip(dirs), dir)
}

// moved returns the state after a change of folder.
func (w *walker) moved(in *state, dirs []string) *state {
	out := in.with(func(s *state) { s.dirs, s.previous = dirs, in.dirs })
	w.seen = append(w.seen, out)
	for _, dir := range dirs {
		if len(w.call.folders) < 2*maxFolders {
			w.call.folders = addFolder(w.call.folders, dir)
		}
	}
	return out
}

// chdir returns the state after a successful change to target. A shell's cd
// takes ".." off the name that it came by, and asks the kernel if that fails.
func (w *walker) chdir(target word, physical bool, in *state) *state {
	absolute := filepath.IsAbs(target.text)
	if !target.known() || !absolute && in.dirs == nil {
		return w.moved(in, nil)
	}
	var dirs []string
	for _, dir := range in.folders() {
		path := joinPath(dir, target.text)
		if len(path) > maxPath || !w.spend(strings.Count(path, "/")) {
			return w.moved(in, nil)
		}
		if !physical {
			dirs = addFolder(dirs, filepath.Clean(path))
		}
		if physical || strings.Contains(target.text, "..") {
			resolved, ownProcess, err := w.resolve("", path)
			if err != nil || ownProcess {
				return w.moved(in, nil)
			}
			dirs = addFolder(dirs, resolved)
		}
	}
	if len(dirs) > maxFolders {
		dirs = nil
	}
	return w.moved(in, dirs)
}

// cd returns the state after the builtin has succeeded.
func (w *walker) cd(args []word, in *state) *state {
	physical := false
	for len(args) > 1 && (args[0].is("-P") || args[0].is("-L")) {
		physical, args = args[0].is("-P"), args[1:]
	}
	if len(args) == 2 && args[0].is("--") {
		args = args[1:]
	}
	switch {
	case len(args) != 1 || w.redirected:
		return w.moved(in, nil)
	case args[0].is("-") && !physical:
		return w.moved(in, in.previous)
	case strings.HasPrefix(args[0].text, "-") || strings.HasPrefix(args[0].text, "+"):
		return w.moved(in, nil)
	}
	return w.chdir(args[0], physical, in)
}
