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
		r, size := utf8.DecodeRune(gram)
		switch {
		case r == last && r != utf8.RuneError:
		case class[gram[0]]&printable != 0:
			if class[r]&(digit|lower|upper) != 0 {
				n++
			}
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

func looksLikeJSON(text []byte) bool {
	return text[0] == '"' || text[0] == '[' || bytes.Contains(text, []byte(`":`))
}

// keyIsData tells the key of an object that is keyed by data from the name of a field.
func keyIsData(key []byte) bool {
	const longestName, mostWords = 64, 6
	if len(key) >= runLen && (utf8.RuneCount(key) > longestName || bytes.Count(key, []byte(" ")) >= mostWords || bytes.IndexByte(key, '/') >= 0) {
		return true
	}
	s := shapeOf(key)
	random := s.turns >= 6 || len(key) >= 16 && 3*(s.turns+s.humps) >= len(key)
	numbered := len(key) >= 12 && 3*s.digits >= len(key) && !bytes.ContainsAny(key, "_-. ") && looksSecret(key) // as an IBAN is
	return random || numbered || isEmail(key) || hasSecretPrefix(key) && s.seen&(digit|upper) != 0
}

// blankKeys returns text with spaces for the names of fields of any JSON in it,
// and for the true, false or null after them.
func blankKeys(text []byte) []byte {
	const maxKey = 256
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
