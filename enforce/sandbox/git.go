//go:build linux && (amd64 || arm64)

package sandbox

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Git would take the blank that covers a hidden file for a change, and commit
// it. So the run's Git ignores such a file or, if it is tracked, is handed what
// the index already has. A file of that name in another repository is not blank.
const gitConfig = `[core]
	attributesFile = ~/.gitattributes
	excludesFile = ~/.gitignore
[filter "hidden"]
	clean = "if LC_ALL=C grep -aq '[[:print:]]' <%f; then cat; else git cat-file blob :%f; fi"
	smudge = cat
	required = true
`

var gitEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?")

// gitSettings returns the files for the run's home folder, by name.
func gitSettings(masks []grant) map[string]string {
	var ignore, attributes string
	for _, m := range masks {
		top, _ := repositoryOf(m.path)
		pattern := gitEscapes.Replace(strings.TrimPrefix(m.path, strings.TrimSuffix(top, "/")))
		ignore += pattern + "\n"
		attributes += strconv.Quote(pattern) + " filter=hidden\n"
	}
	if ignore == "" {
		return nil
	}
	return map[string]string{".gitconfig": gitConfig, ".gitignore": ignore, ".gitattributes": attributes}
}

// repositoryOf returns the top of the work tree that a file is in, or else its
// folder, where the run may yet make one.
func repositoryOf(path string) (top string, found bool) {
	for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir, true
		} else if dir == "/" {
			return filepath.Dir(path), false
		}
	}
}

// coverSize is the size of a hidden file's blank. Git calls a file of another
// size changed without looking into it.
func coverSize(path string) int64 {
	if _, found := repositoryOf(path); found {
		if info, err := os.Stat(path); err == nil {
			return info.Size()
		}
	}
	return 0
}
