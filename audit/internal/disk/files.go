package disk

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"

	"github.com/stilegate/stilegate/audit/internal/relay"
)

const (
	lockName = "log.lock"
	// One name for every temporary file lets the next writer remove what a
	// crash left, which may be content that is to be erased.
	tempName = "log.tmp"
)

// Read appends the file name in dir to buf.
func Read(dir, name string, buf []byte) ([]byte, error) {
	f, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readAll(f, buf)
}

func readAll(f *os.File, buf []byte) ([]byte, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	b := bytes.NewBuffer(buf)
	b.Grow(int(info.Size()) + bytes.MinRead)
	_, err = b.ReadFrom(f)
	return b.Bytes(), err
}

// Files changes the files in a folder.
type Files struct {
	dir      string
	folder   *os.File
	writer   *relay.Relay[string] // does the Puts, while the caller hashes the next tile
	unsynced []string
	dirs     map[string]bool // all that were used: true while a list of files is not synced
}

// Update calls fn while no other process or goroutine changes dir.
func Update(dir string, fn func(*Files) error) (err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, lockName))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	f := &Files{dir: dir, dirs: map[string]bool{}}
	if err := os.RemoveAll(f.path(tempName)); err != nil {
		return err
	}
	// It is opened first, since syncing through it reports the failures since then.
	if f.folder, err = os.Open(dir); err != nil {
		return err
	}
	defer f.folder.Close()
	f.writer = relay.New(f.put)
	defer f.writer.Wait() //nolint:errcheck // fn has failed, or sync has reported it
	if err := fn(f); err != nil {
		return err
	}
	return f.sync()
}

func (f *Files) path(name string) string { return filepath.Join(f.dir, name) }

// Put writes a new file in place, or replaces an old one atomically.
func (f *Files) Put(name string, data []byte) error {
	if err := f.prepare(name); err != nil {
		return err
	}
	f.unsynced = append(f.unsynced, name)
	return f.writer.Send(name, data)
}

func (f *Files) put(name string, data []byte) error {
	err := f.create(name, data, false)
	if errors.Is(err, fs.ErrExist) {
		return f.replace(name, data)
	}
	return err
}

// Commit syncs all earlier changes, and then writes a file atomically.
func (f *Files) Commit(name string, data []byte) error {
	if err := f.sync(); err != nil {
		return err
	}
	if err := f.prepare(name); err != nil {
		return err
	}
	if err := f.replace(name, data); err != nil {
		return err
	}
	return f.sync()
}

// RemoveAll removes a file, or a folder with all that is in it.
func (f *Files) RemoveAll(name string) error {
	if err := f.writer.Wait(); err != nil {
		return err
	}
	if _, err := os.Lstat(f.path(name)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := f.prepare(name); err != nil {
		return err
	}
	maps.DeleteFunc(f.dirs, func(dir string, _ bool) bool { return strings.HasPrefix(dir+"/", name+"/") })
	return os.RemoveAll(f.path(name))
}

// prepare makes the folders above name. Those that exist are synced once too,
// since a writer that crashed may have made them.
func (f *Files) prepare(name string) error {
	parent := path.Dir(name)
	_, made := f.dirs[parent]
	for dir, known := parent, false; !known; dir = path.Dir(dir) {
		_, known = f.dirs[dir]
		f.dirs[dir] = true
	}
	if made {
		return nil
	}
	return os.MkdirAll(f.path(parent), 0o700)
}

func (f *Files) create(name string, data []byte, sync bool) error {
	file, err := os.OpenFile(f.path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && sync {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (f *Files) replace(name string, data []byte) error {
	if err := f.create(tempName, data, true); err != nil {
		return err
	}
	return os.Rename(f.path(tempName), f.path(name))
}

func (f *Files) sync() error {
	if err := f.writer.Wait(); err != nil {
		return err
	}
	if err := f.syncChanges(); err != nil {
		return err
	}
	f.unsynced = f.unsynced[:0]
	for dir := range f.dirs {
		f.dirs[dir] = false
	}
	return nil
}

func (f *Files) syncEach() error {
	for _, name := range f.unsynced {
		if err := withFile(f.path(name), os.O_WRONLY, (*os.File).Sync); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for dir, changed := range f.dirs {
		if changed {
			if err := syncDir(f.path(dir)); err != nil {
				return err
			}
		}
	}
	return nil
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	return withFile(dir, os.O_RDONLY, (*os.File).Sync)
}

func withFile(name string, flag int, fn func(*os.File) error) error {
	file, err := os.OpenFile(name, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(fn(file), file.Close())
}
