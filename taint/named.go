package taint

import (
	"bytes"
	"slices"
	"strings"
)

var (
	secretNames = []string{
		"password", "passwd", "pwd", "passphrase", "passcode", "secret", "token", "credential", "credentials",
		"apikey", "accesskey", "privatekey", "secretkey", "ssn", "accountnumber",
	}
	placeholders = []string{"redacted", "hidden", "required", "optional", "missing", "invalid", "expired", "string", "password", "secret"}
)

// assignments learns the values that follow the name of a secret, as in
// PASSWORD=…, "password": "…", env["TOKEN"] = … and <password>….
func (l *learner) assignments(text []byte) {
	for at := 0; ; at++ {
		if at += span(text[at:], assigns, 0); at == len(text) {
			return
		}
		before := bytes.TrimRight(text[max(0, at-maxKey):at], " \t")
		name := bytes.TrimRight(before, "\"'`])*")
		start := len(name)
		for start > 0 && len(name)-start < maxSecret && class[name[start-1]]&(endsWord|endsPiece) == 0 {
			start--
		}
		if (text[at] != '>' || start > 0 && name[start-1] == '<') && namesSecret(name[start:]) {
			l.assigned(text[at+1:min(len(text), at+overlap)], len(name) < len(before) && quotes(before[len(before)-1]))
		}
	}
}

// assigned learns the value that text starts with, or the strings of a list. In
// JSON any string counts. Elsewhere a plain word is more often prose or code.
func (l *learner) assigned(text []byte, inJSON bool) {
	learn := func(value []byte, always bool) {
		if (always || bytes.ContainsAny(value, "0123456789!@#%^&+-")) && !isPlaceholder(value) {
			l.secret(value)
		}
	}
	const space = " \t\r\n"
	rest, list := bytes.CutPrefix(bytes.TrimLeft(text, space), []byte("["))
	for more := true; more; more = more && list {
		var value []byte
		if value, rest = cutQuoted(bytes.TrimLeft(rest, space)); value == nil {
			break
		}
		learn(value, inJSON)
		rest, more = bytes.CutPrefix(rest, []byte(","))
	}
	text = bytes.TrimPrefix(text, []byte("** ")) // the end of a bold name
	word := bytes.TrimLeft(text, " \t\"'`([{<>|")
	word = word[:span(word, endsWord, 0)]
	learn(bytes.TrimRight(word, "."), false)
	learn(word[:span(word, endsPiece, 0)], false) // in a URL, the next parameter follows
}

func quotes(c byte) bool { return c == '"' || c == '\'' }

// cutQuoted returns the decoded string that text starts with, or nil.
func cutQuoted(text []byte) (value, rest []byte) {
	if len(text) == 0 || !quotes(text[0]) {
		return nil, nil
	}
	for end := 1; end < len(text); end++ {
		switch text[end] {
		case '\\':
			end++
		case text[0]:
			return unescape([]byte{}, text[1:end]), text[end+1:]
		}
	}
	return nil, nil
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
