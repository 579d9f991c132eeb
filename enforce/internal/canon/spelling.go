package canon

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// SameName reports whether some file system takes two names for one: those of
// macOS ignore letter case and how an accented letter is encoded.
func SameName(a, b string) bool {
	return strings.EqualFold(a, b) || (!isASCII(a) || !isASCII(b)) && strings.EqualFold(norm.NFD.String(a), norm.NFD.String(b))
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// ignoresCase reports whether files may open under other spellings. On Linux
// that is so in a folder that is mounted from macOS or Windows.
func (r *Resolver) ignoresCase() bool {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return true
	}
	folder, err := os.Open(r.root)
	if err != nil {
		return false
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(8) // with none, there is none to respell
	for _, name := range names {
		if other := strings.Map(otherCase, name); other != name {
			_, err := r.files.lstat(joinPath(r.root, other))
			return err == nil // if it is another file, this only costs time
		}
	}
	return false
}

func otherCase(c rune) rune {
	if c >= utf8.RuneSelf {
		return c
	} else if unicode.IsUpper(c) {
		return unicode.ToLower(c)
	}
	return unicode.ToUpper(c)
}

// spelling returns path with its last name as its folder has it. Where "SECRET"
// opens "secret", a list or a rule would otherwise be passed by another spelling.
func (r *Resolver) spelling(path string) string {
	if !r.folds {
		return path
	}
	info, err := r.files.lstat(path)
	if err != nil {
		return path
	}
	dir, name := filepath.Split(path)
	entries, _ := r.files.readDir(dir) // a folder that cannot be listed keeps the given name
	for _, is := range []func(fs.DirEntry) bool{
		func(e fs.DirEntry) bool { return e.Name() == name },
		func(e fs.DirEntry) bool { return SameName(e.Name(), name) },
		func(e fs.DirEntry) bool { other, err := e.Info(); return err == nil && os.SameFile(info, other) }, // such as PROGRA~1
	} {
		if i := slices.IndexFunc(entries, is); i >= 0 {
			return dir + entries[i].Name()
		}
	}
	return path
}

// AsListed returns a clean, absolute path with each accented name encoded as its
// folder has it. Some programs look for a file in that way on any file system.
func AsListed(path string) string {
	dir, name := filepath.Split(path)
	if isASCII(path) || name == "" {
		return path
	}
	dir = AsListed(filepath.Clean(dir))
	if _, err := os.Lstat(filepath.Join(dir, name)); os.IsNotExist(err) && !isASCII(name) {
		entries, _ := os.ReadDir(dir) // as in spelling
		composed := norm.NFC.String(name)
		if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return norm.NFC.String(e.Name()) == composed }); i >= 0 {
			name = entries[i].Name()
		}
	}
	return filepath.Join(dir, name)
}
