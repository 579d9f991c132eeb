package mcp

import (
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// swept returns what finds the folders that a call of the tool takes with all
// that is in them. Listing a folder, or working in one, does not take it.
func (l locale) swept(tool string) func(args map[string]any) []string {
	return func(args map[string]any) []string {
		if greps, ofFiles := canon.Greps(tool); greps {
			// A search has its pattern and options in bare words, and without a path starts where it works.
			paths := l.named(args, func(key string) bool { return useOf(key) == place && !isSetting(key) })
			if paths == nil {
				paths = l.named(args, isSetting)
			}
			if paths == nil && ofFiles {
				return l.folders
			}
			return paths
		}
		if !canon.Sweeps(tool) && !asksToSweep(args) {
			return nil
		}
		files := l.named(args, func(key string) bool {
			return useOf(key) != prose && !isSetting(key) && !canon.IsDestination(key, args)
		})
		paths := slices.Clone(files)
		for _, place := range l.named(args, func(key string) bool { return useOf(key) != prose && canon.IsDestination(key, args) }) {
			paths = append(paths, canon.Landing(place, files)...)
		}
		return paths
	}
}

// named returns the meanings of every string in the chosen arguments.
func (l locale) named(args map[string]any, chosen func(key string) bool) (paths []string) {
	for key, value := range args {
		if chosen(key) && (value != "" || useOf(key) == place) {
			paths = l.collect(paths, value, place)
		}
	}
	return paths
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
