package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// manyFiles is where one sync of the file system beats a sync of each file.
const manyFiles = 24

func datasync(f *os.File) error { return call("fdatasync", f, unix.Fdatasync) }

func (f *Files) syncChanges() error {
	if len(f.unsynced) < manyFiles {
		return f.syncEach()
	}
	return call("syncfs", f.folder, unix.Syncfs)
}

func call(op string, f *os.File, fn func(fd int) error) error {
	err := fn(int(f.Fd()))
	for errors.Is(err, unix.EINTR) {
		err = fn(int(f.Fd()))
	}
	if err != nil {
		return &os.PathError{Op: op, Path: f.Name(), Err: err}
	}
	return nil
}
