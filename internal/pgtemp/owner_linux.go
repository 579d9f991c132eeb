package pgtemp

import (
	"errors"
	"os"
	"syscall"
)

const nobody = 65534

// handOver says how to run the server: it ends with this process, and since it
// refuses to run as root, root hands its files to another user.
func handOver(paths ...string) (owner *syscall.SysProcAttr, err error) {
	owner = &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() == 0 {
		owner.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		for _, path := range paths {
			err = errors.Join(err, os.Chown(path, nobody, nobody))
		}
	}
	return owner, err
}
