package mcp

import (
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// swept returns what finds the folders that a call of the tool takes with all
// that is in them. Listing a folder, or working in one, does not take it.
func (l locale) swept(tool string) func(args map[string]any) []string {
	return func(args map[string]any) (paths []string) {
		greps := canon.Greps(tool)
		if !greps && !canon.Sweeps(tool) && !asksToSweep(args) {
			return nil
		}
		for key, value := range args {
			// A search has its pattern and options in bare words, and starts where it works.
			if u := useOf(key); greps && (u == place || isSetting(key)) || !greps && u != prose && !isSetting(key) {
				items, isList := value.([]any)
				if !isList {
					items = []any{value}
				}
				for _, item := range items {
					if word, isText := item.(string); !isText {
						paths = l.collect(paths, item, place)
					} else if word != "" || u == place {
						paths = append(paths, l.meanings(word)...)
					}
				}
			}
		}
		if greps && paths == nil {
			return l.folders
		}
		return paths
	}
}

// asksToSweep reports whether arguments name such an action, or both ends of one.
func asksToSweep(args map[string]any) bool {
	for _, key := range []string{"action", "operation", "op", "command"} {
		if verb, _ := args[key].(string); len(verb) < 32 && !strings.Contains(verb, " ") && canon.Sweeps(verb) {
			return true
		}
	}
	has := func(keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return args[key] != nil })
	}
	return has("source", "sources", "src", "source_path", "sourcePath", "old_path", "oldPath") &&
		has("destination", "dest", "dst", "destination_path", "destinationPath", "new_path", "newPath")
}

// isSetting reports whether an argument says where a tool works, and not on what.
func isSetting(key string) bool {
	key = strings.ToLower(key)
	return slices.ContainsFunc([]string{"cwd", "work", "repo", "project", "root", "base"}, func(start string) bool { return strings.HasPrefix(key, start) })
}
