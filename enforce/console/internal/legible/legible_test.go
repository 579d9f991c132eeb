package legible

import (
	"encoding/json"
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var ownTags = regexp.MustCompile(`</?(?:bdi|mark|span|dl|dt|dd)(?: dir="ltr")?(?: class="\w+")?>`)

func TestWhatIsShown(t *testing.T) {
	for raw, want := range map[string]string{
		`{"a":"caf\u00e9 \ud83d\ude00"}`:        "acafé 😀",
		`"x\u202ey\u200b\u200b\r"`:              "xU+202EyU+200B×2U+000D",
		"{\"k\u2066\":\"\u3164\ufe0f\u00a0\"}":  "kU+2066U+3164U+FE0FU+00A0",
		`"\udb40\udc41"`:                        "U+E0041",
		`"\\u202e <b>"`:                         `\u202e <b>`,
		`[[[[{"a" :"\u202e\u0022\u00e9\n"}]]]]`: `0000{"a": "U+202E\u0022é\n"}`,
		`[18446744073709551615,{}]`:             "0184467440737095516151{}",
	} {
		assert.Equal(t, want, html.UnescapeString(ownTags.ReplaceAllString(string(JSON([]byte(raw))), "")), raw)
	}
}

func TestLargeValuesAreWholeInFewElements(t *testing.T) {
	out := string(JSON([]byte("[" + strings.Repeat(`"é\u200b",`, 50_000) + `"end"]`)))
	assert.Equal(t, 50_000, strings.Count(out, "é"))
	assert.Equal(t, 50_000, strings.Count(out, "U+200B"))
	assert.Contains(t, out, "end")
	assert.Less(t, strings.Count(out, "<"), 3*mostElements)
}

func FuzzNothingHiddenAndNoMarkup(f *testing.F) {
	f.Add(`{"a":["<i>\u202e\ud800", 1]}`)
	f.Add("\"\\u20\xff\\")
	f.Fuzz(func(t *testing.T, raw string) {
		for _, out := range []string{string(JSON([]byte(raw))), string(Text(raw)), string(Excerpt(json.RawMessage(raw)))} {
			assert.False(t, strings.ContainsFunc(out, hidden), out)
			assert.False(t, strings.ContainsAny(ownTags.ReplaceAllString(out, ""), `<>"`), out)
		}
	})
}
