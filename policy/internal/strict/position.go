package strict

import (
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// position turns an offset in Text into a line and a column, both from 1.
func (d *Doc) position(offset int) (line, column int) {
	line = sort.SearchInts(d.lines, offset+1)
	return line, utf8.RuneCountInString(d.Text[d.lines[line-1]:offset]) + 1
}

// offset is the inverse of position.
func (d *Doc) offset(line, column int) int {
	if line > len(d.lines) {
		return len(d.Text)
	}
	i := d.lines[max(line, 1)-1]
	for ; column > 1 && i < len(d.Text); column-- {
		_, size := utf8.DecodeRuneInString(d.Text[i:])
		i += size
	}
	return i
}

// locate finds where the rune at index of the scalar's value stands in the
// source. Quoting and folding change only white space and escapes, so it
// counts the other characters on both sides.
func (d *Doc) locate(y *yaml.Node, index int) (line, column int) {
	skip, past := 0, true
	for _, r := range y.Value {
		if !unicode.IsSpace(r) {
			if index <= 0 {
				past = false
				break
			}
			skip++
		}
		index--
	}
	i := d.contentStart(y)
	for i < len(d.Text) && (skip > 0 || !past) {
		size, blank := unit(d.Text[i:], y.Style)
		if !blank {
			if skip == 0 {
				break
			}
			skip--
		}
		i += size
	}
	return d.position(min(i, len(d.Text)))
}

// contentStart skips a scalar's anchor, tag, and opening quote or block header.
func (d *Doc) contentStart(y *yaml.Node) int {
	rest := d.Text[d.offset(y.Line, y.Column):]
	for strings.HasPrefix(rest, "&") || strings.HasPrefix(rest, "!") {
		rest = strings.TrimLeftFunc(rest, func(r rune) bool { return !unicode.IsSpace(r) })
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
	}
	switch {
	case y.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		_, rest, _ = strings.Cut(rest, "\n")
	case y.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 && rest != "":
		rest = rest[1:]
	}
	return len(d.Text) - len(rest)
}

// unit measures the source of one character of a scalar.
func unit(s string, style yaml.Style) (size int, blank bool) {
	if style&yaml.SingleQuotedStyle != 0 && strings.HasPrefix(s, "''") {
		return 2, false
	}
	if style&yaml.DoubleQuotedStyle != 0 && len(s) > 1 && s[0] == '\\' {
		digits := map[byte]int{'x': 2, 'u': 4, 'U': 8}[s[1]]
		return 2 + digits, strings.IndexByte("ntrvf_NLP \t\n", s[1]) >= 0
	}
	r, size := utf8.DecodeRuneInString(s)
	return size, unicode.IsSpace(r)
}
