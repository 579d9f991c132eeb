//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func (c *confinement) kernel() (func() (*os.ProcessState, error), error) {
	abi := landlockABI()
	if abi < abiRefer {
		return nil, unavailable("it needs Landlock as in Linux 5.19 or later: upgrade the kernel, add landlock to its lsm= setting, use gvisor, or choose to run unconfined")
	}
	wait, err := c.withNamespaces(abi)
	if !errors.Is(err, errNoNamespaces) {
		return wait, err
	}
	if path, needed := c.plan.needsMounts(); needed {
		return nil, unavailable("%s must be hidden but lies in a listed folder, and %v: move it out of that folder, or %s", path, err, allowNamespaces)
	}
	if abi < abiScopes {
		return nil, unavailable("%v, and Landlock alone takes Linux 6.12 or later: upgrade the kernel, choose to run unconfined, or %s", err, allowNamespaces)
	}
	return c.withoutNamespaces(abi)
}

const allowNamespaces = "allow user namespaces (see the sysctls user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns, or the container's seccomp profile)"

func (c *confinement) withNamespaces(abi int) (func() (*os.ProcessState, error), error) {
	rules, err := newRuleset(abi, true)
	if err != nil {
		return nil, err
	}
	defer unix.Close(rules.fd)
	const home = privateDir + "/home"
	f := filter{namespaces: true, unixSockets: abi >= abiUnix, observe: c.cfg.Blocked != nil}
	return c.launch(recipe{
		namespaces: true,
		files:      []int{rules.fd},
		prepare: func(s steps) {
			c.isolate(s, os.Geteuid(), os.Getegid(), c.cfg.Limits.Processes)
			s.mountProc()
		},
		command: func(s steps) {
			s.About("entering the run's file system")
			s.Call(unix.SYS_CHROOT, s.String(viewRoot))
			rules.allow(s, "/", mayRead)
			rules.allow(s, "/dev", mayDevice)
			rules.grant(s, grant{path: privateDir, dir: true, write: true})
			for _, path := range scratchDirs {
				rules.grant(s, grant{path: path, dir: true, write: !c.plan.grantsAccess(path, false)})
			}
			for _, g := range c.plan.grants {
				if g.write {
					rules.grant(s, g)
				}
			}
			// The keeper counts too, and one more lets the monitor see the limit passed.
			s.limit(unix.RLIMIT_NPROC, uint64(c.cfg.Limits.Processes)+2)
			c.lockAndExec(s, f, home, c.environment(home, privateDir+"/tmp", c.exits.environment()...))
		},
	}, c.cfg.Limits, c.supervise(privateDir, true))
}

// mountProc shows the run its own processes, but not the keeper, whose command
// line is the caller's. A container may forbid this; the run then has no /proc.
func (s steps) mountProc() {
	const proc = viewRoot + "/proc"
	s.mount("proc", proc, "proc", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "hidepid=ptraceable").OnError(s.Here())
	for _, name := range []string{"/cmdline", "/keys", "/kallsyms", "/timer_list"} {
		s.bind("/dev/null", proc+name).OnError(s.Here())
	}
}

func (c *confinement) withoutNamespaces(abi int) (func() (*os.ProcessState, error), error) {
	rules, err := newRuleset(abi, false)
	if err != nil {
		return nil, err
	}
	defer unix.Close(rules.fd)
	private, home, tmp, err := c.makePrivate()
	if err != nil {
		return nil, err
	}
	// Git gives up when it can see the system's settings and cannot read them.
	env := c.environment(home, tmp, append(c.exits.environment(), "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")...)
	return c.launch(recipe{
		files:    []int{rules.fd},
		leftover: private,
		prepare: func(s steps) {
			s.About("listing the run's files")
			for _, g := range c.plan.grants {
				rules.grant(s, g)
			}
			rules.grant(s, grant{path: private, dir: true, write: true})
			for _, path := range devices {
				rules.allow(s, path, mayDevice)
			}
			for _, path := range []string{"/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/filesystems", "/etc/hosts", "/etc/nsswitch.conf"} {
				rules.grant(s, grant{path: path})
			}
		},
		command: func(s steps) {
			// Here the kernel counts all of the user's tasks, which are at most the machine's.
			var machine unix.Sysinfo_t
			_ = unix.Sysinfo(&machine)
			s.limit(unix.RLIMIT_NPROC, uint64(machine.Procs)+2*uint64(c.cfg.Limits.Processes)+1024)
			c.lockAndExec(s, filter{observe: c.cfg.Blocked != nil}, home, env)
		},
	}, c.cfg.Limits, c.supervise(private, false))
}

func (c *confinement) supervise(private string, namespaces bool) func(fd int) {
	return func(fd int) {
		c.helpers.Go((&supervisor{c.observer(private, namespaces), fd, namespaces}).serve)
	}
}

// lockAndExec gives up every right that the command is not to have, and runs it.
func (c *confinement) lockAndExec(s steps, f filter, home string, env []string) {
	dir := cmp.Or(c.dir, home)
	s.About("entering " + dir)
	s.Call(unix.SYS_CHDIR, s.String(dir))

	s.About("confining the command")
	s.limit(unix.RLIMIT_CORE, 0)
	s.limit(unix.RLIMIT_DATA, uint64(c.cfg.Limits.Memory))
	s.limit(unix.RLIMIT_CPU, uint64(c.cfg.Limits.CPU/time.Second)+2) // after the monitor, which says why
	s.Call(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1)
	s.Call(unix.SYS_CAPSET, ptr(s, &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}), ptr(s, new([2]unix.CapUserData)))
	s.Call(unix.SYS_LANDLOCK_RESTRICT_SELF, fdExtra, 0)
	s.Call(unix.SYS_FCNTL, fdExtra, unix.F_SETFD, unix.FD_CLOEXEC)
	s.Call(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, ptr(s, f.program()))
	s.send()

	s.About("running " + c.cmd.Path)
	s.exec(c.cmd.Path, c.cmd.Args, env)
}
