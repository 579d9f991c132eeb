package taint

import (
	"bytes"
	"iter"
	"regexp"
	"slices"
)

var (
	date = regexp.MustCompile(`(19|20)\d\d([-/._](0\d|1[0-2])[-/._][0-3]\d|(0\d|1[0-2])[0-3]\d(\D|$))|` +
		`\d\d?-[A-Za-z]{3}-\d\d|\d\d:\d\d`)
	serial        = regexp.MustCompile(`\d{4}`)
	fileOrVersion = regexp.MustCompile(`\.[a-z][a-z0-9]{0,4}$|\d\.\d`)

	secretPrefixes = []string{"sk-", "sk_", "rk_", "ghp_", "glpat-", "xoxb-", "xoxp-"}
)

// A shape is what the characters of a word are like.
type shape struct {
	seen   classes
	digits int
	turns  int // between letters and digits
	humps  int // from a small letter to a capital
}

func shapeOf(word []byte) (s shape) {
	var last classes
	for _, c := range word {
		now := class[c]
		switch both := (now | last) & (digit | lower | upper); {
		case both&digit != 0 && both != digit:
			s.turns++
		case last&lower != 0 && now&upper != 0:
			s.humps++
		}
		if now&digit != 0 {
			s.digits++
		}
		s.seen, last = s.seen|now, now
	}
	return s
}

// tokens yields each stretch of ASCII letters and digits.
func tokens(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for at := 0; at < len(text); at++ {
			start := at
			if at += span(text[at:], alphanumeric, alphanumeric); at > start && !yield(text[start:at]) {
				return
			}
		}
	}
}

// isRandom tells a token that was drawn at random from words, dates and short ids.
func isRandom(token []byte) bool {
	const long = 12
	if len(token) < anchorLen {
		return false
	}
	if number, ok := bytes.CutPrefix(token, []byte("0x")); ok && span(number, inHex, inHex) == len(number) {
		return len(number) >= long && !isRegular(number) // or else a constant in code
	}
	s := shapeOf(token)
	hex := span(token, inHex, inHex) == len(token)
	switch {
	case s.digits == len(token):
		return false
	case hasSecretPrefix(token):
		return true
	case s.digits == 0:
		return (len(token) >= long || s.humps >= 2) && 5*(oddPairs(token)+s.humps) >= 2*len(token) && isGibberish(token) && !isRegular(token)
	case hex && len(token) >= long:
		return true
	case s.digits >= 8 && s.turns < 6 && date.Match(token):
		return false
	case hex && (s.turns >= 2 || s.seen&upper == 0):
		return !isRegular(token)
	case s.turns >= 2 || len(token) >= long:
		return !readsAsName(token)
	}
	letters := bytes.Trim(token, "0123456789")
	return len(letters) > 4 && isGibberish(letters) // a short id has a few letters, or a word
}

// isRegular reports whether six characters in a row repeat or count up, as in a
// mask, a colour, a placeholder or the alphabet.
func isRegular(token []byte) bool {
	for i, n := 1, 1; i < len(token); i++ {
		if n++; token[i]-token[i-1] > 1 {
			n = 1
		} else if n == 6 {
			return true
		}
	}
	return false
}

func hasSecretPrefix(word []byte) bool {
	starts := func(prefix string) bool { return bytes.HasPrefix(word, bytesOf(prefix)) }
	aws := len(word) == 20 && (starts("AKIA") || starts("ASIA")) && !bytes.ContainsAny(word, "-_")
	return aws || len(word) >= 12 && slices.ContainsFunc(secretPrefixes, starts)
}

// looksSecret tells keys, tokens and passwords from words, names in code, dates,
// versions, files and short ids.
func looksSecret(word []byte) bool {
	if len(word) < anchorLen {
		return false
	}
	if hasSecretPrefix(word) {
		return true
	}
	s := shapeOf(word)
	if s.seen&(lower|upper) == 0 || s.seen&nonASCII != 0 {
		return false
	}
	random := s.turns >= 3 || len(word) >= 12 && 4*(s.turns+s.humps) >= len(word)
	long := len(word) >= 16 && (s.digits >= 6 || s.digits >= 4 && serial.Match(word))
	password := s.digits > 0 && (bytes.ContainsAny(word[1:], "!@#$%^&*") || s.seen&upper != 0 && s.seen&lower != 0 && len(word) >= 10 && s.digits >= 3)
	if !random && !long && !password {
		return false
	}
	if !random && s.seen&endsPiece != 0 && bytes.ContainsAny(word, "/=:") {
		return false // its pieces are judged one by one
	}
	return s.turns >= 6 || !date.Match(word) && !fileOrVersion.Match(word)
}
