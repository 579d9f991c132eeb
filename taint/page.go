package taint

import (
	"bytes"
	"encoding/base64"
	"html"
	"regexp"
	"unicode/utf8"
)

// A long text is learnt a page at a time, so that its views take little memory.
// Pages overlap by more than a run or a named secret, however that is escaped.
const pageSize, overlap = 32 << 10, 1 << 10

func (l *learner) text(text []byte, depth int) {
	if len(text) < minSecret {
		return
	}
	if textLen(text) < len(text) {
		l.traits |= hasBinary
	}
	rest := text
	for ; len(rest) > pageSize+3*overlap; rest = rest[gapAfter(rest, pageSize):] {
		l.page(rest[:gapAfter(rest, pageSize+2*overlap)], depth)
	}
	l.page(rest, depth)
	if depth < maxDepth {
		l.text(textInBase64(text), depth+1)
	}
}

// gapAfter returns a place less than overlap bytes after at, where a cut does least harm.
func gapAfter(text []byte, at int) int {
	for _, gap := range []byte(",\n ") { // a JSON key is known by the comma before it
		if i := bytes.IndexByte(text[at:at+overlap], gap); i >= 0 {
			return at + i
		}
	}
	for end := at + utf8.UTFMax; at < end && !utf8.RuneStart(text[at]); {
		at++
	}
	return at
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")

// page learns text as it is, and as it reads without backslash escapes, a terminal's colours and HTML's entities.
func (l *learner) page(text []byte, depth int) {
	values := blankKeys(&l.blanked, text)
	l.runs(text, values)
	l.words(text, values)
	l.assignments(text)
	l.numbers(text)
	if depth == maxDepth {
		return
	}
	plain := text
	if bytes.IndexByte(text, '\\') >= 0 && utf8.Valid(text) {
		l.views[depth] = unescape(l.views[depth][:0], text)
		plain = l.views[depth]
	}
	if bytes.Contains(plain, []byte("\x1b[")) {
		plain = colour.ReplaceAll(plain, nil)
	}
	if len(plain) == len(text) && bytes.IndexByte(text, '&') >= 0 && bytes.IndexByte(text, ';') >= 0 {
		plain = bytesOf(html.UnescapeString(string(text)))
	}
	if len(plain) < len(text) {
		if textLen(plain) < len(plain) {
			l.traits |= hasBinary
		}
		l.page(plain, depth+1)
	}
}

// textInBase64 returns the text that all of s encodes, or nil. A file often comes
// that way, as does any []byte in JSON, and is then passed on decoded.
func textInBase64(s []byte) []byte {
	// The start rules out nearly every other string, and costs no allocation.
	var start [9]byte
	if len(s) < 12 {
		return nil
	}
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		if _, err := encoding.Decode(start[:], s[:12]); err != nil || textLen(start[:]) <= len(start)-utf8.UTFMax {
			continue
		}
		if plain, err := encoding.AppendDecode(nil, bytes.TrimRight(s, "=\r\n")); err == nil && textLen(plain) == len(plain) {
			return plain
		}
	}
	return nil
}
