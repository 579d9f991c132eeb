package taint

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

var (
	date = regexp.MustCompile(`(19|20)\d\d([-/._](0\d|1[0-2])[-/._][0-3]\d|(0\d|1[0-2])[0-3]\d(\D|$))|` +
		`\d\d?-[A-Za-z]{3}-\d\d|\d\d:\d\d`)
	serial        = regexp.MustCompile(`\d{4}`)
	fileOrVersion = regexp.MustCompile(`\.[a-z][a-z0-9]{0,4}$|\d\.\d`)

	secretNames = []string{
		"password", "passwd", "pwd", "passphrase", "passcode", "secret", "token", "credential", "credentials",
		"apikey", "accesskey", "privatekey", "secretkey", "ssn", "accountnumber",
	}
	secretPrefixes = []string{"sk-", "sk_", "rk_", "ghp_", "glpat-", "xoxb-", "xoxp-"}
	placeholders   = []string{"redacted", "hidden", "required", "optional", "missing", "invalid", "expired", "string", "password", "secret"}
)

// words learns the words of a text that look like secrets or email addresses.
// values is text without the names of fields.
func (l *learner) words(text, values []byte) {
	var name []byte // the last word, if a sign of assignment may follow it
	named := false
	for at := 0; at < len(text); {
		if c := text[at]; class[c]&endsWord != 0 {
			if c == '\n' || c == ',' || c == ';' {
				name, named = nil, false
			}
			at++
			continue
		}
		word := text[at:]
		word = word[:span(word, endsWord, 0)]
		if at += len(word); values[at-1] == ' ' && word[0] != ':' {
			name, named = word, false
			continue
		}
		if i := bytes.IndexAny(word, ":="); i >= 0 {
			if i > 0 {
				name = word[:i]
			}
			l.pieces(word)
			if named = named || namesSecret(name); named {
				word = word[i+1:]
			}
		} else if bytes.ContainsAny(word, "/?&") {
			l.pieces(word)
		}
		if len(word) == 0 {
			continue
		}
		l.word(word, named)
		name, named = word, false
	}
}

// pieces learns the parts of a URL, a path or an assignment.
func (l *learner) pieces(word []byte) {
	// Slashes alone are as likely to be base64, which is learnt as runs.
	if len(word) > maxSecret && !bytes.ContainsAny(word, ".:?&") && bytes.IndexByte(word[:len(word)-2], '=') < 0 {
		return
	}
	for named := false; len(word) > 0; {
		n := span(word, endsPiece, 0)
		l.word(word[:n], named)
		named = n < len(word) && word[n] == '=' && namesSecret(word[:n])
		word = word[min(n+1, len(word)):]
	}
}

func (l *learner) word(word []byte, named bool) {
	if len(word) < minSecret {
		return
	}
	bare := bytes.Trim(word, ".:!?*_-")
	switch {
	case isEmail(bare): // a long one is a run too, but a run is found in one letter case only
		l.secret(bare[:min(len(bare), maxSecret)])
	case len(bare) > maxSecret:
	case looksSecret(bare):
		l.secret(bare)
	case named && bytes.ContainsAny(word, "0123456789!@#%^&+-") && !isPlaceholder(word), looksSecret(word):
		l.secret(bytes.TrimRight(word, "."))
	}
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
		if start > 0 && (text[start-1] == '.' || class[text[start-1]]&(lower|upper) != 0) {
			continue // a fraction, or part of a word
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
		}
	}
}

func isEmail(word []byte) bool {
	at := bytes.IndexByte(word, '@')
	dot := bytes.LastIndexByte(word, '.')
	return at > 0 && dot > at+1 && dot+2 < len(word) && class[word[dot+1]]&digit == 0 && !bytes.ContainsAny(word, " /:")
}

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

// namesSecret reports whether a key such as "DB_PASSWORD" says that its value is a secret.
func namesSecret(key []byte) bool {
	var room [16]byte
	name := room[:0]
	for _, c := range key[max(0, len(key)-len(room)):] {
		if class[c]&(lower|upper) != 0 {
			name = append(name, c|0x20)
		}
	}
	return string(name) == "pin" || slices.ContainsFunc(secretNames, func(n string) bool { return bytes.HasSuffix(name, bytesOf(n)) })
}

// isPlaceholder reports whether a value only stands where a secret would.
func isPlaceholder(value []byte) bool {
	if len(value) == 0 || len(value) > maxSecret || bytes.Count(value, value[:1]) == len(value) {
		return true
	}
	return slices.Contains(placeholders, strings.ToLower(string(bytes.Trim(value, "<>[]*"))))
}
