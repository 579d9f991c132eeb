// Package mask hides credentials in what is shown to people.
package mask

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

// Masked stands where a credential was.
const Masked = "[masked]"

// names are those of headers, keys, variables and flags that hold a credential.
const names = `(?:authorization|cookie|passw(?:or)?d|passphrase|secret|token|credentials?|(?:api|access|secret|private|subscription|account)[-_]?key)`

var (
	secretName = regexp.MustCompile(`(?i)` + names + `$`)

	// Each pattern keeps its first group, and masks the rest of the match.
	patterns = []struct {
		hints []string // in lower case; a text with none of them cannot match
		*regexp.Regexp
	}{
		{[]string{"private key"}, regexp.MustCompile(`(?s)()-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)`)},
		{[]string{"authorization", "cookie"}, regexp.MustCompile(`(?i)((?:authorization|cookie)\\?["']?\s*[:=]\s*\[?\\?["']?)(?:\[masked\]|[^\r\n"'\\]+)`)},
		{[]string{"bearer"}, regexp.MustCompile(`(?i)(\bbearer\s+)[\w.~+/=-]{12,}`)},
		{[]string{"://"}, regexp.MustCompile(`(://[^\s/:@]*:)[^\s/@]+(@)`)},
		{[]string{"-u"}, regexp.MustCompile(`((?:^|\s)(?:-u|--user)[ =]["']?[\w.@-]*[a-zA-Z][\w.@-]*:)[^\s"']+`)},
		{[]string{"pass", "secret", "token", "credential", "key"}, regexp.MustCompile(
			`(?i)(` + names + `\\?["']?\s*[:=]\s*|--[\w-]*` + names + `\s+)(?:\\?"[^"]*"|'[^']*'|[^\s"'&,;]+)`)},
		{[]string{"sk-", "k_live_", "k_test_", "whsec_", "akia", "asia", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_",
			"glpat-", "xox", "xapp-", "aiza", "ya29.", "npm_", "hf_", "pypi-", "sg.", "eyj", "hooks.slack"}, regexp.MustCompile(`()\b(?:` + strings.Join([]string{
			`sk-[\w-]{16,}`, `[sr]k_(?:live|test)_\w{10,}`, `whsec_\w{16,}`, `(?:AKIA|ASIA)[A-Z0-9]{16}`,
			`gh[pousr]_\w{20,}`, `github_pat_\w{20,}`, `glpat-[\w-]{16,}`, `(?:xox[a-z]|xapp)-[\w-]{10,}`,
			`AIza[\w-]{30,}`, `ya29\.[\w.-]{20,}`, `(?:npm|hf)_[A-Za-z0-9]{30,}`, `pypi-[\w-]{40,}`, `SG\.[\w-]{16,}\.[\w-]{16,}`,
			`eyJ[\w-]{6,}\.[\w-]{6,}\.[\w-]*`, `hooks\.slack\.com/services/[\w/]+`,
		}, "|") + `)`)},
	}
)

// Text masks the credentials in s.
func Text(s string) string {
	if len(s) < len("-u a:b") {
		return s
	}
	// So many names hold "task-" that it must not count as a hint of "sk-".
	lower := strings.ReplaceAll(strings.ToLower(s), "ask-", "")
	for _, p := range patterns {
		for _, hint := range p.hints {
			if strings.Contains(lower, hint) {
				s = p.ReplaceAllString(s, "${1}"+Masked+"${2}")
				break
			}
		}
	}
	return s
}

func isSecret(name string) bool {
	// The pattern is slow, and most names can be told by their last letters.
	name = strings.ToLower(name[max(0, len(name)-24):])
	for _, end := range [...]string{"zation", "cookie", "word", "wd", "phrase", "secret", "token", "ntial", "ntials", "key"} {
		if strings.HasSuffix(name, end) {
			return secretName.MatchString(name)
		}
	}
	return false
}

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
