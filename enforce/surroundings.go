package enforce

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/files"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// surroundings is where on this machine a gate stands.
type surroundings struct {
	root     string // free of links
	resolver *canon.Resolver
	tree     files.Tree
}

func (g *Gate) openSurroundings() (err error) {
	if g.resolver, err = canon.NewResolver(g.config.Root, os.Getenv("PATH")); err != nil {
		return err
	}
	g.root = g.resolver.Root()
	g.tree = files.NewTree(g.root)
	return nil
}

// anchor compiles a scope whose relative paths start at the root.
func (s *surroundings) anchor(scope verdict.Scope) (*verdict.Matcher, error) {
	anchored, err := scope.Anchor(s.root, func(path string) (string, error) {
		// What cannot be resolved now stays as written: no path through it will resolve either.
		resolved, _ := s.resolver.Path(path)
		return filepath.ToSlash(cmp.Or(resolved, path)), nil
	})
	if err != nil {
		return nil, err
	}
	return anchored.Compile()
}

// ownFiles are the gate's state folder, policy files, keys and credentials, as
// absolute paths free of links. Some may not exist.
type ownFiles []string

// ownFiles returns the files that no agent may touch under p. A dry run guards
// the default state folder, so that it answers as a gate would.
func (g *Gate) ownFiles(p *policy.Policy) (ownFiles, error) {
	var own ownFiles
	if earlier := g.inForce.Load(); earlier != nil {
		own = slices.Clone(earlier.own)
	}
	dir, err := filepath.Abs(cmp.Or(g.config.Dir, defaultDir))
	if err != nil {
		return nil, err
	}
	paths, named := []string{dir, p.Path()}, slices.Clone(g.config.OwnFiles)
	for _, signer := range []any{g.config.AuthorityKey, g.config.LogKey} {
		if key, ok := signer.(*identity.PrivateKey); ok && key != nil && key.Path() != "" {
			named = append(named, key.Path())
		}
	}
	for _, name := range named {
		path, err := filepath.Abs(name)
		if err != nil {
			return nil, err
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
		resolved, err := g.resolver.Path(path)
		if err != nil && filepath.IsAbs(path) {
			resolved = filepath.Clean(path) // as in anchor
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if !slices.Contains(own, resolved) {
			own = append(own, resolved)
		}
	}
	return own, nil
}

// holds reports whether a path that is free of links is one of the files, or under one.
func (o ownFiles) holds(path string) bool {
	return slices.ContainsFunc(o, func(own string) bool {
		rest, found := strings.CutPrefix(path, own)
		return found && (rest == "" || os.IsPathSeparator(rest[0]))
	})
}
