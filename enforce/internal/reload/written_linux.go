package reload

import (
	"errors"

	"golang.org/x/sys/unix"
)

// beingWritten reports whether some process is known to have a file open for
// writing: the kernel then grants no read lease. It tells only the file's owner.
func beingWritten(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	// A writer that comes meanwhile is announced by a signal. SIGURG is one that
	// every Go program already ignores.
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETSIG, int(unix.SIGURG)); err != nil {
		return false
	}
	if _, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // a forked child may share fd
	}
	return errors.Is(err, unix.EAGAIN)
}
