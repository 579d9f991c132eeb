//go:build linux && (amd64 || arm64)

package sandbox

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/stilegate/stilegate/enforce/sandbox/internal/script"
)

// The descriptors of a run's first process. It closes all others, so the
// number of each one that it then opens is known in advance.
const (
	fdControl = 3 + iota // a socket to the caller
	fdExtra              // the Landlock ruleset, or runsc's trace
	fdA                  // these three are free between one job and the next
	fdB
	fdC
)

// Negative arguments.
const (
	atCWD    = ^uintptr(-unix.AT_FDCWD - 1)
	minusOne = ^uintptr(0)
)

// steps adds the jobs that take a few system calls to a script.
type steps struct{ *script.Script }

func ptr[T any](s steps, p *T) uintptr { return script.Pointer(s.Script, p) }

// closeScratch frees fdA and all above it.
func (s steps) closeScratch() { s.Call(unix.SYS_CLOSE_RANGE, fdA, minusOne, 0) }

func (s steps) mkdir(path string) { s.Call(unix.SYS_MKDIRAT, atCWD, s.String(path), 0o755) }

func (s steps) touch(path string) { s.Call(unix.SYS_MKNODAT, atCWD, s.String(path), unix.S_IFREG, 0) }

// touchSized makes a file of zeros that takes no space.
func (s steps) touchSized(path string, size int64) {
	s.Call(unix.SYS_MKNODAT, atCWD, s.String(path), unix.S_IFREG|0o644, 0)
	s.Call(unix.SYS_TRUNCATE, s.String(path), uintptr(size))
}

func (s steps) symlink(target, path string) {
	s.Call(unix.SYS_SYMLINKAT, s.String(target), atCWD, s.String(path))
}

// writeFile returns the step that opens the file.
func (s steps) writeFile(path, text string) *script.Step {
	open := s.Call(unix.SYS_OPENAT, atCWD, s.String(path), unix.O_WRONLY|unix.O_CREAT, 0o644)
	s.Call(unix.SYS_WRITE, fdA, s.String(text), uintptr(len(text)))
	s.closeScratch()
	return open
}

func (s steps) openNoLinks(path string) *script.Step {
	return s.Call(unix.SYS_OPENAT2, atCWD, s.String(path), ptr(s, &noLinks), unix.SizeofOpenHow)
}

func (s steps) mount(source, target, kind string, flags uintptr, options string) *script.Step {
	return s.Call(unix.SYS_MOUNT, s.String(source), s.String(target), s.String(kind), flags, s.String(options))
}

func (s steps) bind(source, target string) *script.Step {
	return s.Call(unix.SYS_MOUNT, s.String(source), s.String(target), 0, unix.MS_BIND|unix.MS_REC)
}

// restrict sets attributes on the mount at a path from dir, and on all below it.
func (s steps) restrict(dir uintptr, path string, attributes uint64) {
	s.Call(unix.SYS_MOUNT_SETATTR, dir, s.String(path), unix.AT_RECURSIVE|unix.AT_EMPTY_PATH,
		ptr(s, &unix.MountAttr{Attr_set: attributes}), unsafe.Sizeof(unix.MountAttr{}))
}

// send hands fdA to the caller and closes it.
func (s steps) send() {
	rights := unix.UnixRights(fdA)
	message := &unix.Msghdr{
		Iov: &unix.Iovec{Base: new(byte), Len: 1}, Iovlen: 1,
		Control: &rights[0], Controllen: uint64(len(rights)),
	}
	s.Call(unix.SYS_SENDMSG, fdControl, ptr(s, message), unix.MSG_NOSIGNAL)
	s.closeScratch()
}

func (s steps) limit(resource uintptr, value uint64) {
	// An error means that the inherited limit is lower.
	s.Try(unix.SYS_PRLIMIT64, 0, resource, ptr(s, &unix.Rlimit{Cur: value, Max: value}), 0)
}

func (s steps) exec(path string, args, env []string) {
	s.Call(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, ptr(s, new(uint64)), 0, 8)
	s.Call(unix.SYS_EXECVE, s.String(path), s.Strings(args), s.Strings(env))
}
