package taint

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// minSubstance is how many letters and digits make a gram more than boilerplate.
const minSubstance = 4

func hasSubstance(gram []byte) bool {
	n, last, whole := 0, ' ', len(gram)
	for len(gram) > 0 && n < minSubstance {
		if c := gram[0]; class[c]&printable != 0 {
			if class[c]&alphanumeric != 0 && rune(c) != last {
				n++
			}
			gram, last = gram[1:], rune(c)
			continue
		}
		r, size := utf8.DecodeRune(gram)
		switch {
		case r == last && r != utf8.RuneError:
		case r == utf8.RuneError && size == 1:
			// Binary data counts, but for the characters that the gram's ends cut.
			if len(gram) <= whole-utf8.UTFMax+1 && len(gram) >= utf8.UTFMax && gram[0] != gram[1] {
				n++
			}
		case unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsControl(r) && !unicode.IsSpace(r):
			n++
		}
		gram, last = gram[size:], r
	}
	return n == minSubstance
}

// maxKey is the length of the longest key that is looked for in text.
const maxKey = 256

// keyIsData tells the key of an object that is keyed by data from the name of a field.
func keyIsData(key []byte) bool {
	const longestName, mostWords = 64, 6
	if len(key) >= runLen && (utf8.RuneCount(key) > longestName || bytes.Count(key, []byte(" ")) >= mostWords || bytes.IndexByte(key, '/') >= 0) {
		return true
	}
	for token := range tokens(key) {
		if isRandom(token) {
			return true
		}
	}
	return isEmail(key) || looksSecret(key) && !readsAsName(key)
}

// blankKeys returns text with spaces for the names of fields of any JSON in it,
// and for the true, false or null after them. If there are any, it writes to room.
func blankKeys(room *[]byte, text []byte) []byte {
	if !bytes.Contains(text, []byte(`":`)) {
		return text
	}
	*room = append((*room)[:0], text...)
	blanked := *room
	for at := 0; ; {
		i := bytes.Index(text[at:], []byte(`":`))
		if i < 0 {
			return blanked
		}
		end := at + i
		from := max(at, end-maxKey)
		start := from + bytes.LastIndexByte(text[from:end], '"')
		before := bytes.TrimRight(text[at:max(start, at)], " \t\r\n\\nrt")
		at = end + len(`":`)
		if start < from || len(before) == 0 || before[len(before)-1] != '{' && before[len(before)-1] != ',' || keyIsData(text[start+1:end]) {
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
