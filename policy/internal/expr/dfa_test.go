package expr

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func (g *generator) pattern(depth int) string {
	if depth == 0 {
		return pick(g, "a", "b", "k", "é", "σ", " ", ".", `\n`, `\d`, `\w`, `\W`, `\s`, "[a-c]", "[^a]", `\pL`, `\p{Greek}`, `\x{FFFD}`,
			"^", "$", `\A`, `\z`, `\b`, `\B`, "", `[^\x00-\x{10FFFF}]`)
	}
	a, b := g.pattern(g.IntN(depth)), g.pattern(g.IntN(depth))
	return pick(g, a+b, a+b, a+b, "("+a+"|"+b+")", "(?:"+a+")"+pick(g, "*", "+", "?", "*?", "{2}", "{1,3}")+b,
		"(?"+pick(g, "i", "m", "s", "U")+":"+a+b+")")
}

func agreeWithRegexp(t *testing.T, pattern string, texts ...string) (built bool) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return false
	}
	d := newDFA(must(programOf(pattern)))
	for _, text := range texts {
		if d != nil && re.MatchString(text) != d.match(text) {
			require.Failf(t, "the DFA differs", "%q on %q", pattern, text)
		}
	}
	return d != nil
}

func TestDFAAgreesWithRegexp(t *testing.T) {
	g, built := newGenerator(*seed), 0
	patterns := *cases / 100
	for range patterns {
		texts := make([]string, 100)
		for i := range texts {
			var b strings.Builder
			for range g.IntN(7) {
				b.WriteString(pick(g, "a", "a", "b", "A", "k", "K", "\u212a", "é", "É", "ς", "Σ", "1", "_", " ", "\n", "\xff", "\ufffd", "\x00", "\U0010ffff"))
			}
			texts[i] = b.String()
		}
		if agreeWithRegexp(t, g.pattern(1+g.IntN(6)), texts...) {
			built++
		}
	}
	require.Greater(t, built, patterns*9/10)
	require.False(t, agreeWithRegexp(t, "a[ab]{30}c"), "its table would have 2^30 rows")
}

func FuzzDFA(f *testing.F) {
	f.Add(`(?i)\b(key|σ+)$`, "a KEY")
	f.Add(`(?m)^[^a]{2}\pL*\z`, "a\nbé")
	f.Fuzz(func(t *testing.T, pattern, text string) { agreeWithRegexp(t, pattern, text) })
}
