//go:build linux && (amd64 || arm64)

package sandbox

import (
	"golang.org/x/sys/unix"

	"github.com/stilegate/stilegate/enforce/sandbox/internal/script"
)

// keep writes the keeper's script, and returns the step that makes its process.
func (s steps) keep(r recipe, files []int) *script.Step {
	flags := uintptr(unix.CLONE_VM | unix.SIGCHLD)
	if r.namespaces {
		flags |= unix.CLONE_NEWUSER | unix.CLONE_NEWPID
	}
	child, command, never := new(script.Label), new(script.Label), new(script.Label)
	saved := ptr(s, new(uint64))
	s.Call(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, ptr(s, new(^uint64(0))), saved, 8).OnError(never)
	clone := s.Try(unix.SYS_CLONE, flags).OnZero(child)
	s.Call(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, saved, 0, 8).OnError(never).Then(never)

	s.Mark(child)
	s.About("starting")
	s.detach(files)
	r.prepare(s)
	s.About("starting")
	// With CLONE_VFORK this returns once the child has called exec, or failed.
	started := s.Call(unix.SYS_CLONE, unix.CLONE_VM|unix.CLONE_VFORK|uintptr(unix.SIGCHLD)).OnZero(command)
	s.watch(r, started)

	s.Mark(command)
	s.About("starting")
	s.Call(unix.SYS_SETSID)
	s.Call(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL))
	s.Call(unix.SYS_FCNTL, fdControl, unix.F_SETFD, unix.FD_CLOEXEC)
	r.command(s)
	return clone
}

// detach sheds the caller's terminal, signal handlers and descriptors.
func (s steps) detach(files []int) {
	const signals = 64
	s.Call(unix.SYS_SETSID)
	s.Call(unix.SYS_PRCTL, unix.PR_SET_CHILD_SUBREAPER, 1)
	byDefault := ptr(s, new([4]uint64))
	for signal := range uintptr(signals) {
		s.Try(unix.SYS_RT_SIGACTION, signal+1, byDefault, 0, 8)
	}
	// A descriptor may already have the number that another is to get.
	var moved []*script.Step
	for _, fd := range files {
		moved = append(moved, s.Call(unix.SYS_FCNTL, uintptr(fd), unix.F_DUPFD, fdA))
	}
	for i, step := range moved {
		s.Call(unix.SYS_DUP3, 0, uintptr(i), 0).First(step.Returned())
	}
	s.closeScratch()
}

// watch is the keeper's life once the command has started. None of its errors
// may end the keeper before it has ended the run.
func (s steps) watch(r recipe, command *script.Step) {
	status, code := new(uint32), new(uintptr)
	end, poll, orphaned, exit := new(script.Label), new(script.Label), new(script.Label), new(script.Label)
	s.Try(unix.SYS_CLOSE_RANGE, 0, 2, 0)
	s.Try(unix.SYS_CLOSE, fdExtra)
	s.Try(unix.SYS_WRITE, fdControl, ptr(s, new(byte)), 1)
	const fdChildren = 0 // the lowest that is free
	s.Call(unix.SYS_SIGNALFD4, minusOne, ptr(s, new(uint64(1)<<(unix.SIGCHLD-1))), 8, unix.SFD_NONBLOCK).OnError(end)

	reap := s.Here()
	s.Call(unix.SYS_WAIT4, minusOne, ptr(s, status), unix.WNOHANG|unix.WALL).
		OnResultOf(command, end).OnZero(poll).OnError(end).Then(reap)
	s.Mark(poll)
	s.Try(unix.SYS_PPOLL, ptr(s, &[2]unix.PollFd{{Fd: fdControl, Events: unix.POLLIN}, {Fd: fdChildren, Events: unix.POLLIN}}), 2)
	s.Try(unix.SYS_READ, fdChildren, ptr(s, new([128]byte)), 128)
	s.Call(unix.SYS_RECVFROM, fdControl, ptr(s, new(byte)), 1, unix.MSG_DONTWAIT|unix.MSG_PEEK).OnError(reap)

	s.Mark(end)
	// The end of an init ends its namespace. Without one, seccomp has kept
	// every process in the command's group.
	if !r.namespaces {
		s.Try(unix.SYS_KILL, 0, uintptr(unix.SIGKILL)).First(command.Negated())
		again := s.Here()
		s.Try(unix.SYS_WAIT4, minusOne, 0, unix.WALL).Then(again)
	}
	s.Try(unix.SYS_WRITE, fdControl, ptr(s, status), 4)
	s.Call(unix.SYS_READ, fdControl, ptr(s, code), 1).OnZero(orphaned).OnError(orphaned).Then(exit)
	s.Mark(orphaned)
	if r.leftover != "" {
		remove := []string{"sh", "-c", `chmod -R u+rwX "$0"; rm -rf "$0"`, r.leftover}
		s.Try(unix.SYS_EXECVE, s.String("/bin/sh"), s.Strings(remove), s.Strings(baseEnvironment("/", "/")))
	}
	s.Mark(exit)
	s.Try(unix.SYS_EXIT_GROUP).First(code)
}
