// Package mask hides credentials in what is shown to people.
package mask

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Masked stands where a credential was.
const Masked = "[masked]"

// names are those of headers, keys, variables and flags that hold a credential.
const names = `(?:authorization|cookie|passw(?:or)?d|passphrase|secret|token|credentials?|(?:api|access|secret|private|subscription|account)[-_]?key)`

var patterns = []pattern{
	newPattern(`(?s)()-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)`, "-----begin"),
	newPattern(`(?i)((?:authorization|cookie)\\?["']?\s*[:=]\s*\[?\\?["']?)(?:\[masked\]|[^\r\n"'\\]+)`, "authorization", "cookie"),
	newPattern(`(?i)(\bbearer\s+)[\w.~+/=-]{12,}`, "bearer"),
	newPattern(`(://[^\s/:@]*:)[^\s/@]+(@)`, "://"),
	newPattern(`(^(?:-u|--user)[ =]["']?[\w.@-]*[a-zA-Z][\w.@-]*:)[^\s"']+`, "-u"),
	newPattern(`(?i)(`+names+`\\?["']?\s*[:=]\s*|--[\w-]*`+names+`\s+)(?:\\?"[^"]*"|'[^']*'|[^\s"'&,;]+)`,
		"authorization", "cookie", "pass", "secret", "token", "credential", "key"),
	newPattern(`()\b(?:`+strings.Join([]string{
		`sk-[\w-]{16,}`, `[sr]k_(?:live|test)_\w{10,}`, `whsec_\w{16,}`, `(?:AKIA|ASIA)[A-Z0-9]{16}`,
		`gh[pousr]_\w{20,}`, `github_pat_\w{20,}`, `glpat-[\w-]{16,}`, `(?:xox[a-z]|xapp)-[\w-]{10,}`,
		`AIza[\w-]{30,}`, `ya29\.[\w.-]{20,}`, `(?:npm|hf)_[A-Za-z0-9]{30,}`, `pypi-[\w-]{40,}`, `SG\.[\w-]{16,}\.[\w-]{16,}`,
		`eyJ[\w-]{6,}\.[\w-]{6,}\.[\w-]*`, `hooks\.slack\.com/services/[\w/]+`,
	}, "|")+`)`,
		"sk-", "k_live_", "k_test_", "whsec_", "akia", "asia", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_",
		"glpat-", "xox", "xapp-", "aiza", "ya29.", "npm_", "hf_", "pypi-", "sg.", "eyj", "hooks.slack"),
}

// A pattern keeps its first group, and any second one at its end, and masks the
// rest of its match. Regular expressions take a few megabytes a second, so it is
// tried only at words that hold a hint.
type pattern struct {
	inWord func() *regexp.Regexp
	hints  []string // in lower case; the first word of any match holds one
}

func newPattern(expr string, hints ...string) pattern {
	return pattern{lazily(`^\S*?(?:` + expr + `)`), hints}
}

// lazily spares a program that masks nothing the time to compile expr.
func lazily(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// Text masks the credentials in s.
func Text(s string) string {
	if len(s) < len("-u a:b") {
		return s
	}
	lower := lowerASCII(s)
	for _, p := range patterns {
		if masked := p.mask(s, p.hinted(lower)); masked != s {
			s, lower = masked, lowerASCII(masked)
		}
	}
	return s
}

// lowerASCII leaves every byte in its place, which strings.ToLower does not.
func lowerASCII(s string) string {
	b := []byte(s)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] += 'a' - 'A'
		}
	}
	return string(b)
}

// hinted returns the offsets of the hints in a text, in order.
func (p pattern) hinted(lower string) (offsets []int) {
	for _, hint := range p.hints {
		for at := 0; ; at++ {
			i := strings.Index(lower[at:], hint)
			if i < 0 {
				break
			}
			// So many names hold "task-" that it must not count as a hint of "sk-".
			if at += i; hint != "sk-" || !strings.HasSuffix(lower[:at], "a") {
				offsets = append(offsets, at)
			}
		}
	}
	slices.Sort(offsets)
	return offsets
}

func (p pattern) mask(s string, hints []int) string {
	const space = " \t\n\f\r" // as \s
	var out []byte
	copied, tried := 0, 0
	for _, hint := range hints {
		for tried <= hint {
			word := tried + strings.LastIndexAny(s[tried:hint], space) + 1
			if m := p.inWord().FindStringSubmatchIndex(s[word:]); m != nil {
				out = p.inWord().ExpandString(append(out, s[copied:word+m[2]]...), "${1}"+Masked+"${2}", s[word:], m)
				copied, tried = word+m[1], word+m[1]
			} else if n := strings.IndexAny(s[hint:], space); n >= 0 {
				tried = hint + n
			} else {
				tried = len(s)
			}
		}
	}
	if out == nil {
		return s
	}
	return string(append(out, s[copied:]...))
}
