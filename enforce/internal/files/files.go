// Package files opens exactly the file that was judged. It takes absolute paths
// that were free of links when they were checked, and follows no link that has
// appeared since, in any part of the path.
package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// errChanged means that part of a path was replaced after it was checked.
var errChanged = errors.New("the path changed after it was judged")

var errKind = errors.New("not a regular file")

// A Tree reaches files through open folders, one name at a time. That takes the
// right to list each folder on the way, except for those above its root.
type Tree struct {
	root string
	info fs.FileInfo // nil if there was no such folder
}

// NewTree returns a Tree for a folder whose path is free of links.
func NewTree(root string) Tree {
	info, _ := os.Lstat(root) // without it, every walk starts at the top
	return Tree{root, info}
}

// start opens the root if path is under it and it is still the same folder, and else the top.
func (t Tree) start(path string) (_ *os.Root, rest string, _ error) {
	if rest, err := filepath.Rel(t.root, path); err == nil && filepath.IsLocal(rest) && t.info != nil {
		if dir, err := os.OpenRoot(t.root); err == nil && isSame(dir, t.info) {
			return dir, rest, nil
		} else if err == nil {
			dir.Close()
		}
	}
	top := filepath.VolumeName(path) + string(filepath.Separator)
	dir, err := os.OpenRoot(top)
	return dir, strings.TrimPrefix(path, top), err
}

func isSame(dir *os.Root, info fs.FileInfo) bool {
	opened, err := dir.Stat(".")
	return err == nil && os.SameFile(opened, info)
}

// in calls act with the folder that holds path, and the name in it. If create is
// set, it makes missing folders.
func (t Tree) in(path string, create bool, act func(dir *os.Root, name string) error) error {
	dir, rest, err := t.start(path)
	for err == nil {
		name, below, more := strings.Cut(rest, string(filepath.Separator))
		if !more {
			defer dir.Close()
			return act(dir, filepath.Clean(name))
		}
		parent := dir
		dir, err = enter(parent, name, create)
		parent.Close()
		rest = below
	}
	return err
}

// enter opens a folder. An os.Root follows links that stay inside it, so what it
// opened is compared with what the name itself was.
func enter(parent *os.Root, name string, create bool) (*os.Root, error) {
	info, err := look(parent, name)
	if create && errors.Is(err, fs.ErrNotExist) {
		if err = parent.Mkdir(name, 0o777); err == nil || errors.Is(err, fs.ErrExist) {
			info, err = look(parent, name)
		}
	}
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, syscall.ENOTDIR
	}
	dir, err := parent.OpenRoot(name)
	if err == nil && !isSame(dir, info) {
		dir.Close()
		return nil, errChanged
	}
	return dir, err
}

func look(dir *os.Root, name string) (fs.FileInfo, error) {
	info, err := dir.Lstat(name)
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return nil, errChanged
	}
	return info, err
}

// open opens the regular file that info describes, and changes nothing in it.
func open(dir *os.Root, name string, info fs.FileInfo, flag int) (*os.File, error) {
	if !info.Mode().IsRegular() {
		return nil, errKind
	}
	// A pipe that has just taken the name must not make this wait.
	f, err := dir.OpenFile(name, flag|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	// The name is looked at again, since a freed inode's number can come back.
	opened, err := f.Stat()
	now, lookErr := look(dir, name)
	if err != nil || lookErr != nil || !os.SameFile(opened, info) || !os.SameFile(opened, now) {
		f.Close()
		return nil, errChanged
	}
	return f, nil
}

// Open opens a regular file to be read, or lists a folder without the entries
// that show rejects. The file's own name is as, whatever the path ends in.
func (t Tree) Open(path, as string, show func(path string) bool) (file *File, err error) {
	err = t.in(path, false, func(dir *os.Root, name string) error {
		info, err := look(dir, name)
		if err != nil {
			return err
		}
		file = &File{info: named{info, as}}
		if info.IsDir() {
			file.entries, err = list(dir, name, func(name string) bool { return show(filepath.Join(path, name)) })
			return err
		}
		file.disk, err = open(dir, name, info, os.O_RDONLY)
		file.content = file.disk
		return err
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}

func list(parent *os.Root, name string, show func(string) bool) ([]fs.DirEntry, error) {
	dir, err := enter(parent, name, false)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := fs.ReadDir(dir.FS(), ".")
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !show(e.Name()) }), err
}

// Write replaces the content of a regular file, or makes it and the folders above it.
func (t Tree) Write(path string, data []byte, perm fs.FileMode) error {
	return t.in(path, true, func(dir *os.Root, name string) error {
		f, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm.Perm())
		if errors.Is(err, fs.ErrExist) {
			var info fs.FileInfo
			if info, err = look(dir, name); err == nil {
				f, err = open(dir, name, info, os.O_WRONLY)
			}
		}
		if err != nil {
			return err
		}
		if err = f.Truncate(0); err == nil {
			_, err = f.Write(data)
		}
		return errors.Join(err, f.Close())
	})
}

// MkdirAll makes a folder and those above it.
func (t Tree) MkdirAll(path string) error {
	return t.in(path, true, func(parent *os.Root, name string) error {
		dir, err := enter(parent, name, true)
		if err != nil {
			return err
		}
		return dir.Close()
	})
}

// Remove removes a file or an empty folder.
func (t Tree) Remove(path string) error {
	return t.in(path, false, (*os.Root).Remove)
}
