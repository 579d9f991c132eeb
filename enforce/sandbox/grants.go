//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"
)

// A grant is a file, or a folder with all below it: what the kernel can express.
type grant struct {
	path       string
	dir, write bool
	system     bool
	link       string // the target, if this is one of the system's links
}

// maxGrants bounds what patterns may expand to, since each takes a mount.
const maxGrants = 10_000

// A plan is the files that a run sees.
type plan struct {
	grants []grant // parents first; none is implied by another
	byPath map[string]grant
	masks  []grant  // hidden, inside a grant
	pins   []string // on the way to something hidden, and so not to be moved
}

func newPlan(cfg *Config) (*plan, error) {
	all := slices.Clone(system())
	for i, pattern := range slices.Concat(cfg.Write, cfg.Read) {
		found, err := expand(pattern, i < len(cfg.Write))
		if err != nil {
			return nil, fmt.Errorf("the pattern %q: %w", pattern, err)
		}
		if all = append(all, found...); len(all)-len(system()) > maxGrants {
			return nil, fmt.Errorf("the pattern %q takes the run past %d listed files: list their folder, as in dir/**", pattern, maxGrants)
		}
	}
	hidden, err := locateAll(cfg.Hide)
	if err != nil {
		return nil, err
	}
	// Writable ones came first, and stay so among equal paths.
	slices.SortStableFunc(all, func(a, b grant) int { return cmp.Compare(a.path, b.path) })
	p := &plan{byPath: make(map[string]grant, len(all))}
	for _, g := range all {
		if p.grantsAccess(g.path, g.write) || slices.ContainsFunc(hidden, func(h location) bool { return within(g.path, h.path) }) {
			continue
		}
		p.grants, p.byPath[g.path] = append(p.grants, g), g
	}
	return p, p.hide(hidden)
}

func (p *plan) grantsAccess(path string, write bool) bool {
	for ; len(path) > 1; path = path[:strings.LastIndexByte(path, '/')] {
		if g, ok := p.byPath[path]; ok && (g.write || !write) {
			return true
		}
	}
	return false
}

// allows reports whether the run may use a path that is absolute and has no links.
func (p *plan) allows(path string, write bool) bool {
	return p.grantsAccess(path, write) && !slices.ContainsFunc(p.masks, func(m grant) bool { return within(path, m.path) })
}

func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// expand narrows a pattern to the grants that lie wholly inside it.
func expand(pattern string, write bool) (found []grant, err error) {
	if !filepath.IsAbs(pattern) || !doublestar.ValidatePattern(pattern) || slices.Contains(strings.Split(pattern, "/"), "..") {
		return nil, errors.New(`it must be a valid absolute pattern with no ".."`)
	}
	pattern, tree := strings.CutSuffix(filepath.Clean(pattern), "/**")
	if pattern == "" {
		pattern = "/*" // the root itself is the run's own
		found, _ = expand(pattern, write)
	}
	add := func(path string) {
		if g, ok := grantFor(path, write); ok && (tree || !g.dir) {
			found = append(found, g)
		}
	}
	base, rest := doublestar.SplitPattern(pattern + "/.")
	if rest == "." {
		if write && tree {
			makeFolder(base)
		}
		add(base)
		return found, nil
	}
	err = doublestar.GlobWalk(os.DirFS(base), strings.TrimSuffix(rest, "/."), func(name string, _ fs.DirEntry) error {
		if add(filepath.Join(base, name)); len(found) > maxGrants {
			return fs.SkipAll
		}
		return nil
	}, doublestar.WithNoFollow())
	if errors.Is(err, fs.SkipAll) {
		err = nil
	}
	return found, err
}

// grantFor grants a plain file or a folder. The kernel's own file systems
// would show other processes or reach the hardware.
func grantFor(path string, write bool) (grant, bool) {
	if within(path, "/proc") || within(path, privateDir) || within(path, "/dev") && !within(path, "/dev/shm") {
		return grant{}, false
	}
	fd, err := openPath(path)
	if err != nil {
		return grant{}, false
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	err = unix.Fstat(fd, &st)
	kind := st.Mode & unix.S_IFMT
	return grant{path: path, dir: kind == unix.S_IFDIR, write: write && !within(path, "/sys")},
		err == nil && (kind == unix.S_IFDIR || kind == unix.S_IFREG)
}

// noLinks opens a path only if no part of it is a link, which an earlier run
// could have put there.
var noLinks = unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}

func openPath(path string) (int, error) { return unix.Openat2(unix.AT_FDCWD, path, &noLinks) }

// makeFolder is os.MkdirAll without following links. A folder that cannot be
// made is not granted.
func makeFolder(path string) {
	fd, err := openPath(path)
	if errors.Is(err, unix.ENOENT) {
		makeFolder(filepath.Dir(path))
		if fd, err = openPath(filepath.Dir(path)); err == nil {
			_ = unix.Mkdirat(fd, filepath.Base(path), 0o777)
		}
	}
	if err == nil {
		unix.Close(fd)
	}
}
