package edition

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/policy"
)

// Files are the gate's own, which no agent may touch: its state folder, policy
// files, keys and credentials, as absolute paths, both free of links and as they
// were given. Some may not exist.
type Files []string

// Guard adds to the site's own files those of p, and the named ones, which may
// be relative to the working folder.
func (s *Site) Guard(p *policy.Policy, named ...string) error {
	paths := []string{p.Path()}
	for _, name := range named {
		path, err := filepath.Abs(name)
		if err != nil {
			return err
		}
		paths = append(paths, path)
	}
	for _, name := range p.Roles() {
		role, _ := p.Role(name)
		for _, credential := range role.Credentials {
			paths = append(paths, credential.File)
		}
	}
	for _, path := range paths {
		if path == "" {
			continue
		}
		resolved, err := s.Resolver.Path(path)
		if err != nil && filepath.IsAbs(path) {
			resolved = filepath.Clean(path) // as in Anchor
		} else if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		// By its given name too: whoever replaced a link on the way would choose the file.
		for _, name := range []string{resolved, path} {
			if filepath.IsAbs(name) && name == filepath.Clean(name) && !slices.Contains(s.Own, name) {
				s.Own = append(slices.Clip(s.Own), name) // an earlier edition may share the list
			}
		}
	}
	return nil
}

// Holds reports whether a path that is free of links is one of the files, or
// under one, in any spelling that a file system or a tool may take for it.
func (f Files) Holds(path string) bool {
	return slices.ContainsFunc(f, func(own string) bool {
		if within(path, own) {
			return true
		}
		// A folder may be mounted in two places, as /Users is on macOS.
		name := own[strings.LastIndexByte(own, filepath.Separator)+1:]
		for end := len(path); end > 0 && strings.Contains(path[:end], name); {
			start := strings.LastIndexByte(path[:end], filepath.Separator)
			if path[start+1:end] == name && sameFile(path[:end], own) {
				return true
			}
			end = start
		}
		return false
	})
}

// Below reports whether one of the files is there, somewhere under a folder that is free of links.
func (f Files) Below(folder string) bool {
	name := filepath.Base(folder)
	return slices.ContainsFunc(f, func(own string) bool {
		found := within(own, folder)
		for above := own; !found && strings.Contains(above, name) && above != filepath.Dir(above); { // as in Holds
			above = filepath.Dir(above)
			found = filepath.Base(above) == name && sameFile(above, folder)
		}
		if found {
			_, err := os.Lstat(own)
			found = !os.IsNotExist(err)
		}
		return found
	})
}

func within(path, folder string) bool {
	const separator = string(filepath.Separator)
	if parent := folder[:strings.LastIndexByte(folder, filepath.Separator)+1]; strings.HasPrefix(path, parent) { // as most are
		path, folder = path[len(parent):], folder[len(parent):]
	}
	for folder != "" {
		var name, want string
		name, path, _ = strings.Cut(path, separator)
		if want, folder, _ = strings.Cut(folder, separator); name != want && !canon.SameName(name, want) {
			return false
		}
	}
	return true
}

func sameFile(a, b string) bool {
	one, err := os.Lstat(a)
	other, otherErr := os.Lstat(b)
	return err == nil && otherErr == nil && os.SameFile(one, other)
}
