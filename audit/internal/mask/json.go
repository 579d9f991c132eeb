package mask

import (
	"bytes"
	"encoding/json"
	"strings"
)

// JSON masks the credentials in a JSON text, and leaves the rest as it is. It
// masks what [Text] finds in any string, all under a key that names a credential,
// and the item after such a flag or header name in a list. What is not valid JSON
// comes back as a JSON string.
func JSON(data []byte) []byte {
	if len(data) == 0 {
		return data
	}
	if !json.Valid(data) {
		return quote(Text(string(data)))
	}
	var (
		out       = make([]byte, 0, len(data))
		depth     int
		hidden    = -1 // the depth of the key or flag whose value is being masked
		key, last string
		flag      bool // the last string announces a credential in the next
	)
	for len(data) > 0 {
		token := data[:tokenLength(data)]
		data = data[len(token):]
		switch c := token[0]; {
		case c == '{' || c == '[':
			depth++
			key = ""
		case c == '}' || c == ']' || c == ',':
			if depth == hidden {
				hidden = -1
			}
			if c != ',' {
				depth, flag = depth-1, false
			}
		case c == '"':
			s := unquote(token)
			masked := Text(s)
			if bytes.HasPrefix(bytes.TrimLeft(data, " \t\r\n"), []byte(":")) {
				if key = s; hidden < 0 && (isSecret(s) || flag && strings.EqualFold(s, "value")) {
					hidden = depth
				}
				flag = false
			} else {
				if hidden >= 0 || flag || last == "-u" && strings.Contains(s, ":") {
					masked = Masked
				}
				if flag, last = announces(key, s), s; s == "--user" {
					last = "-u"
				}
			}
			if masked != s {
				token = quote(masked)
			}
		case hidden >= 0 && (c == '-' || '0' <= c && c <= '9'):
			token = quote(Masked)
		}
		out = append(out, token...)
	}
	return out
}

// announces reports whether s, found under key, names the credential that follows:
// ["--token", "…"], ["Authorization", "…"] or {"name": "X-Api-Key", "value": "…"}.
func announces(key, s string) bool {
	if key != "" {
		return (strings.EqualFold(key, "name") || strings.EqualFold(key, "key")) && isSecret(s)
	}
	if !isSecret(s) || strings.ContainsAny(s, " =:/") {
		return false
	}
	s = strings.ToLower(s)
	return s[0] == '-' || strings.HasPrefix(s, "x-") || strings.HasSuffix(s, "authorization") || s == "cookie"
}

// tokenLength measures the string, number or other byte that valid JSON starts with.
func tokenLength(data []byte) int {
	n := 1
	switch c := data[0]; {
	case c == '"':
		for ; data[n] != '"'; n++ {
			if data[n] == '\\' {
				n++
			}
		}
		n++
	case c == '-' || '0' <= c && c <= '9':
		for n < len(data) && strings.IndexByte("0123456789+-.eE", data[n]) >= 0 {
			n++
		}
	}
	return n
}

func unquote(token []byte) string {
	if bytes.IndexByte(token, '\\') < 0 {
		return string(token[1 : len(token)-1])
	}
	var s string
	_ = json.Unmarshal(token, &s) // it is valid
	return s
}

func quote(s string) []byte {
	data, _ := json.Marshal(s) // a string cannot fail
	return data
}

var secretName = lazily(`(?i)` + names + `$`)

func isSecret(name string) bool {
	// The pattern is slow, and most names can be told by their last letters.
	name = strings.ToLower(name[max(0, len(name)-24):])
	for _, end := range [...]string{"zation", "cookie", "word", "wd", "phrase", "secret", "token", "ntial", "ntials", "key"} {
		if strings.HasSuffix(name, end) {
			return secretName().MatchString(name)
		}
	}
	return false
}
