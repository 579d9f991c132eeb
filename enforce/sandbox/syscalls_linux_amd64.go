package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

// The older forms of calls, which only this architecture has.
var (
	legacyFileCalls = map[uint32]fileCall{
		unix.SYS_OPEN:   {"open", -1, 0, 1, false},
		unix.SYS_CREAT:  {"creat", -1, 0, -1, true},
		unix.SYS_MKDIR:  {"mkdir", -1, 0, -1, true},
		unix.SYS_RMDIR:  {"rmdir", -1, 0, -1, true},
		unix.SYS_UNLINK: {"unlink", -1, 0, -1, true},
		unix.SYS_RENAME: {"rename", -1, 1, -1, true},
	}
	legacyModeArguments  = map[uint32]uint32{unix.SYS_CHMOD: 1, unix.SYS_CREAT: 1, unix.SYS_MKNOD: 1}
	legacyAttributeCalls = map[uint32]attributeCall{unix.SYS_CHMOD: {-1, 0, 1, -1}}
	legacyChown          = []uint32{unix.SYS_CHOWN, unix.SYS_LCHOWN}
	legacyTimes          = []uint32{unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT}
)
