//go:build linux && (amd64 || arm64)

package sandbox

import (
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/stilegate/stilegate/enforce/sandbox/internal/script"
)

// The versions of Landlock's interface that brought what is used here.
const (
	abiRefer    = 2 // Linux 5.19
	abiTruncate = 3
	abiTCP      = 4
	abiIoctl    = 5
	abiScopes   = 6 // Linux 6.12
	abiUnix     = 9
)

const (
	mayRead   = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	onFiles   = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	mayNever  = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	mayDevice = onFiles | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
)

// landlockABI is 0 where the kernel has no Landlock.
var landlockABI = sync.OnceValue(func() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
})

// A ruleset refuses all that this kernel's Landlock can, until told otherwise.
type ruleset struct {
	fd      int
	handled uint64
}

func newRuleset(abi int, ownNetwork bool) (ruleset, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER<<1 - 1}
	for since, right := range map[int]uint64{
		abiTruncate: unix.LANDLOCK_ACCESS_FS_TRUNCATE,
		abiIoctl:    unix.LANDLOCK_ACCESS_FS_IOCTL_DEV,
		abiUnix:     unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX, // sockets of the run's own stay reachable
	} {
		if abi >= since {
			attr.Handled_access_fs |= right
		}
	}
	if abi >= abiTCP && !ownNetwork {
		attr.Handled_access_net = unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return ruleset{}, os.NewSyscallError("landlock_create_ruleset", errno)
	}
	return ruleset{int(fd), attr.Handled_access_fs}, nil
}

// allow adds a rule to the ruleset at fdExtra, if the path still exists.
func (r ruleset) allow(s steps, path string, rights uint64) {
	done := new(script.Label)
	rule := &unix.LandlockPathBeneathAttr{Allowed_access: rights & r.handled &^ mayNever, Parent_fd: fdA}
	s.openNoLinks(path).OnError(done)
	s.Call(unix.SYS_LANDLOCK_ADD_RULE, fdExtra, unix.LANDLOCK_RULE_PATH_BENEATH, ptr(s, rule), 0)
	s.closeScratch()
	s.Mark(done)
}

func (r ruleset) grant(s steps, g grant) {
	rights := uint64(mayRead)
	if g.write {
		rights = r.handled &^ unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	}
	if !g.dir {
		rights &= onFiles
	}
	r.allow(s, g.path, rights)
}
