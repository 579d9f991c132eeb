package pattern

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Path is a pattern for a file, or for a resource such as "mem:notes/*".
type Path struct {
	root     string // "/", a drive such as "C:/", a scheme such as "mem:", or "" if relative
	segments []segment
}

// A segment is the part of a path between two slashes, or ** for any number of them.
type segment struct {
	word
	deep bool
}

func (s segment) star() bool            { return s.deep }
func (s segment) covers(t segment) bool { return !t.up() && s.word.covers(t.word) || s.up() && t.up() }
func (s segment) up() bool              { name, _ := s.fixed(); return name == ".." }

func (s segment) meet(t segment) (both []segment) {
	for _, w := range s.word.meet(t.word) {
		both = append(both, segment{word: w})
	}
	return both
}

// cutRoot splits a path or a pattern after its root.
func cutRoot(s string) (root, rest string) {
	for i := range len(s) {
		switch c := s[i]; {
		case c == '/' && i == 0, c == ':' && i > 1:
			return s[:i+1], s[i+1:]
		case c == ':' && i == 1 && strings.HasPrefix(s[2:], "/"):
			return s[:3], s[3:]
		case 'a' <= c|0x20 && c|0x20 <= 'z', i > 0 && ('0' <= c && c <= '9' || c == '+' || c == '-' || c == '_'):
		default:
			return "", s
		}
	}
	return "", s
}

func (p Path) isFile() bool { return !strings.HasSuffix(p.root, ":") }

func (Path) parse(text string) ([]Path, error) {
	if text == "~" || strings.HasPrefix(text, "~/") {
		return nil, errors.New("~ is not expanded: write the folder's full path")
	}
	texts, err := expandBraces(text)
	paths := make([]Path, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		paths[i], err = parsePath(texts[i])
	}
	return paths, err
}

func parsePath(text string) (Path, error) {
	root, rest := cutRoot(text)
	p := Path{root: root}
	if rest == "" {
		return p, nil
	}
	if p.isFile() && strings.HasSuffix(rest, "/") {
		return p, fmt.Errorf("it ends in a slash: write %q for the folder and all in it", text+"**")
	}
	p.segments = make([]segment, 0, strings.Count(rest, "/")+1)
	wild := !p.isFile()
	for part := range strings.SplitSeq(rest, "/") {
		w, err := parseWord(part, true)
		if err != nil {
			return p, err
		}
		name, fixed := w.fixed()
		if wild = wild || !fixed; wild && name == ".." {
			return p, errors.New(".. cannot follow a wildcard or a scheme")
		}
		if !p.isFile() || !fixed || name != "" && name != "." {
			p.segments = push(p.segments, segment{w, part == "**"})
		}
	}
	return p, nil
}

func (p Path) String() string {
	parts := make([]string, len(p.segments))
	for i, s := range p.segments {
		if parts[i] = s.spell(pathSpecials); s.deep {
			parts[i] = "**"
		}
	}
	text := p.root + strings.Join(parts, "/")
	if root, _ := cutRoot(text); root != p.root || text == "" {
		return strings.TrimSuffix("./"+text, "/")
	}
	return text
}

// cutFixed splits a pattern before its first segment with a wildcard.
func (p Path) cutFixed() (fixed string, rest []segment) {
	var names []string
	for rest = p.segments; len(rest) > 0; rest = rest[1:] {
		name, ok := rest[0].fixed()
		if !ok {
			break
		}
		names = append(names, name)
	}
	return p.root + strings.Join(names, "/"), rest
}

func (p Path) key() (string, bool) {
	if slices.ContainsFunc(p.segments, func(s segment) bool { return s.wild != nil }) {
		return "", false
	}
	fixed, _ := p.cutFixed()
	return fixed, true
}

func (p Path) stem() string { return p.root + stemOf(p.segments, "/", segment.lead) }

func (p Path) bare() bool {
	return p.isFile() && len(p.segments) > 0 && !slices.ContainsFunc(p.segments, func(s segment) bool { return !s.bare() })
}

// ups counts the segments up to the last "..", which no wildcard stands for.
func (p Path) ups() int {
	for i, s := range slices.Backward(p.segments) {
		if s.up() {
			return i + 1
		}
	}
	return 0
}

func (p Path) covers(q Path) bool {
	return p.root == q.root && p.ups() == q.ups() && covers(p.segments, q.segments)
}

func (p Path) meet(q Path) (both []Path) {
	if p.root != q.root {
		return nil
	}
	for _, segments := range meet(p.segments, q.segments) {
		if r := (Path{p.root, segments}); p.covers(r) && q.covers(r) {
			both = append(both, r)
		}
	}
	return both
}

// MatchPath reports whether a pattern of l matches a path with forward slashes.
// A path with a ".." in it matches nothing.
func MatchPath(l *List[Path], path string) bool {
	if strings.Contains(path, "..") && climbs(path) {
		return false
	}
	root, rest := cutRoot(path)
	for p := range l.candidates(path) {
		if p.root == root && p.match(rest) {
			return true
		}
	}
	return false
}

func climbs(path string) bool {
	_, rest := cutRoot(path)
	for part := range strings.SplitSeq(rest, "/") {
		if part == ".." {
			return true
		}
	}
	return false
}

// match is [covers] for a path that is split as it is read.
func (p *Path) match(rest string) bool {
	more := rest != ""
	i, retry, retryRest := 0, -1, ""
	for more {
		if i < len(p.segments) && p.segments[i].deep {
			if i++; i == len(p.segments) {
				return true
			}
			retry, retryRest = i, rest
		}
		var part string
		part, rest, more = strings.Cut(rest, "/")
		switch {
		case i < len(p.segments) && p.segments[i].match(part):
			i++
		case retry < 0:
			return false
		default:
			_, retryRest, more = strings.Cut(retryRest, "/")
			i, rest = retry, retryRest
		}
	}
	return allStars(p.segments[i:])
}
