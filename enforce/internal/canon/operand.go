package canon

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// An operand is words that may name files, and the folders they are read in.
type operand struct {
	words []word
	dirs  []string // nil if unknown
}

// Operands visits the files, free of links, that a command's words may name:
// whole words, the values of options and variables, and if patterns is
// set, what they match now. It cannot see a name that the command puts together as it runs. It
// reports false if it gave up, after half a million names.
func (c *Call) Operands(patterns bool, visit func(path string)) (complete bool) {
	g := guesser{Resolver: c.resolver, left: maxWork, patterns: patterns}
	for _, o := range c.operands {
		g.operand(o, c.folders, visit)
	}
	return g.left >= 0
}

type guesser struct {
	*Resolver
	patterns bool
	whole    bool // whether to pass over a word of which only the start is known
	left     int  // names still to look at
}

// operand reads the words in all of a command's folders if their own are unknown.
func (g *guesser) operand(o operand, all []string, visit func(string)) {
	if o.dirs == nil {
		o.dirs = all
	}
	for _, dir := range o.dirs {
		if len(o.words) > 0 && dir != g.root {
			dir, _, _ = g.resolveFrom(dir, ".")
			dir = cmp.Or(dir, g.root) // absolute words still count
		}
		for i := range o.words {
			g.word(dir, &o.words[i], visit)
		}
	}
}

func (g *guesser) word(dir string, x *word, visit func(string)) {
	text, ok := x.text, x.known()
	if !ok && x.node != nil {
		home, _ := os.UserHomeDir()
		var spelled string
		spelled, ok = spell(x.node.Parts, func(name string) (string, bool) {
			if name == "PWD" {
				return dir, true
			}
			return home, name == "HOME"
		})
		if ok {
			text = strings.Replace(strings.ReplaceAll(spelled, `\`, ""), "~/", home+"/", 1)
		}
	}
	if g.whole && !ok || len(text) > maxPath || strings.Contains(text, "\n") {
		return
	}
	if !strings.HasPrefix(text, "-") {
		g.name(dir, strings.TrimPrefix(strings.TrimPrefix(text, "@"), "file://"), !x.known(), visit)
	} else if len(text) > 3 && text[1] != '-' { // -oFILE
		g.name(dir, text[2:], false, visit)
	}
	if _, value, found := strings.Cut(text, "="); found {
		g.name(dir, strings.TrimPrefix(value, "@"), false, visit)
	}
}

// name visits what path names in dir, which is free of links, as a pattern too if it may be one.
func (g *guesser) name(dir, path string, pattern bool, visit func(string)) {
	if g.left -= 1 + strings.Count(path, "/")/4; g.left < 0 || path == "" {
		return
	}
	wild := strings.IndexAny(path, "*?[")
	if !pattern || !g.patterns || wild < 0 {
		if rest, own := strings.CutPrefix(path, "/proc/self/cwd/"); own {
			path = rest
		}
		if file, _, err := g.resolve(dir, path); err == nil {
			visit(file)
		}
		return
	}
	folder := path[:strings.LastIndexByte(path[:wild], '/')+1]
	glob, rest, goesOn := strings.Cut(path[len(folder):], "/")
	glob = strings.ReplaceAll(glob, "[!", "[^")
	entries, _ := g.files.readDir(joinPath(dir, folder)) // a shell matches nothing there either
	g.left -= len(entries) / 8
	for _, entry := range entries {
		if goesOn && entry.Type().IsRegular() { // "*/" matches folders alone
			continue
		}
		name := entry.Name()
		if matches, _ := filepath.Match(glob, name); matches && (name[0] != '.' || glob[0] == '.') {
			if below, _, err := g.resolve(dir, folder+name); err == nil {
				g.name(below, "./"+rest, rest != "", visit)
			}
		}
	}
}
