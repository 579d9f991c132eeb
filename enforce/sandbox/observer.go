//go:build linux && (amd64 || arm64)

package sandbox

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// An observer tells which of a run's attempts the sandbox refuses. Asking for
// a file that the host does not have either is no block.
type observer struct {
	*blocks
	plan     *plan
	exits    *exits
	private  string // the folder of the run's own files
	dir      string // the working folder
	hasView  bool
	shadowed []string // the host's names in scratch folders that the run has made for itself
	listened bool     // the run has a server of its own
}

func (o *observer) file(callName, path string, write bool) {
	if !filepath.IsAbs(path) || o.own(filepath.Clean(path)) {
		return
	}
	where, exists := resolve(path)
	if clean := filepath.Clean(path); write && o.makesOwn(clean) {
		if exists {
			o.shadowed = append(o.shadowed, clean)
		}
		return
	}
	if !exists {
		if !write || callName == "rmdir" || strings.HasPrefix(callName, "unlink") {
			return
		}
		path = filepath.Clean(path)
		parent, ok := resolve(filepath.Dir(path))
		if !ok {
			return
		}
		where = filepath.Join(parent, filepath.Base(path))
	} else if strings.HasPrefix(callName, "mkdir") {
		return
	}
	if o.own(where) || o.plan.allows(where, write) || write && o.isEntryOfWritable(callName, path) {
		return
	}
	if write {
		o.report(Block{Write, where})
	} else {
		o.report(Block{Read, where})
	}
}

// isEntryOfWritable reports whether a call changes a link in a writable folder,
// and not what the link leads to.
func (o *observer) isEntryOfWritable(callName, path string) bool {
	if strings.HasPrefix(callName, "open") || callName == "creat" {
		return false
	}
	parent, ok := resolve(filepath.Dir(path))
	return ok && o.plan.allows(filepath.Join(parent, filepath.Base(path)), true)
}

// own reports whether the run has its own version of a path, or none that
// programs would miss.
func (o *observer) own(path string) bool {
	_, setting := ownSettings[path]
	return setting || within(path, o.private) || within(path, "/proc") || within(path, "/sys") ||
		within(path, "/dev") && !within(path, "/dev/shm") ||
		slices.ContainsFunc(o.shadowed, func(dir string) bool { return within(path, dir) })
}

// makesOwn reports whether writing a path makes it in a private scratch folder.
func (o *observer) makesOwn(path string) bool {
	parent := filepath.Dir(path)
	return o.hasView && slices.Contains(scratchDirs, parent) && !o.plan.grantsAccess(parent, false) && !within(o.dir, path) &&
		!slices.ContainsFunc(o.plan.grants, func(g grant) bool { return within(g.path, path) })
}

// resolve follows the links in a path on the host.
func resolve(path string) (string, bool) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", false
	}
	defer unix.Close(fd)
	where, err := os.Readlink(ownLink(fd))
	// The run goes on meanwhile, and may just have removed it.
	return where, err == nil && filepath.IsAbs(where) && !strings.HasSuffix(where, " (deleted)")
}

func (o *observer) address(a netip.AddrPort) {
	local := a.Addr().IsLoopback() || a.Addr().IsUnspecified()
	// A name lookup connects a datagram socket to port 0 to rank its answers.
	if a.Port() != 0 && !o.exits.has(a) && (!local || !o.listened) {
		o.report(Block{Connect, a.String()})
	}
}

func (o *observer) socket(name string) {
	if strings.HasPrefix(name, "@") && !o.listened {
		o.report(Block{Connect, name})
	} else if where, ok := resolve(name); ok && filepath.IsAbs(name) && (!o.listened || !o.plan.allows(where, true)) {
		o.report(Block{Connect, where})
	}
}
