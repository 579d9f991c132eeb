//go:build linux && (amd64 || arm64)

package sandbox

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// This file holds the calls that the supervisor makes for a run without namespaces.

// An attributeCall says which arguments a change of mode or times takes. -1 is none.
type attributeCall struct{ dir, path, value, flags int }

var attributeCalls = with(legacyAttributeCalls, map[uint32]attributeCall{
	unix.SYS_FCHMOD:    {0, -1, 1, -1},
	unix.SYS_FCHMODAT:  {0, 1, 2, -1},
	unix.SYS_FCHMODAT2: {0, 1, 2, 3},
	unix.SYS_UTIMENSAT: {0, 1, 2, 3},
})

// setAttribute opens the file, checks where it is, and changes that same file.
func (s *supervisor) setAttribute(c *call, a attributeCall) error {
	path, flags := c.base(a.dir), unix.O_PATH|unix.O_CLOEXEC
	if a.path >= 0 && c.args[a.path] != 0 {
		name := c.text(a.path)
		if a.flags >= 0 && c.args[a.flags]&unix.AT_SYMLINK_NOFOLLOW != 0 && name != "" {
			flags |= unix.O_NOFOLLOW
		}
		switch own, self := strings.CutPrefix(name, "/proc/self/"); {
		case self:
			path = fmt.Sprintf("/proc/%d/%s", c.pid, own)
		case filepath.IsAbs(name):
			path = name
		case name != "":
			path += "/" + name
		case a.flags < 0 || c.args[a.flags]&unix.AT_EMPTY_PATH == 0:
			return unix.ENOENT
		}
	}
	fd, err := unix.Open(path, flags, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	where, err := os.Readlink(ownLink(fd))
	if err != nil {
		return err
	}
	if !s.plan.allows(where, true) && !within(where, s.private) {
		if filepath.IsAbs(where) {
			s.report(Block{Write, where})
		}
		return unix.EPERM
	}
	if c.number != unix.SYS_UTIMENSAT {
		return unix.Chmod(ownLink(fd), uint32(c.args[a.value]))
	}
	times := []unix.Timespec{{Nsec: unix.UTIME_NOW}, {Nsec: unix.UTIME_NOW}}
	if c.args[a.value] != 0 {
		if _, err := binary.Decode(c.read(a.value, binary.Size(times)), binary.NativeEndian, times); err != nil {
			return unix.EFAULT
		}
	}
	return unix.UtimesNanoAt(fd, "", times, unix.AT_EMPTY_PATH)
}

func ownLink(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }

// join replaces the socket that is being connected with one that leads to an exit.
func (s *supervisor) join(c *call, address netip.AddrPort) error {
	info, err := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", c.pid, int32(c.args[0])))
	if err != nil {
		return unix.EBADF
	}
	var flags uint32
	_, _ = fmt.Sscanf(string(info), "pos: %d\nflags: %o", new(int64), &flags)
	fd, err := s.exits.connect(address)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := unix.SetNonblock(fd, flags&unix.O_NONBLOCK != 0); err != nil {
		return err
	}
	// The kernel's struct seccomp_notif_addfd.
	return ioctl(s.fd, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &struct {
		id                           uint64
		flags, source, target, their uint32
	}{c.id, unix.SECCOMP_ADDFD_FLAG_SETFD, uint32(fd), uint32(c.args[0]), flags & unix.O_CLOEXEC})
}
