//go:build linux && (amd64 || arm64)

package sandbox

import (
	"maps"

	"golang.org/x/sys/unix"
)

// refused names the calls that the supervisor reports and fails: all of their
// uses, or those that a rule sends to it.
var refused = map[uint32]string{
	unix.SYS_MOUNT: "mount", unix.SYS_UMOUNT2: "umount", unix.SYS_PIVOT_ROOT: "pivot_root", unix.SYS_CHROOT: "chroot",
	unix.SYS_OPEN_TREE: "open_tree", unix.SYS_MOVE_MOUNT: "move_mount", unix.SYS_MOUNT_SETATTR: "mount_setattr",
	unix.SYS_FSOPEN: "fsopen", unix.SYS_FSPICK: "fspick", unix.SYS_SETNS: "setns", unix.SYS_OPEN_BY_HANDLE_AT: "open_by_handle_at",
	unix.SYS_PTRACE: "ptrace", unix.SYS_PROCESS_VM_READV: "process_vm_readv", unix.SYS_PROCESS_VM_WRITEV: "process_vm_writev",
	unix.SYS_PIDFD_GETFD: "pidfd_getfd", unix.SYS_KCMP: "kcmp", unix.SYS_PERF_EVENT_OPEN: "perf_event_open",
	unix.SYS_BPF: "bpf", unix.SYS_USERFAULTFD: "userfaultfd", unix.SYS_SYSLOG: "syslog", unix.SYS_FANOTIFY_INIT: "fanotify_init",
	unix.SYS_KEYCTL: "keyctl", unix.SYS_ADD_KEY: "add_key", unix.SYS_REQUEST_KEY: "request_key",
	unix.SYS_INIT_MODULE: "init_module", unix.SYS_FINIT_MODULE: "finit_module", unix.SYS_KEXEC_LOAD: "kexec_load",
	unix.SYS_REBOOT: "reboot", unix.SYS_QUOTACTL: "quotactl", unix.SYS_QUOTACTL_FD: "quotactl_fd",
	// System V and POSIX objects are the host's, and would outlast the run.
	unix.SYS_SHMGET: "shmget", unix.SYS_SHMAT: "shmat", unix.SYS_SHMCTL: "shmctl",
	unix.SYS_SEMGET: "semget", unix.SYS_SEMOP: "semop", unix.SYS_SEMTIMEDOP: "semtimedop", unix.SYS_SEMCTL: "semctl",
	unix.SYS_MSGGET: "msgget", unix.SYS_MSGSND: "msgsnd", unix.SYS_MSGRCV: "msgrcv", unix.SYS_MSGCTL: "msgctl",
	unix.SYS_MQ_OPEN: "mq_open", unix.SYS_MQ_UNLINK: "mq_unlink",
}

// partlyRefused names the calls of which rules send only some uses to be refused.
var partlyRefused = map[uint32]string{
	unix.SYS_CLONE: "clone", unix.SYS_UNSHARE: "unshare", unix.SYS_IOCTL: "ioctl", unix.SYS_SECCOMP: "seccomp",
	unix.SYS_SOCKET: "socket", unix.SYS_SOCKETPAIR: "socketpair", unix.SYS_LISTEN: "listen",
	unix.SYS_SENDTO: "sendto", unix.SYS_SENDMSG: "sendmsg", unix.SYS_SENDMMSG: "sendmmsg",
}

// A fileCall says which arguments of a call name a file. -1 is none.
type fileCall struct {
	name      string
	dir, path int
	flags     int // as for open; without them, write says what the call does
	write     bool
}

// fileCalls are watched so that blocks can be reported.
var fileCalls = with(legacyFileCalls, map[uint32]fileCall{
	unix.SYS_OPENAT:    {"openat", 0, 1, 2, false},
	unix.SYS_EXECVE:    {"execve", -1, 0, -1, false},
	unix.SYS_MKDIRAT:   {"mkdirat", 0, 1, -1, true},
	unix.SYS_UNLINKAT:  {"unlinkat", 0, 1, -1, true},
	unix.SYS_RENAMEAT:  {"renameat", 2, 3, -1, true},
	unix.SYS_RENAMEAT2: {"renameat2", 2, 3, -1, true},
})

// modeArguments says where calls take a file's mode.
var modeArguments = with(legacyModeArguments, map[uint32]uint32{
	unix.SYS_FCHMOD: 1, unix.SYS_FCHMODAT: 2, unix.SYS_FCHMODAT2: 2, unix.SYS_MKNODAT: 2,
})

func with[V any](some, others map[uint32]V) map[uint32]V {
	maps.Copy(others, some)
	return others
}

const (
	newNamespace = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
		unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
	creates    = unix.O_CREAT | unix.O_TMPFILE&^unix.O_DIRECTORY
	socketType = 0xf // the rest of that argument is flags
)

type rules []rule

func (r *rules) add(action, call uint32, when ...test) { *r = append(*r, rule{call, action, when}) }

func (r *rules) each(action uint32, calls ...uint32) {
	for _, call := range calls {
		r.add(action, call)
	}
}

