package pattern

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

const maxAlternatives = 256

// expandBraces spells out the alternatives of each {a,b} in a path pattern.
func expandBraces(text string) ([]string, error) {
	if !strings.Contains(text, "{") {
		return []string{text}, nil
	}
	var done []string
	for todo := []string{text}; len(todo) > 0; {
		text, todo = todo[0], todo[1:]
		alts, err := expandFirst(text)
		switch {
		case err != nil:
			return nil, err
		case alts == nil:
			done = append(done, text)
		case len(done)+len(todo)+len(alts) > maxAlternatives:
			return nil, fmt.Errorf("its braces give more than %d alternatives", maxAlternatives)
		}
		todo = append(alts, todo...)
	}
	return done, nil
}

// expandFirst expands the first braces, and returns nil if there are none.
func expandFirst(text string) (alts []string, err error) {
	depth, open, start := 0, 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '[':
			i += max(indexUnescaped(text[i:], "]"), 0)
		case c == '{':
			if depth++; depth == 1 {
				open, start = i, i+1
			}
		case c == ',' && depth == 1:
			alts, start = append(alts, text[start:i]), i+1
		case c == '}' && depth == 1:
			alts = append(alts, text[start:i])
			for j, alt := range alts {
				alts[j] = text[:open] + alt + text[i+1:]
			}
			return alts, nil
		case c == '}' && depth > 1:
			depth--
		}
	}
	if depth > 0 {
		return nil, errors.New(`a { is never closed: write \{ for the character itself`)
	}
	return nil, nil
}

// An Anchor makes patterns absolute.
type Anchor struct {
	Root    string
	Resolve func(path string) (string, error)
}

// file resolves a path, which is left uncleaned so that links come before "..".
func (a Anchor) file(path string) (string, error) {
	if root, _ := cutRoot(path); !strings.HasSuffix(root, "/") {
		path = a.Root + "/" + path
	}
	path, err := a.Resolve(filepath.FromSlash(path))
	return filepath.ToSlash(filepath.Clean(path)), err
}

// Paths returns the entries of l with each file's fixed part resolved.
func (a Anchor) Paths(l *List[Path]) (texts []string, err error) {
	for _, e := range l.entries {
		for _, p := range e.alts {
			if p, err = a.path(p); err != nil {
				return nil, fmt.Errorf("%q: %w", e.text, err)
			}
			texts = append(texts, p.String())
		}
	}
	return texts, nil
}

func (a Anchor) path(p Path) (Path, error) {
	if !p.isFile() {
		return p, nil
	}
	fixed, rest := p.cutFixed()
	fixed, err := a.file(fixed)
	root, names := cutRoot(fixed)
	p = Path{root: root}
	for name := range strings.FieldsFuncSeq(names, func(r rune) bool { return r == '/' }) {
		p.segments = append(p.segments, segment{word: literalWord(name)})
	}
	p.segments = append(p.segments, rest...)
	return p, err
}

// Commands returns the entries of l with each program that is given by its path resolved.
func (a Anchor) Commands(l *List[Command]) (texts []string, err error) {
	for _, e := range l.entries {
		c := e.alts[0]
		program, fixed := c[0].fixed()
		end := strings.LastIndexByte(c[0].head, '/') + 1
		if end > 0 {
			if !fixed {
				program = c[0].head[:end]
			}
			file, err := a.file(program)
			if err != nil {
				return nil, fmt.Errorf("%q: %w", e.text, err)
			}
			if !fixed {
				file = strings.TrimSuffix(file, "/") + "/"
			}
			chars := slices.Concat(literalWord(file).chars(), c[0].chars()[len(literalWord(program).chars()):])
			c = slices.Concat(Command{newWord(chars)}, c[1:])
		}
		texts = append(texts, c.String())
	}
	return texts, nil
}
