//go:build unix

package mcp

import (
	"cmp"
	"os/exec"
	"syscall"
)

// startFamily starts cmd in a process group of its own, which kill ends.
//
// The group's first member is a shell that waits for a pipe to close, so the
// group ends with this process even if a client kills that.
func startFamily(cmd *exec.Cmd) (kill func(), err error) {
	keeper, group := exec.Command("/bin/sh", "-c", `trap "" TERM; read line; kill -s KILL 0`), 0
	keeper.Env, keeper.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	if _, err := keeper.StdinPipe(); err == nil && keeper.Start() == nil { // an image may have no shell
		group = keeper.Process.Pid
	}
	tell := func(s syscall.Signal) error { return syscall.Kill(-cmp.Or(group, cmd.Process.Pid), s) }
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	cmd.Cancel = func() error { return tell(syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		if group != 0 {
			_, _ = keeper.Process.Kill(), keeper.Wait() // the first error is the cause
		}
		return nil, err
	}
	return func() { _, _ = tell(syscall.SIGKILL), keeper.Wait() }, nil // the group may be empty
}
