package taint

import (
	"bytes"
	"slices"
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
