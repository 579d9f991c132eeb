package taint

import (
	"bytes"
	"encoding/base64"
	"slices"
	"unicode"
	"unicode/utf8"
)

// minSubstance is how many letters and digits make a gram more than boilerplate.
const minSubstance = 4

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
			// An object may be keyed by data.
			if isEmail(key) {
				l.text(key, 0)
			}
			l.numbers(key)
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
	l.runs(text)
	l.words(text)
	l.numbers(text)
	if depth < maxDepth && looksLikeJSON(text) && bytes.IndexByte(text, '\\') >= 0 {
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

func (l *learner) runs(text []byte) {
	values := blankKeys(text)
	var weak []int
	for at := 0; at+runLen <= len(text); at += chunkStep {
		for _, pick := range l.sampler.pick(l.key, text[at:]) {
			if i := at + int(pick); hasSubstance(values[i : i+gramLen]) {
				l.prints = append(l.prints, l.key.gramPrint(text[i:]))
			} else {
				weak = append(weak, i)
			}
		}
		// The few windows that are more than boilerplate, and pick a gram that is not, are kept whole.
		next := at
		for _, i := range weak {
			for next = max(next, i-grams+1); next <= min(i, len(text)-runLen); next++ {
				if !hasSubstance(values[next : next+runLen]) {
					continue
				}
				window := text[next : next+runLen]
				if pick := int(l.sampler.pick(l.key, window)[0]); !hasSubstance(values[next+pick:][:gramLen]) {
					l.prints = append(l.prints, l.key.gramPrint(window[pick:])|weakGram, l.key.windowPrint(window))
				}
			}
		}
		weak = weak[:0]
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

func hasSubstance(gram []byte) bool {
	n, last, whole := 0, ' ', len(gram)
	for len(gram) > 0 && n < minSubstance {
		r, size := utf8.DecodeRune(gram)
		switch {
		case r == utf8.RuneError && size == 1:
			// Binary data counts, but for the characters that the gram's ends cut.
			if len(gram) <= whole-utf8.UTFMax+1 && len(gram) >= utf8.UTFMax && gram[0] != gram[1] {
				n++
			}
		case r != last && (unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsControl(r) && !unicode.IsSpace(r)):
			n++
		}
		gram, last = gram[size:], r
	}
	return n == minSubstance
}

func looksLikeJSON(text []byte) bool {
	return text[0] == '"' || text[0] == '[' || bytes.Contains(text, []byte(`":`))
}

// blankKeys returns text with spaces for the keys of any JSON in it, and for
// the true, false or null after them.
func blankKeys(text []byte) []byte {
	const maxKey = 128
	at := bytes.IndexByte(text, '{')
	if at < 0 || !bytes.Contains(text[at:], []byte(`":`)) {
		return text
	}
	blanked := bytes.Clone(text)
	for {
		i := bytes.Index(text[at:], []byte(`":`))
		if i < 0 {
			return blanked
		}
		end := at + i
		from := max(at, end-maxKey)
		start := from + bytes.LastIndexByte(text[from:end], '"')
		before := bytes.TrimRight(text[at:max(start, at)], " \t\r\n\\n")
		at = end + len(`":`)
		if start < from || len(before) == 0 || before[len(before)-1] != '{' && before[len(before)-1] != ',' {
			continue
		}
		end = len(text) - len(bytes.TrimLeft(text[at:], " "))
		for _, word := range []string{"true", "false", "null"} {
			if bytes.HasPrefix(text[end:], bytesOf(word)) {
				end += len(word)
			}
		}
		for i := start; i < end; i++ {
			blanked[i] = ' '
		}
	}
}
