package taint

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"slices"
	"unicode/utf8"
)

// Index fingerprints content under each of the labels. The result is empty if
// the content holds nothing that a scan would look for.
func (k *Key) Index(content any, origin Origin, labels ...string) Index {
	if len(labels) == 0 {
		return Index{}
	}
	l := learner{key: k}
	l.value(content, false)
	if l.prints.size() == 0 {
		return Index{}
	}
	layers := []*layer{{l.prints.table(), l.anchors.table(), []Origin{origin}}}
	x := Index{key: k}
	for _, label := range slices.Compact(slices.Sorted(slices.Values(labels))) {
		x.sets = append(x.sets, set{label, l.traits, layers})
	}
	return x
}

// A learner gathers the prints of one piece of content.
type learner struct {
	key     *Key
	prints  pile
	anchors pile
	traits  traits
	sampler sampler

	blanked []byte
	views   [maxDepth][]byte
}

// value learns v. named says that its key calls it a secret.
func (l *learner) value(v any, named bool) {
	switch v := v.(type) {
	case map[string]any:
		for name, item := range v {
			key := bytesOf(name)
			if keyIsData(key) {
				l.text(key, 0)
			} else {
				l.words(key, nil)
				l.numbers(key)
			}
			l.value(item, namesSecret(key))
		}
	case []any:
		for _, item := range v {
			l.value(item, named)
		}
	default:
		text := textOf(v, nil)
		if named && !isPlaceholder(text) {
			l.secret(text)
		}
		l.text(text, 0)
	}
}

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
	for _, gap := range []byte("\n, ") {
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

// page learns text as it is, and as it reads without its escapes or a terminal's colours.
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

// runs learns the grams that text picks. values is text without the names of fields.
func (l *learner) runs(text, values []byte) {
	standIn := -1 // where the latest starts
	for at := 0; at+runLen <= len(text); at += chunkStep {
		var weak [256]bool // by place in the chunk
		anyWeak := false
		for _, pick := range l.sampler.pick(l.key, text[at:]) {
			if i := at + int(pick); hasSubstance(values[i : i+gramLen]) {
				l.prints.add(l.key.gramPrint(text[i:]))
			} else {
				weak[pick], anyWeak = true, true
			}
		}
		if !anyWeak {
			continue
		}
		// A window may be more than boilerplate, and pick a gram that is not. That gram
		// is marked, and another of the window's stands in for it, or else the whole.
		marked := -1
		for window := at; window < min(at+chunkStep, len(text)-runLen+1); window++ {
			pick := int(l.sampler.pickOf(window - at))
			if !weak[pick] || !hasSubstance(values[window:][:runLen]) {
				continue
			}
			if pick != marked {
				l.prints.add(l.key.gramPrint(text[at+pick:]) | weakGram)
				marked = pick
			}
			for i := window + grams - 1; standIn < window && i >= window; i-- {
				if hasSubstance(values[i : i+gramLen]) {
					l.prints.add(l.key.gramPrint(text[i:]))
					standIn = i
				}
			}
			if standIn < window {
				l.prints.add(l.key.windowPrint(text[window:]))
			}
		}
	}
}

// secret learns a value that is looked for as a whole, and reports whether it has
// the length of one. A longer one is a run.
func (l *learner) secret(s []byte) bool {
	if len(s) < minSecret || len(s) > maxSecret {
		return false
	}
	l.prints.add(l.key.secretPrint(s))
	if bytes.IndexByte(s, ' ') >= 0 {
		l.traits |= hasSpaced
	}
	if span(s, printable, printable) < len(s) {
		l.traits |= hasBinary
	}
	if len(s) < anchorLen {
		l.traits |= hasTiny
		return true
	}
	l.traits |= hasSecret
	l.anchors.add(l.key.anchorPrint(le64(s)) | uint64(len(s)))
	return true
}
