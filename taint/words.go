package taint

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// words learns the words of a text that look like secrets or email addresses.
// values is text without the names of fields, or nil if all of it is one.
func (l *learner) words(text, values []byte) {
	for at := 0; at < len(text); at++ {
		word := text[at:]
		word = word[:span(word, endsWord, 0)]
		if at += len(word); len(word) < minSecret {
			continue
		}
		inName := values == nil || values[at-1] == ' '
		l.word(word, inName)
		if bytes.IndexByte(word, '%') >= 0 {
			for plain := range bytes.FieldsFuncSeq(unpercent(nil, word, '+'), func(r rune) bool { return r < utf8.RuneSelf && class[r]&endsWord != 0 }) {
				l.word(plain, inName)
			}
		}
	}
}

// word learns the secrets among the pieces of a URL, a path or an assignment, or
// else the whole. A scan that finds a piece needs no print of what is around it.
func (l *learner) word(word []byte, inName bool) {
	if len(word) < anchorLen && span(word, lower, lower) == len(word) || isBlob(word) {
		return
	}
	if span(word, endsPiece|nonASCII, 0) == len(word) && bytes.IndexByte(word, '#') < 0 {
		l.piece(word, inName)
		return
	}
	cut(word, separatesPieces, func(piece []byte) bool {
		return cut(piece, separatesOrNot, func(part []byte) bool { return l.piece(part, inName) })
	})
}

// cut tries learn on each part of text and, if it takes none, on the whole.
func cut(text []byte, separates func(rune) bool, learn func([]byte) bool) (found bool) {
	if len(text) < minSecret {
		return false
	}
	for part := range bytes.FieldsFuncSeq(text, separates) {
		if len(part) < len(text) {
			found = learn(part) || found
		}
	}
	return found || learn(text)
}

func separatesPieces(r rune) bool { return r < utf8.RuneSelf && class[r]&endsPiece != 0 }

// separatesOrNot takes in what may as well be part of a password or an address: #, the
// punctuation of other scripts, and the scripts that are written without spaces.
func separatesOrNot(r rune) bool { return r == '#' || r >= utf8.RuneSelf && r < 'À' || r >= 0x2000 }

// piece reports whether it has learnt a secret.
func (l *learner) piece(piece []byte, inName bool) (found bool) {
	if len(piece) < minSecret {
		return false
	}
	bare := bytes.Trim(piece, ".:!?*_-")
	if isEmail(bare) { // a long one is a run too, but a run is found in one letter case only
		return l.secret(bare[:min(len(bare), maxSecret)])
	}
	if isUUID(bare) {
		return true // as a run
	}
	for token := range tokens(bare) {
		found = len(token) <= maxSecret && isRandom(token) && l.secret(token) || found
	}
	switch {
	case found || len(bare) > maxSecret || inName && readsAsName(bare):
		return found
	case looksSecret(bare):
		return l.secret(bare)
	}
	if len(bare) < len(piece) && looksSecret(piece) {
		l.secret(bytes.TrimRight(piece, "."))
	}
	return false // what is around it may only be emphasis
}

// isBlob tells a line of base64, which is learnt as runs, from a path.
func isBlob(word []byte) bool {
	const shortestLine, longestPath = 60, 1024
	if len(word) < shortestLine || span(word, inBase64, inBase64) < len(bytes.TrimRight(word, "=")) {
		return false
	}
	if len(word) <= longestPath {
		for token := range tokens(word) {
			if span(token, lower, lower) == len(token) && isWord(token) && len(token) > 2 {
				return false
			}
		}
	}
	return true
}

func isUUID(word []byte) bool {
	return len(word) == 36 && !slices.ContainsFunc([]int{8, 13, 18, 23}, func(i int) bool { return word[i] != '-' })
}

func isEmail(word []byte) bool {
	at := bytes.IndexByte(word, '@')
	dot := bytes.LastIndexByte(word, '.')
	return at > 0 && dot > at+1 && dot+2 < len(word) && class[word[dot+1]]&digit == 0 && !bytes.ContainsAny(word, " /:")
}

// numbers learns card, account and similar numbers, and their bare digits.
func (l *learner) numbers(text []byte) {
	for at := 0; at < len(text); at++ {
		if class[text[at]]&digit == 0 {
			continue
		}
		start := at
		at += span(text[at:], digit, digit)
		first := at - start
		if start > 0 && class[text[start-1]]&(lower|upper) != 0 || start > 1 && text[start-1] == '.' && class[text[start-2]]&digit != 0 {
			continue // part of a word, or a fraction
		}
		// Thirteen digits that start with 1 are a time in milliseconds.
		if first >= 12 && (first != 13 || text[start] != '1') {
			if !isPlaceholder(text[start:at]) {
				l.secret(text[start:at])
			}
			continue
		}
		groups, digits := 1, first
		for end := at; at+1 < len(text) && text[at] == text[end] && digits < 16; groups++ {
			n := span(text[at+1:], digit, digit)
			if n == 0 || text[at] != '-' && (text[at] != ' ' || first != 4 || n < 4) {
				break
			}
			at, digits = at+1+n, digits+n
		}
		if number := text[start:at]; groups >= 3 && digits >= 9 && !date.Match(number) {
			l.secret(number)
			l.secret(bytes.ReplaceAll(number, number[first:first+1], nil))
			if text[start+first] == ' ' && at+4 < len(text) && text[at] == ' ' && span(text[at+1:at+5], digit, digit) == 4 {
				at = start + first // among more groups, a card may start at any
			}
		}
	}
}