func (f filter) rules() (r rules) {
	// A set-user-ID file would lend the caller's rights to whoever finds it.
	for call, mode := range modeArguments {
		r.add(forbid, call, hasAny(mode, unix.S_ISUID))
	}
	for call, c := range fileCalls {
		if c.flags >= 0 {
			r.add(forbid, call, hasAny(uint32(c.flags), creates), hasAny(uint32(c.flags+1), unix.S_ISUID))
		}
	}
	if f.runsc {
		return r
	}

	for call := range refused {
		r.add(supervise, call)
	}
	// These take their arguments where a filter cannot see them, or hold memory
	// that no limit counts. Programs fall back on older calls.
	r.each(absent, unix.SYS_CLONE3, unix.SYS_OPENAT2, unix.SYS_IO_URING_SETUP, unix.SYS_MEMFD_CREATE, unix.SYS_MEMFD_SECRET)
	r.add(supervise, unix.SYS_CLONE, hasAny(0, newNamespace|unix.CLONE_PARENT))
	r.add(supervise, unix.SYS_UNSHARE, hasAny(0, newNamespace))
	r.add(supervise, unix.SYS_SECCOMP, hasAny(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER))
	r.add(supervise, unix.SYS_IOCTL, is(1, unix.TIOCSTI))
	r.add(supervise, unix.SYS_IOCTL, is(1, unix.TIOCLINUX))

	for call, c := range fileCalls {
		switch {
		case !f.observe:
		case c.flags >= 0:
			// A signal can interrupt a watched call, and few callers of opendir try again.
			r.add(supervise, call, hasNone(uint32(c.flags), unix.O_DIRECTORY|unix.O_PATH))
		default:
			r.add(supervise, call)
		}
	}

	if f.unixSockets {
		r.add(allow, unix.SYS_SOCKET, is(0, unix.AF_UNIX))
		r.add(allow, unix.SYS_SOCKETPAIR, is(0, unix.AF_UNIX))
	}
	for _, connected := range []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET} {
		r.add(allow, unix.SYS_SOCKETPAIR, is(0, unix.AF_UNIX), test{arg: 1, mask: socketType, value: connected})
	}
	if f.namespaces {
		r.add(allow, unix.SYS_SOCKET, is(0, unix.AF_INET))
		r.add(allow, unix.SYS_SOCKET, is(0, unix.AF_INET6))
		r.add(allow, unix.SYS_SOCKET, is(0, unix.AF_NETLINK), is(2, unix.NETLINK_ROUTE))
		if f.observe {
			r.each(supervise, unix.SYS_CONNECT, unix.SYS_LISTEN)
		}
	} else {
		r.standInForNamespaces()
	}
	r.each(supervise, unix.SYS_SOCKET, unix.SYS_SOCKETPAIR)
	return r
}

// standInForNamespaces closes what namespaces would, and Landlock does not.
func (r *rules) standInForNamespaces() {
	// The network: only TCP sockets, and the supervisor does all connecting.
	stream := test{arg: 1, mask: socketType, value: unix.SOCK_STREAM}
	for _, family := range []uint32{unix.AF_INET, unix.AF_INET6, unix.AF_UNIX} {
		r.add(allow, unix.SYS_SOCKET, is(0, family), stream, is(2, 0))
		r.add(allow, unix.SYS_SOCKET, is(0, family), stream, is(2, unix.IPPROTO_TCP))
	}
	r.add(forbid, unix.SYS_SOCKET, is(0, unix.AF_NETLINK)) // every name lookup asks
	r.each(forbid, unix.SYS_BIND)
	r.each(supervise, unix.SYS_CONNECT, unix.SYS_LISTEN)
	r.add(supervise, unix.SYS_SENDTO, hasAny(3, unix.MSG_FASTOPEN))
	r.add(supervise, unix.SYS_SENDMSG, hasAny(2, unix.MSG_FASTOPEN))
	r.add(supervise, unix.SYS_SENDMMSG, hasAny(3, unix.MSG_FASTOPEN))

	// Processes: all stay in one group, and none tunes another.
	r.each(pretend, unix.SYS_SETSID, unix.SYS_SETPGID)
	r.add(pretend, unix.SYS_KILL, is(0, 0)) // the caller believes that the group is its own
	r.add(forbid, unix.SYS_PRLIMIT64, isNot(0, 0))
	for _, call := range []uint32{unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR} {
		r.add(forbid, call, isNot(0, 0))
	}
	r.add(allow, unix.SYS_SETPRIORITY, is(0, unix.PRIO_PROCESS), is(1, 0))
	r.each(forbid, unix.SYS_SETPRIORITY, unix.SYS_IOPRIO_SET)

	// Files: Landlock does not guard their attributes.
	for call := range attributeCalls {
		r.add(supervise, call)
	}
	r.each(pretend, append(legacyChown, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT)...)
	r.each(absent, legacyTimes...)
	r.each(unix.SECCOMP_RET_ERRNO|uint32(unix.EOPNOTSUPP), unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR,
		unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR)
	const setXattrFlags = 0x401c5820 // FS_IOC_FSSETXATTR
	r.add(forbid, unix.SYS_IOCTL, is(1, unix.FS_IOC_SETFLAGS))
	r.add(forbid, unix.SYS_IOCTL, is(1, setXattrFlags))
}
