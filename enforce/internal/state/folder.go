package state

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// has reports whether the folder is known to hold a file.
func (c *Location) has(name ...string) bool {
	_, err := os.Stat(filepath.Join(c.Dir, filepath.Join(name...)))
	return err == nil
}

// storeKept refuses a folder that has its log and has lost its store. A gate
// makes the store first, so looking for the log first is safe in a race.
func (c *Location) storeKept() error {
	if c.Store != nil || !c.has("log", "checkpoint") {
		return nil // opening the log tells of any damage
	}
	if info, err := os.Stat(filepath.Join(c.Dir, storeFile)); !errors.Is(err, fs.ErrNotExist) && (err != nil || info.Size() > 0) {
		return nil
	}
	return cmp.Or(c.stillHere(), fmt.Errorf("%s has a log, but its %s is missing or empty, and a new one would forget all spending, labels and freezes: "+
		"put the file back or name the store that was used, or to start afresh move the folder away, where its log can still be read", c.Dir, storeFile))
}

// makeFolder makes a new or empty folder private, and keeps it out of git. A
// folder that holds other files is not the gate's to change; what the gate
// writes there is private file by file.
func makeFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	ignore := filepath.Join(dir, ".gitignore")
	own := 0
	if info, err := os.Lstat(ignore); err == nil && info.Size() == 0 {
		own++ // a full disk or a crash cut the last try short
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > own {
		return err
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(ignore, []byte("*\n"), 0o600)
}
