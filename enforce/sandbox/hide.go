//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A location is where a path leads, and every name that decides so.
type location struct {
	path         string
	dir, missing bool
	via          []string // folders and links
}

func locateAll(paths []string) ([]location, error) {
	all := make([]location, len(paths))
	for i, path := range paths {
		var err error
		if all[i], err = locate(path); err != nil {
			return nil, fmt.Errorf("hiding %s: %w", path, err)
		}
	}
	slices.SortFunc(all, func(a, b location) int { return cmp.Compare(a.path, b.path) })
	return all, nil
}

// locate stops at the first name that does not exist.
func locate(path string) (location, error) {
	const maxLinks = 40 // as in the kernel
	if !filepath.IsAbs(path) {
		return location{}, errors.New("the path is not absolute")
	}
	l, links := location{path: "/", dir: true}, 0
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(l.path, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			l.path, l.missing = next, true
			break
		} else if err != nil {
			return l, err
		}
		l.via = append(l.via, next)
		if info.Mode()&fs.ModeSymlink == 0 {
			l.path, l.dir = next, info.IsDir()
			continue
		}
		target, err := os.Readlink(next)
		if links++; err != nil || links > maxLinks {
			return l, cmp.Or(err, errors.New("too many links"))
		}
		if rest = append(strings.Split(target, "/"), rest...); filepath.IsAbs(target) {
			l.path = "/"
		}
	}
	return l, nil
}

// hide covers what the grants would show. It also pins the way there, or the
// run could move a parent aside and put its own file under the hidden name.
func (p *plan) hide(hidden []location) error {
	for _, h := range hidden {
		switch {
		case h.missing && p.allows(h.path, true):
			return fmt.Errorf("%s is to be hidden but does not exist, and the run could create it: create it first", h.path)
		case !h.missing && p.allows(h.path, false):
			p.masks = append(p.masks, grant{path: h.path, dir: h.dir})
		}
	}
	for _, h := range hidden {
		for _, name := range h.via {
			if p.allows(name, true) && p.allows(filepath.Dir(name), true) {
				p.pins = append(p.pins, name)
			}
		}
	}
	slices.Sort(p.pins)
	p.pins = slices.Compact(p.pins)
	return nil
}

// needsMounts returns a path that only a mount can protect, if there is one.
func (p *plan) needsMounts() (string, bool) {
	if len(p.masks) > 0 {
		return p.masks[0].path, true
	}
	if len(p.pins) > 0 {
		return p.pins[0], true
	}
	return "", false
}
