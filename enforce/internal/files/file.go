package files

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// maxLoad is the most that [File.Load] holds in memory.
const maxLoad = 256 << 20

// A File is a regular file or a folder, to be read only. Unlike an [os.File] it
// gives no way to change the file's mode, or to reach other files.
type File struct {
	info    fs.FileInfo
	entries []fs.DirEntry // those not yet read
	disk    *os.File      // nil for a folder
	content interface {
		io.ReadSeeker
		io.ReaderAt
	}
}

type named struct {
	fs.FileInfo
	name string
}

func (n named) Name() string { return n.name }

// Load returns all that the file can give: its content, or a folder's names, one
// a line. Later reads give the same, whatever happens on disk.
func (f *File) Load() ([]byte, error) {
	var all bytes.Buffer
	if f.disk == nil {
		for _, entry := range f.entries {
			all.WriteString(entry.Name() + "\n")
		}
		return all.Bytes(), nil
	}
	tooLarge := fmt.Errorf("the file is larger than %d MiB", maxLoad>>20)
	if f.info.Size() > maxLoad {
		return nil, tooLarge
	}
	all.Grow(int(f.info.Size()) + bytes.MinRead)
	if n, err := all.ReadFrom(io.LimitReader(f.disk, maxLoad+1)); err != nil {
		return nil, err
	} else if n > maxLoad {
		return nil, tooLarge
	}
	f.content = bytes.NewReader(all.Bytes())
	return all.Bytes(), nil
}

// Stat describes the file as it was when it was opened.
func (f *File) Stat() (fs.FileInfo, error) { return f.info, nil }

func (f *File) wrongKind(op string, err error) error {
	return &fs.PathError{Op: op, Path: f.info.Name(), Err: err}
}

func (f *File) Read(p []byte) (int, error) {
	if f.disk == nil {
		return 0, f.wrongKind("read", syscall.EISDIR)
	}
	return f.content.Read(p)
}

// ReadAt implements [io.ReaderAt].
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	if f.disk == nil {
		return 0, f.wrongKind("read", syscall.EISDIR)
	}
	return f.content.ReadAt(p, offset)
}

// Seek implements [io.Seeker].
func (f *File) Seek(offset int64, whence int) (int64, error) {
	if f.disk == nil {
		return 0, f.wrongKind("seek", syscall.EISDIR)
	}
	return f.content.Seek(offset, whence)
}

// ReadDir implements [fs.ReadDirFile].
func (f *File) ReadDir(n int) ([]fs.DirEntry, error) {
	switch {
	case f.disk != nil:
		return nil, f.wrongKind("readdir", syscall.ENOTDIR)
	case n > 0 && len(f.entries) == 0:
		return nil, io.EOF
	case n <= 0 || n > len(f.entries):
		n = len(f.entries)
	}
	next := f.entries[:n:n]
	f.entries = f.entries[n:]
	return next, nil
}

// Close releases the file.
func (f *File) Close() error {
	if f.disk == nil {
		return nil
	}
	return f.disk.Close()
}
