package pattern

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// A char is one place in a word.
type char struct {
	kind charKind
	text string // a literal without its escape, or else the source
}

type charKind uint8

const (
	literal charKind = iota
	anyRun           // *
	anyOne           // ?, in paths only
	class            // [a-z], in paths only
)

func (c char) star() bool { return c.kind == anyRun }

func (c char) covers(d char) bool {
	return c == d || c.kind == anyOne ||
		c.kind == class && d.kind == literal && doublestar.MatchUnvalidated(c.text, d.text)
}

func (c char) meet(d char) []char {
	switch {
	case c.covers(d):
		return []char{d}
	case d.covers(c):
		return []char{c}
	}
	return nil
}

// The characters that must be escaped to stand for themselves.
const (
	nameSpecials = `\*`
	wordSpecials = `\* '"|&;<>`
	pathSpecials = `\*?[]{}`
)

// A word is a pattern in which * stands for any text.
type word struct {
	head string // the text before the first wildcard
	wild *wild  // nil if there is none, as in most words
}

type wild struct {
	chars []char
	runs  []string // the text after each star
	glob  string   // set in place of runs if the word has ? or a class
}

func newWord(chars []char) word {
	var runs []string
	run := make([]byte, 0, 64)
	for _, c := range chars {
		switch c.kind {
		case literal:
			run = append(run, c.text...)
		case anyRun:
			runs, run = append(runs, string(run)), run[:0]
		default:
			w := word{wild: &wild{chars: chars}}
			w.wild.glob = w.spell(pathSpecials)
			return w
		}
	}
	if runs == nil {
		return literalWord(string(run))
	}
	return word{runs[0], &wild{chars: chars, runs: append(runs[1:], string(run))}}
}

// parseWord reads a word. In a path, ? and classes are wildcards too.
func parseWord(text string, inPath bool) (word, error) {
	if !strings.ContainsAny(text, `\*?[`) {
		return literalWord(text), nil
	}
	chars := make([]char, 0, len(text))
	for text != "" {
		_, size := utf8.DecodeRuneInString(text)
		c := char{literal, text[:size]}
		switch {
		case text == `\`:
			return word{}, errors.New(`it ends in a backslash, which escapes the next character`)
		case text[0] == '\\':
			_, size = utf8.DecodeRuneInString(text[1:])
			size++
			c.text = text[1:size]
		case text[0] == '*':
			c.kind = anyRun
		case inPath && text[0] == '?':
			c.kind = anyOne
		case inPath && text[0] == '[':
			size = indexUnescaped(text, "]") + 1
			c = char{class, text[:size]}
			if size == 0 || !doublestar.ValidatePattern(c.text) {
				return word{}, errors.New(`a [ starts no character class: write \[ for the character itself`)
			}
		}
		chars, text = push(chars, c), text[size:]
	}
	return newWord(chars), nil
}

func (w word) match(s string) bool {
	switch {
	case w.wild == nil:
		return s == w.head
	case w.wild.runs == nil:
		return doublestar.MatchUnvalidated(w.wild.glob, s)
	}
	runs := w.wild.runs
	s, starts := strings.CutPrefix(s, w.head)
	s, ok := strings.CutSuffix(s, runs[len(runs)-1])
	ok = ok && starts
	for i := 0; ok && i < len(runs)-1; i++ {
		_, s, ok = strings.Cut(s, runs[i])
	}
	return ok
}

// fixed returns the one text that the word matches, if it has no wildcard.
func (w word) fixed() (string, bool) {
	if w.wild != nil {
		return "", false
	}
	return w.head, true
}

// lead returns the text before the first wildcard, and whether that is all.
func (w word) lead() (text string, fixed bool) {
	if w.wild == nil || w.wild.runs != nil {
		return w.head, w.wild == nil
	}
	for i := 0; w.wild.chars[i].kind == literal; i++ {
		text += w.wild.chars[i].text
	}
	return text, false
}

// stemOf joins words up to the first wildcard, with end after each whole one.
func stemOf[W any](words []W, end string, lead func(W) (string, bool)) string {
	var b strings.Builder
	for _, w := range words {
		text, fixed := lead(w)
		if b.WriteString(text); !fixed {
			break
		}
		b.WriteString(end)
	}
	return b.String()
}

func (w word) bare() bool { return w.wild != nil && len(w.wild.chars) == 1 && w.wild.chars[0].star() }

func (w word) covers(v word) bool {
	if v.wild == nil && (w.wild == nil || w.wild.runs != nil) {
		return w.match(v.head)
	}
	return w.wild != nil && covers(w.wild.chars, v.chars())
}

func (w word) meet(v word) (both []word) {
	for _, chars := range meet(w.chars(), v.chars()) {
		both = append(both, newWord(chars))
	}
	return both
}

func (w word) spell(specials string) string {
	var b strings.Builder
	for _, c := range w.chars() {
		if c.kind == literal && strings.Contains(specials, c.text) {
			b.WriteByte('\\')
		}
		b.WriteString(c.text)
	}
	return b.String()
}

// literalWord returns the word that matches s alone.
func literalWord(s string) word { return word{head: s} }

func (w word) chars() []char {
	if w.wild != nil {
		return w.wild.chars
	}
	chars := make([]char, 0, len(w.head))
	for text := range strings.SplitSeq(w.head, "") {
		chars = append(chars, char{literal, text})
	}
	return chars
}

// indexUnescaped is [strings.IndexAny] for ASCII, passing over what a backslash escapes.
func indexUnescaped(s, chars string) int {
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' {
			i++
		} else if strings.IndexByte(chars, s[i]) >= 0 {
			return i
		}
	}
	return -1
}
