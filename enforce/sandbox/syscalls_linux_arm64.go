package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

// This architecture has none of the older forms of calls.
var (
	legacyFileCalls          map[uint32]fileCall
	legacyModeArguments      map[uint32]uint32
	legacyAttributeCalls     map[uint32]attributeCall
	legacyChown, legacyTimes []uint32
)
