//go:build linux && (amd64 || arm64)

package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A supervisor answers the calls that a run's seccomp filter sends it.
//
// The run can change a call's memory once it has been read. So the supervisor
// lets a call go on only where the kernel decides it anyway, and merely looks.
// Where the supervisor decides, it acts itself, on its own copy.
type supervisor struct {
	*observer
	fd         int
	namespaces bool
}

// A call is the kernel's struct seccomp_notif.
type call struct {
	id        uint64
	pid, _    uint32
	number, _ uint32
	_         uint64
	args      [6]uint64
}

// A reply is the kernel's struct seccomp_notif_resp.
type reply struct {
	id    uint64
	_     int64
	error int32
	flags uint32
}

func ioctl[T any](fd int, request uintptr, arg *T) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(arg))); errno != 0 {
		return errno
	}
	return nil
}

// serve returns when the run has no process left.
func (s *supervisor) serve() {
	defer unix.Close(s.fd)
	// Where the kernel can, it then switches between the two without a wait.
	_ = unix.IoctlSetInt(s.fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		ready := []unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		}
		if ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		var c call
		if ioctl(s.fd, unix.SECCOMP_IOCTL_NOTIF_RECV, &c) == nil {
			s.handle(&c)
		}
	}
}

func (s *supervisor) handle(c *call) {
	if f, ok := fileCalls[c.number]; ok {
		path := c.path(f.dir, f.path)
		s.proceed(c)
		write := f.write || f.flags >= 0 && c.args[f.flags]&(unix.O_ACCMODE|unix.O_CREAT|unix.O_TRUNC) != 0
		s.file(f.name, strings.TrimPrefix(path, viewRoot), write)
		return
	}
	switch a, changesAttribute := attributeCalls[c.number]; {
	case changesAttribute:
		s.answer(c, s.setAttribute(c, a))
	case c.number == unix.SYS_CONNECT:
		s.connect(c)
	case c.number == unix.SYS_LISTEN && s.namespaces:
		s.listened = true
		s.proceed(c)
	default:
		s.report(Block{Syscall, refused[c.number] + partlyRefused[c.number]})
		s.answer(c, unix.EPERM)
	}
}

func (s *supervisor) proceed(c *call) {
	_ = ioctl(s.fd, unix.SECCOMP_IOCTL_NOTIF_SEND, &reply{id: c.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
}

func (s *supervisor) answer(c *call, err error) {
	errno, known := errors.AsType[unix.Errno](err)
	if err != nil && !known {
		errno = unix.EIO
	}
	_ = ioctl(s.fd, unix.SECCOMP_IOCTL_NOTIF_SEND, &reply{id: c.id, error: -int32(errno)})
}

func (s *supervisor) connect(c *call) {
	address, socket := parseAddress(c.read(1, min(int(uint32(c.args[2])), unix.SizeofSockaddrAny)))
	switch {
	case s.namespaces:
		s.proceed(c)
	case s.exits.has(address):
		s.answer(c, s.join(c, address))
	default:
		s.answer(c, unix.EACCES)
	}
	if address.IsValid() {
		s.address(address)
	} else {
		s.socket(socket)
	}
}

// parseAddress reads a struct sockaddr. An abstract socket's name starts with @.
func parseAddress(b []byte) (address netip.AddrPort, socket string) {
	if len(b) < 4 {
		return address, ""
	}
	port := binary.BigEndian.Uint16(b[2:])
	switch family := binary.NativeEndian.Uint16(b); {
	case family == unix.AF_INET && len(b) >= 8:
		address = netip.AddrPortFrom(netip.AddrFrom4([4]byte(b[4:])), port)
	case family == unix.AF_INET6 && len(b) >= 24:
		address = netip.AddrPortFrom(netip.AddrFrom16([16]byte(b[8:])).Unmap(), port)
	case family == unix.AF_UNIX && b[2] == 0:
		socket = "@" + unix.ByteSliceToString(b[3:])
	case family == unix.AF_UNIX:
		socket = unix.ByteSliceToString(b[2:])
	}
	return address, socket
}

// read copies up to n bytes that an argument points to.
func (c *call) read(arg, n int) []byte {
	if n == 0 {
		return nil
	}
	b := make([]byte, n)
	n, _ = unix.ProcessVMReadv(int(c.pid), []unix.Iovec{{Base: &b[0], Len: uint64(n)}}, []unix.RemoteIovec{{Base: uintptr(c.args[arg]), Len: n}}, 0)
	return b[:max(n, 0)]
}

func (c *call) text(arg int) string {
	for _, n := range []int{256, unix.PathMax} {
		if text, _, ok := bytes.Cut(c.read(arg, n), []byte{0}); ok {
			return string(text)
		}
	}
	return ""
}

// base is the link in /proc to what a relative path of the call starts from.
func (c *call) base(dir int) string {
	if dir < 0 || int32(c.args[dir]) == unix.AT_FDCWD {
		return fmt.Sprintf("/proc/%d/cwd", c.pid)
	}
	return fmt.Sprintf("/proc/%d/fd/%d", c.pid, int32(c.args[dir]))
}

// path is absolute, or empty if it cannot be read.
func (c *call) path(dir, arg int) string {
	path := c.text(arg)
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	base, err := os.Readlink(c.base(dir))
	if err != nil {
		return ""
	}
	return base + "/" + path
}
