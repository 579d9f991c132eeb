package audit

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"

	"github.com/stilegate/stilegate/audit/internal/disk"
)

// Dir returns the storage in a folder of a local file system, which the first
// write makes. Only the owner can read what it writes. The subfolder "log" is
// plain tlog-tiles, and can be handed to others.
func Dir(dir string) Storage {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs // the program may change its working folder
	}
	return &folder{dir, disk.NewJournal(filepath.Join(dir, "journal"))}
}

type folder struct {
	dir     string
	journal *disk.Journal
}

func (f *folder) Append(_ context.Context, batch []byte, n int, sync bool) (int64, error) {
	first, err := f.journal.Append(batch, n, sync)
	return first, passing(err)
}

func (f *folder) Journal(_ context.Context, from int64, fn func(int64, []byte) error) error {
	return passing(f.journal.Read(from, fn))
}

func (f *folder) Read(_ context.Context, name string, buf []byte) ([]byte, error) {
	buf, err := disk.Read(f.dir, name, buf)
	return buf, passing(err)
}

func (f *folder) Update(_ context.Context, fn func(Tx) error) error {
	return passing(disk.Update(f.dir, func(files *disk.Files) error { return fn(folderTx{files, f.journal}) }))
}

func (f *folder) Close() error { return f.journal.Close() }

// passing marks a lack of file descriptors, which any part of the program may
// cause. It comes before a write, so what has landed is known.
func passing(err error) error {
	if (errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)) && !errors.Is(err, ErrUnavailable) {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return err
}

type folderTx struct {
	*disk.Files
	*disk.Journal
}
