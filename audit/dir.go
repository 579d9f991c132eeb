package audit

import (
	"context"
	"path/filepath"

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
	return f.journal.Append(batch, n, sync)
}

func (f *folder) Journal(_ context.Context, from int64, fn func(int64, []byte) error) error {
	return f.journal.Read(from, fn)
}

func (f *folder) Read(_ context.Context, name string, buf []byte) ([]byte, error) {
	return disk.Read(f.dir, name, buf)
}

func (f *folder) Update(_ context.Context, fn func(Tx) error) error {
	return disk.Update(f.dir, func(files *disk.Files) error { return fn(folderTx{files, f.journal}) })
}

func (f *folder) Close() error { return f.journal.Close() }

type folderTx struct {
	*disk.Files
	*disk.Journal
}
