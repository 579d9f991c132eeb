package edition

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/policy"
)

// Files are the gate's own, which no agent may touch: its state folder, policy
// files, keys and credentials, as absolute paths free of links. Some may not exist.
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
		if !slices.Contains(s.Own, resolved) {
			s.Own = append(slices.Clip(s.Own), resolved) // an earlier edition may share the list
		}
	}
	return nil
}

// Holds reports whether a path that is free of links is one of the files, or under one.
func (f Files) Holds(path string) bool {
	return slices.ContainsFunc(f, func(own string) bool {
		rest, found := strings.CutPrefix(path, own)
		return found && (rest == "" || os.IsPathSeparator(rest[0]))
	})
}
