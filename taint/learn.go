package taint

import (
	"bytes"
	"encoding/base64"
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
	if len(l.prints) == 0 {
		return Index{}
	}
	layers := []*layer{{tableOf(distinct(l.prints)), tableOf(distinct(l.anchors)), []Origin{origin}}}
	x := Index{key: k}
	for _, label := range distinct(slices.Clone(labels)) {
		x.sets = append(x.sets, set{label, l.traits, layers})
	}
	return x
}

func distinct[T uint64 | string](s []T) []T {
	slices.Sort(s)
	return slices.Compact(s)
}

// A learner gathers the prints of one piece of content.
type learner struct {
	key     *Key
	prints  []uint64
	anchors []uint64
	traits  traits
	sampler sampler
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

func (l *learner) text(text []byte, depth int) {
	if len(text) < minSecret {
		return
	}
	if textLen(text) < len(text) {
		l.traits |= hasBinary
	}
	values := blankKeys(text)
	l.runs(text, values)
	l.words(text, values)
	l.numbers(text)
	if depth < maxDepth && looksLikeJSON(text) && bytes.IndexByte(text, '\\') >= 0 && utf8.Valid(text) {
		if plain := unescape(nil, text); len(plain) < len(text) {
			l.text(plain, depth+1)
		}
	}
	if depth < maxDepth {
		l.text(textInBase64(text), depth+1)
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
	for at := 0; at+runLen <= len(text); at += chunkStep {
		var weak [256]bool // by place in the chunk
		for _, pick := range l.sampler.pick(l.key, text[at:]) {
			i := at + int(pick)
			if weak[pick] = !hasSubstance(values[i : i+gramLen]); !weak[pick] {
				l.prints = append(l.prints, l.key.gramPrint(text[i:]))
			}
		}
		// The few windows that are more than boilerplate, and pick a gram that is not, are kept whole.
		for window := range min(chunkStep, len(text)-runLen+1-at) {
			if pick := l.sampler.pickOf(window); weak[pick] && hasSubstance(values[at+window:][:runLen]) {
				l.prints = append(l.prints, l.key.gramPrint(text[at+int(pick):])|weakGram, l.key.windowPrint(text[at+window:]))
			}
		}
	}
}

// secret learns a value that is looked for as a whole. A longer one is a run.
func (l *learner) secret(s []byte) {
	if len(s) < minSecret || len(s) > maxSecret {
		return
	}
	l.prints = append(l.prints, l.key.secretPrint(s))
	if bytes.IndexByte(s, ' ') >= 0 {
		l.traits |= hasSpaced
	}
	if span(s, printable, printable) < len(s) {
		l.traits |= hasBinary
	}
	if len(s) < anchorLen {
		l.traits |= hasTiny
		return
	}
	l.traits |= hasSecret
	l.anchors = append(l.anchors, l.key.anchorPrint(le64(s))|uint64(len(s)))
}
