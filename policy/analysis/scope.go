package analysis

import (
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"github.com/stilegate/stilegate/verdict"
)

// A List is one of the lists of a scope, as a policy spells it.
type List string

// The lists.
const (
	Tools     List = "tools"
	Hosts     List = "hosts"
	Read      List = "read"
	Write     List = "write"
	Commands  List = "commands"
	Env       List = "env"
	Delegates List = "delegates"
)

var lists = []List{Tools, Hosts, Read, Write, Commands, Env, Delegates}

func (l List) of(s *verdict.Scope) *[]string {
	return [...]*[]string{&s.Tools, &s.Hosts, &s.Read, &s.Write, &s.Commands, &s.Env, &s.Delegates}[slices.Index(lists, l)]
}

// with returns a scope that has this list alone.
func (l List) with(patterns ...string) (s verdict.Scope) {
	*l.of(&s) = patterns
	return s
}

func extend(s *verdict.Scope, more verdict.Scope) {
	for _, l := range lists {
		*l.of(s) = append(*l.of(s), *l.of(&more)...)
	}
}

// matcher compiles patterns that a matcher gave, or that a policy has checked.
func matcher(s verdict.Scope) *verdict.Matcher {
	m, err := s.Compile()
	if err != nil {
		panic("analysis: a checked scope does not compile: " + err.Error())
	}
	return m
}

func within(inner, outer *verdict.Matcher) bool {
	_, ok := inner.Within(outer)
	return ok
}

func sorted(texts ...[]string) []string {
	all := append([]string{}, slices.Concat(texts...)...)
	slices.Sort(all)
	return slices.Compact(all)
}

// ends returns the fixed start and end of a pattern, and whether that is all of it.
func ends(pattern, wildcards string) (start, end string, fixed bool) {
	var part strings.Builder
	fixed = true
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\' && i+1 < len(pattern):
			i++
			part.WriteByte(pattern[i])
		case strings.IndexByte(wildcards, c) < 0:
			part.WriteByte(c)
		case fixed:
			start, fixed = part.String(), false
			fallthrough
		default:
			part.Reset()
		}
	}
	if fixed {
		return part.String(), "", true
	}
	return start, part.String(), false
}

const pathWildcards = "*?[]{}"

// escape puts a backslash before each backslash and each special character.
func escape(text, special string) string {
	var out strings.Builder
	for i := range len(text) {
		if text[i] == '\\' || strings.IndexByte(special, text[i]) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// A folder is where relative paths start: absolute, and free of links.
type folder string

func openFolder(root string) (folder, error) {
	abs, err := filepath.Abs(root)
	return folder(resolve(abs, maxLinks)), err
}

const maxLinks = 40

// resolve follows the links of a path as far as it exists, dangling ones too.
func resolve(path string, links int) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	dir, name := filepath.Split(strings.TrimRight(path, string(filepath.Separator)))
	if name == "" || dir == "" {
		return path
	}
	dir = resolve(dir, links)
	target, err := os.Readlink(filepath.Join(dir, name))
	switch {
	case err != nil || links == 0:
		return filepath.Join(dir, name)
	case filepath.IsAbs(target):
		return resolve(target, links-1)
	}
	return resolve(dir+string(filepath.Separator)+target, links-1)
}

// anchor compiles a scope as a gate in this folder does.
func (f folder) anchor(s verdict.Scope) (*verdict.Matcher, error) {
	s, err := s.Anchor(string(f), func(path string) (string, error) { return resolve(path, maxLinks), nil })
	if err != nil {
		return nil, err
	}
	return s.Compile()
}

// relative spells a scope as a policy in this folder would, sorted.
func (f folder) relative(s verdict.Scope) verdict.Scope {
	s = s.Relative(string(f))
	for _, l := range lists {
		if patterns := l.of(&s); *patterns != nil {
			*patterns = sorted(*patterns)
		}
	}
	return s
}

// starting returns the names, of a sorted list, that start as a pattern does.
func starting(names []string, pattern string) []string {
	start, _, fixed := ends(pattern, "*")
	from, _ := slices.BinarySearch(names, start)
	names = names[from:]
	return names[:sort.Search(len(names), func(i int) bool { return !strings.HasPrefix(names[i], start) || fixed && names[i] != start })]
}

func has(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// memo holds what a function gave.
type memo[K comparable, V any] map[K]V

func (m *memo[K, V]) of(key K, work func() V) V {
	v, known := (*m)[key]
	if !known {
		if v = work(); *m == nil {
			*m = memo[K, V]{}
		}
		(*m)[key] = v
	}
	return v
}
