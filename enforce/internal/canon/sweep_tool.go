package canon

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

var (
	sweepWords = []string{"mv", "cp", "ln", "scp", "rsync", "rm", "tar", "zip", "move", "rename", "copy", "remove", "delete", "trash", "archive", "compress", "upload"}
	grepWords  = []string{"grep", "egrep", "ugrep", "ripgrep", "rg"}
	fileWords  = []string{"file", "dir", "directory", "directorie", "folder", "path", "item", "tree", "recursive"}
	whereWords = []string{"destination", "dest", "dst", "to", "new", "out", "output", "remote", "parent"}
)

func isFileWord(word string) bool { return slices.Contains(fileWords, strings.TrimSuffix(word, "s")) }

// Sweeps reports whether a tool's name says that it moves, copies, removes or
// packs a folder with all that is in it. The verb must end the name, or have a
// word for files after it: "rename_symbol" has neither.
func Sweeps(tool string) bool {
	verb, last := false, false
	for _, word := range nameWords(make([]string, 0, 8), tool) {
		if verb && isFileWord(word) {
			return true
		}
		last = slices.Contains(sweepWords, word)
		verb = verb || last
	}
	return last
}

// Greps reports whether a tool's name says that it searches text, and whether
// it says that this is the text of files: "search_content" may mean a wiki's.
func Greps(tool string) (text, ofFiles bool) {
	searches, grepLast := false, false
	for _, word := range nameWords(make([]string, 0, 8), tool) {
		grepLast = slices.Contains(grepWords, word) || grepLast && word == "search"
		text = text || grepLast || searches && (word == "content" || word == "contents")
		searches, ofFiles = searches || word == "search", ofFiles || isFileWord(word)
	}
	return text, text && (ofFiles || grepLast)
}

// IsDestination reports whether an argument's name says where a tool puts what it takes.
func IsDestination(key string, args map[string]any) bool {
	words := nameWords(nil, key)
	return len(words) > 0 && (slices.Contains(whereWords, words[0]) || words[0] == "target" && (args["source"] != nil || args["src"] != nil))
}

// Landing returns what may be replaced when a tool puts files in a place. It may
// merge a folder with what is there, so that takes the place whole.
func Landing(place string, files []string) (paths []string) {
	if len(files) == 0 { // it is all that the tool works on
		return []string{place}
	}
	for _, file := range files {
		if info, err := os.Stat(file); err == nil && info.IsDir() {
			return []string{place}
		}
		paths = append(paths, joinPath(place, filepath.Base(file)))
	}
	return paths
}

// nameWords appends the words of move_file, moveFile or fs.move in lower case,
// without the server's name that a gateway puts before them.
func nameWords(words []string, name string) []string {
	if _, own, found := strings.Cut(name, "__"); found {
		name = own
	}
	start, before := 0, rune(0)
	for i, c := range name + "." {
		if !unicode.IsLetter(c) || unicode.IsUpper(c) && unicode.IsLower(before) {
			if unicode.IsLetter(before) {
				words = append(words, strings.ToLower(name[start:i]))
			}
			start = i
		} else if !unicode.IsLetter(before) {
			start = i
		}
		before = c
	}
	return words
}
