//go:build linux && (amd64 || arm64)

package sandbox

import (
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/stilegate/stilegate/enforce/sandbox/internal/script"
)

const (
	// stage is where a run's file system is put together, inside its own mount
	// namespace. Every Linux has this folder, and no grant lies in it.
	stage    = "/dev/pts"
	viewRoot = stage + "/root"

	// privateDir holds the run's home and temporary folder, in memory.
	privateDir = "/.sandbox"
)

// scratchDirs are private too, unless they are listed: programs assume them.
var scratchDirs = []string{"/tmp", "/dev/shm"}

// A view builds the file system that a plan describes, at viewRoot.
type view struct {
	steps
	plan *plan
	made map[string]bool
}

func (s steps) buildView(p *plan, dir string, size int64) {
	v := view{s, p, map[string]bool{"/": true}}
	s.About(aboutNamespaces)
	s.mount("tmpfs", stage, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, fmt.Sprintf("mode=755,size=%d,nr_inodes=%d", size, size/4096+2*maxGrants))
	s.About("making the run's file system")
	for _, name := range []string{"/root", "/own", "/own/home", "/own/tmp", "/empty"} {
		s.mkdir(stage + name)
	}
	for name, text := range gitSettings(p.masks) {
		s.writeFile(stage+"/own/home/"+name, text)
	}
	s.bind(viewRoot, viewRoot)

	v.skeleton(dir)
	v.mountSystem()
	s.restrict(atCWD, viewRoot, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NOSUID)
	s.bind(stage+"/own", viewRoot+privateDir)
	for _, g := range p.grants {
		if !g.system {
			v.graft(g.path, g)
		}
	}
	for _, path := range p.pins {
		v.pin(path)
	}
	for i, m := range p.masks {
		cover := stage + "/empty"
		if !m.dir {
			cover = fmt.Sprint(stage, "/blank", i)
			s.touchSized(cover, coverSize(m.path))
		}
		v.graft(cover, m)
	}
	for _, path := range scratchDirs {
		v.scratch(path, dir)
	}
}

// skeleton makes every name that the root holds itself, before it turns read-only.
func (v view) skeleton(dir string) {
	for _, g := range v.plan.grants {
		v.place(g)
	}
	for _, path := range append([]string{privateDir, "/proc", "/sys", "/etc", dir}, scratchDirs...) {
		if !within(path, privateDir+"/home") {
			v.place(grant{path: path, dir: true})
		}
	}
	for _, path := range devices {
		v.place(grant{path: path})
	}
	for name, target := range map[string]string{"fd": "fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"} {
		v.symlink("/proc/self/"+target, viewRoot+"/dev/"+name)
	}
	for path, text := range ownSettings {
		for _, list := range []string{"passwd", "group"} {
			if v.plan.allows("/etc/"+list, false) {
				text = strings.Replace(text, list+": none", list+": files", 1)
			}
		}
		if !v.plan.grantsAccess(path, false) {
			v.writeFile(viewRoot+path, text)
		}
	}
}

// place makes a mount point, unless a grant will bring it along.
func (v view) place(g grant) {
	parent := filepath.Dir(g.path)
	if v.made[g.path] || v.plan.grantsAccess(parent, false) {
		return
	}
	v.place(grant{path: parent, dir: true})
	v.made[g.path] = true
	switch {
	case g.link != "":
		v.symlink(g.link, viewRoot+g.path)
	case g.dir:
		v.mkdir(viewRoot + g.path)
	default:
		v.touch(viewRoot + g.path)
	}
}

func (v view) mountSystem() {
	for _, g := range v.plan.grants {
		if g.system && g.link == "" {
			v.bind(g.path, viewRoot+g.path).OnError(v.Here()) // it may have been uninstalled
		}
	}
	for _, path := range devices {
		v.bind(path, viewRoot+path)
	}
}

// graft mounts by descriptor, so that a link put in either path gains nothing.
func (v view) graft(source string, g grant) {
	attributes := uint64(unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV)
	if !g.write {
		attributes |= unix.MOUNT_ATTR_RDONLY
	}
	v.About("mounting " + g.path)
	done := new(script.Label)
	if open := v.openNoLinks(source); source == g.path && !g.dir {
		open.OnError(done) // gone since it was found
	}
	v.Call(unix.SYS_OPEN_TREE, fdA, v.String(""), cloneTree)
	v.restrict(fdB, "", attributes)
	v.openNoLinks(viewRoot + g.path)
	v.Call(unix.SYS_MOVE_MOUNT, fdB, v.String(""), fdC, v.String(""), moveByDescriptor)
	v.closeScratch()
	v.Mark(done)
}

const (
	cloneTree        = unix.OPEN_TREE_CLONE | unix.AT_RECURSIVE | unix.AT_EMPTY_PATH
	moveByDescriptor = unix.MOVE_MOUNT_F_EMPTY_PATH | unix.MOVE_MOUNT_T_EMPTY_PATH
)

// pin mounts a folder or link on itself: a mount point cannot be moved or removed.
func (v view) pin(path string) {
	how := noLinks
	how.Flags |= unix.O_NOFOLLOW
	v.About("pinning " + path)
	v.Call(unix.SYS_OPENAT2, atCWD, v.String(viewRoot+path), ptr(v.steps, &how), unix.SizeofOpenHow)
	v.Call(unix.SYS_OPEN_TREE, fdA, v.String(""), cloneTree)
	v.Call(unix.SYS_MOVE_MOUNT, fdB, v.String(""), fdA, v.String(""), moveByDescriptor)
	v.closeScratch()
}

// scratch puts a writable folder at path. What was placed below it is carried
// over as it is, so that a write beside a listed path fails and is not just lost.
func (v view) scratch(path, dir string) {
	if v.plan.grantsAccess(path, false) {
		return
	}
	v.About("making a private " + path)
	own := stage + "/" + filepath.Base(path)
	v.mkdir(own)
	carried := map[string]bool{}
	for _, g := range append([]grant{{path: dir, dir: true}}, v.plan.grants...) {
		rest, below := strings.CutPrefix(g.path, path+"/")
		name, _, deeper := strings.Cut(rest, "/")
		if !below || carried[name] {
			continue
		}
		carried[name] = true
		if g.dir || deeper {
			v.mkdir(own + "/" + name)
		} else {
			v.touch(own + "/" + name)
		}
		v.bind(viewRoot+path+"/"+name, own+"/"+name)
	}
	v.bind(own, viewRoot+path)
}
