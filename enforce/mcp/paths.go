package mcp

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// A locale is where a server's relative paths may start. One on another machine has none.
type locale struct {
	folders []string // the likeliest first
	home    string
}

// localeOf takes each folder on the command line, since file servers start at
// the first that they are told to serve, and then the working folder.
func localeOf(s *Server) (l locale) {
	if s.URL != "" {
		return l
	}
	if l.home = s.Env["HOME"]; l.home == "" {
		l.home, _ = os.UserHomeDir() // without one, ~ is a name like any other
	}
	start, _ := filepath.Abs(s.Dir) // without a working folder only absolute paths are seen
	for _, word := range append(slices.Clip(s.Args), ".") {
		for _, path := range (locale{[]string{start}, l.home}).meanings(word) {
			if info, err := os.Stat(path); word != "" && err == nil && info.IsDir() && !slices.Contains(l.folders, path) {
				l.folders = append(l.folders, path)
			}
		}
	}
	return l
}

// paths returns the files that arguments may name, so that a tool which the
// catalogue does not describe is still kept from the gate's own.
func (l locale) paths(args map[string]any) []string { return l.collect(nil, args, unnamed) }

// A use is what an argument's name says of its strings.
type use int

const (
	unnamed use = iota // a path if it is spelled like one
	place              // a path, even a bare word such as "state"
	prose              // a path only if it has one meaning anywhere: a .gitignore may list the state
)

var endings = [...][]string{
	place: {"path", "file", "filename", "file_name", "dir", "directory", "folder", "source", "src", "destination", "dest", "target"},
	prose: {"content", "text", "body", "message", "query", "old_str", "new_str", "old_string", "new_string", "excludepattern", "exclude_pattern"},
}

func useOf(key string) use {
	key = strings.TrimSuffix(strings.ToLower(key), "s")
	if strings.HasSuffix(key, "context") { // of a build, it is a folder
		return unnamed
	}
	for u, list := range endings {
		if slices.ContainsFunc(list, func(ending string) bool { return strings.HasSuffix(key, ending) }) {
			return use(u)
		}
	}
	return unnamed
}

func (l locale) collect(paths []string, value any, u use) []string {
	switch v := value.(type) {
	case map[string]any:
		for key, member := range v {
			from := l
			if _, isText := member.(string); isText && (key == "pattern" || key == "glob") {
				from = l.within(v["path"])
			}
			paths = from.collect(l.collect(paths, key, unnamed), member, useOf(key))
		}
	case []any:
		for _, item := range v {
			paths = l.collect(paths, item, u)
		}
	case string:
		if u == prose {
			l.folders = nil
		}
		if u == place || strings.ContainsAny(v, `./\`) {
			paths = append(paths, l.meanings(v)...)
		}
	}
	return paths
}

// within returns where the pattern of a search starts: at its path, if it has one.
func (l locale) within(path any) locale {
	if path, _ := path.(string); path != "" && len(l.folders) > 0 {
		if folders := l.meanings(path); len(folders) > 0 {
			l.folders = folders
		}
	}
	return l
}

const (
	maxPath  = 4096
	wrapping = " \t\r\n\"'" // which some servers trim from a path
)

// meanings returns the absolute paths that a server could take a word for. Some
// servers drop ".." before they follow links, and some after. The likeliest is first.
func (l locale) meanings(word string) (paths []string) {
	add := func(path string) {
		clean := filepath.Clean(path)
		if len(clean) > maxPath {
			return
		}
		if paths = append(paths, slices.Compact([]string{canon.AsListed(clean), clean})...); path != clean && len(path) <= maxPath {
			paths = append(paths, path)
		}
	}
	if word = strings.Trim(word, wrapping); len(word) > maxPath && len(filepath.Clean(word)) > maxPath {
		return nil
	}
	if strings.EqualFold(word[:min(len(word), len("file:/"))], "file:/") {
		if uri, err := url.Parse(word); err == nil && filepath.IsAbs(uri.Path) {
			add(uri.Path)
		}
	}
	if filepath.IsAbs(word) {
		add(word)
		return paths
	}
	if rest, ok := strings.CutPrefix(word, "~"); ok && l.home != "" && (rest == "" || os.IsPathSeparator(rest[0])) {
		add(l.home + rest)
	}
	for _, folder := range l.folders {
		add(folder + string(filepath.Separator) + word)
	}
	return paths
}
