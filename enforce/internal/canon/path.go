package canon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Linux's own limits.
const (
	maxPath  = 4096
	maxLinks = 40
)

// A Resolver knows where relative paths start and what program names find. It
// is safe for concurrent use.
type Resolver struct {
	root   string
	search string // the PATH
	stable bool   // whether search finds the same from every folder
	folds  bool   // whether a file may open under another spelling of its name
	origin *state // in which a command begins
	files  fileSystem
}

// fileSystem is all that a Resolver asks of the operating system.
type fileSystem struct {
	lstat    func(string) (fs.FileInfo, error)
	readlink func(string) (string, error)
	readDir  func(string) ([]fs.DirEntry, error)
}

// NewResolver returns a Resolver for a root folder ("" is the working folder)
// and the PATH on which commands are found.
func NewResolver(root, searchPath string) (*Resolver, error) {
	r := &Resolver{search: searchPath, stable: true, files: fileSystem{os.Lstat, os.Readlink, os.ReadDir}}
	for _, dir := range filepath.SplitList(searchPath) {
		r.stable = r.stable && filepath.IsAbs(dir)
	}
	var err error
	if !filepath.IsAbs(root) {
		if r.root, err = os.Getwd(); err != nil {
			return nil, err
		}
	}
	r.root = joinPath(r.root, root)
	r.folds = r.ignoresCase()
	if r.root, _, err = r.resolve("", r.root); err != nil {
		return nil, fmt.Errorf("root folder: %w", err)
	}
	r.origin = &state{dirs: []string{r.root}, search: searchPath}
	return r, nil
}

// Root returns the folder at which relative paths start, its links resolved.
func (r *Resolver) Root() string { return r.root }

// Path returns the absolute name, free of links, of the file that the kernel
// would open or create for path. Folders that do not exist yet are taken to be
// made as plain folders.
func (r *Resolver) Path(path string) (string, error) {
	if path == "" {
		return "", errors.New("the path is missing")
	}
	path, _, err := r.resolve("", joinPath(r.root, path))
	return path, err
}

// Absolute returns path from the root, with its links as they are.
func (r *Resolver) Absolute(path string) string { return joinPath(r.root, path) }

// Named reports whether a resource is no file but has a kind, as in "mem:notes".
func Named(resource string) bool {
	i := strings.IndexAny(resource, `:/\`)
	return i > 0 && resource[i] == ':' && filepath.VolumeName(resource) == ""
}

// joinPath is filepath.Join without the cleaning, which would drop a link before "..".
func joinPath(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	if path != "" && os.IsPathSeparator(path[0]) {
		return filepath.VolumeName(dir) + path
	}
	return dir + string(filepath.Separator) + path
}

// resolve follows path from dir, which is free of links. It also reports
// whether the way led through /proc/self, which is another place for each process.
func (r *Resolver) resolve(dir, path string) (_ string, ownProcess bool, _ error) {
	if len(path) > len(r.root)+maxPath {
		return "", false, fmt.Errorf("the path is longer than %d bytes", maxPath)
	}
	if strings.IndexByte(path, 0) >= 0 {
		return "", false, errors.New("the path holds a NUL byte")
	}
	dir, path = restart(dir, path)
	for links := 0; path != ""; {
		var name string
		name, path, _ = strings.Cut(path, "/")
		if name == ".." {
			dir = filepath.Dir(dir)
		}
		if name == "" || name == "." || name == ".." {
			continue
		}
		next := strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator) + name
		target, err := r.link(next)
		if err != nil {
			return "", false, err
		}
		if target == "" {
			dir = r.spelling(next)
			continue
		}
		if links++; links > maxLinks {
			return "", false, fmt.Errorf("the path has more than %d symbolic links, or a loop of them", maxLinks)
		}
		ownProcess = ownProcess || next == "/proc/self" || next == "/proc/thread-self"
		dir, path = restart(dir, target+"/"+path)
	}
	return dir, ownProcess, nil
}

// restart returns the folder at which path begins, and the rest with forward slashes.
func restart(dir, path string) (start, rest string) {
	volume := filepath.VolumeName(path)
	rest = filepath.ToSlash(path[len(volume):])
	switch {
	case volume != "":
		dir = volume + string(filepath.Separator)
	case strings.HasPrefix(rest, "/"):
		dir = filepath.VolumeName(dir) + string(filepath.Separator)
	}
	return dir, rest
}

// link returns the target of path, or "" if it is no link or does not exist.
func (r *Resolver) link(path string) (target string, err error) {
	info, err := r.files.lstat(path)
	// Windows calls a junction irregular.
	if err == nil && info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0 {
		target, err = r.files.readlink(path)
	}
	if err == nil || os.IsNotExist(err) || errors.Is(err, syscall.ENOTDIR) {
		return target, nil
	}
	// The cause alone: the whole error would quote the path.
	return "", fmt.Errorf("the path cannot be resolved: %w", errors.Unwrap(err))
}

// resolveFrom is resolve for a folder that may have links in it.
func (r *Resolver) resolveFrom(dir, path string) (_ string, ownProcess bool, _ error) {
	if dir == r.root {
		return r.resolve(dir, path)
	}
	if below, ok := strings.CutPrefix(dir, r.root); ok && below[0] == '/' && !filepath.IsAbs(path) {
		return r.resolve(r.root, "."+joinPath(below, path))
	}
	return r.resolve("", joinPath(dir, path))
}
