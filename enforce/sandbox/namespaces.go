//go:build linux && (amd64 || arm64)

package sandbox

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/stilegate/stilegate/enforce/sandbox/internal/script"
)

// aboutNamespaces marks the steps that fail where namespaces are not allowed.
const aboutNamespaces = "making namespaces"

const hostname = "sandbox"

// enterNamespaces finishes what the clone began. Inside, the user has the given ids.
func (s steps) enterNamespaces(uid, gid int) {
	s.About(aboutNamespaces)
	s.writeFile("/proc/self/setgroups", "deny")
	s.writeFile("/proc/self/gid_map", fmt.Sprintln(gid, os.Getegid(), 1))
	s.writeFile("/proc/self/uid_map", fmt.Sprintln(uid, os.Geteuid(), 1))
	s.Call(unix.SYS_UNSHARE, unix.CLONE_NEWNS|unix.CLONE_NEWNET|unix.CLONE_NEWUTS)
	s.Call(unix.SYS_MOUNT, 0, s.String("/"), 0, unix.MS_REC|unix.MS_PRIVATE)
	s.Call(unix.SYS_SETHOSTNAME, s.String(hostname), uintptr(len(hostname)))

	up, _ := unix.NewIfreq("lo")
	up.SetUint16(unix.IFF_UP)
	s.Call(unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_DGRAM, 0)
	s.Call(unix.SYS_IOCTL, fdA, unix.SIOCSIFFLAGS, ptr(s, up))
	s.closeScratch()
}

// capRoot caps the processes of root, whom RLIMIT_NPROC does not bind, by
// leaving the run's namespace only n more process ids.
func (s steps) capRoot(n int) {
	const reserved = 300 // ids below this are used only once
	// Before Linux 6.14 the setting is the whole machine's.
	if os.Getuid() != 0 || !kernelAtLeast(6, 14) || n > 1<<21 {
		return
	}
	s.About("capping processes")
	skip := new(script.Label)
	s.writeFile("/proc/sys/kernel/pid_max", strconv.Itoa(reserved+n)).OnError(skip)
	s.writeFile("/proc/sys/kernel/ns_last_pid", strconv.Itoa(reserved-1)).OnError(skip)
	s.Mark(skip)
}

var kernelRelease = sync.OnceValue(func() (version [2]int) {
	var name unix.Utsname
	if unix.Uname(&name) == nil {
		_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &version[0], &version[1])
	}
	return version
})

func kernelAtLeast(major, minor int) bool {
	v := kernelRelease()
	return v[0] > major || v[0] == major && v[1] >= minor
}

// listen opens a listener in the run's network and hands it to the caller.
func (s steps) listen(at netip.AddrPort) {
	var port [2]byte
	binary.BigEndian.PutUint16(port[:], at.Port())
	inMemory := binary.NativeEndian.Uint16(port[:])
	s.About("listening on " + at.String())
	if at.Addr().Is4() {
		s.Call(unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_STREAM, 0)
		address := &unix.RawSockaddrInet4{Family: unix.AF_INET, Port: inMemory, Addr: at.Addr().As4()}
		s.Call(unix.SYS_BIND, fdA, ptr(s, address), unsafe.Sizeof(*address))
	} else {
		s.Call(unix.SYS_SOCKET, unix.AF_INET6, unix.SOCK_STREAM, 0)
		address := &unix.RawSockaddrInet6{Family: unix.AF_INET6, Port: inMemory, Addr: at.Addr().As16()}
		s.Call(unix.SYS_BIND, fdA, ptr(s, address), unsafe.Sizeof(*address))
	}
	s.Call(unix.SYS_LISTEN, fdA, unix.SOMAXCONN)
	s.send()
}
