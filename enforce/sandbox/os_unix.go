//go:build unix

package sandbox

import (
	"os/exec"
	"syscall"
)

var systemPath = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", "/usr/local/go/bin"}

func baseEnvironment(home, tmp string) []string {
	return []string{"PATH=" + SafePath("", nil), "HOME=" + home, "TMPDIR=" + tmp}
}

func killAsGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
