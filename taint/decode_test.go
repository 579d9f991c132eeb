package taint

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// FuzzDecoders holds the lenient decoders to the standard library's, wherever those accept a text.
func FuzzDecoders(f *testing.F) {
	for _, seed := range []string{"QUJDRA", "4a4B", "a+%2B%zz", "a+%2B", `\ud83d\ude00\ud83d\n\\\/`, `\`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		b := []byte(text)
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			if want, err := encoding.DecodeString(text); err == nil && !strings.ContainsAny(text, "\r\n") {
				require.Equal(t, string(want), string(decodeBase64(nil, b)))
			}
		}
		if want, err := hex.DecodeString(text); err == nil {
			require.Equal(t, string(want), string(decodeHex(nil, b)))
		}
		got := string(unpercent(nil, b, ' '))
		if want, err := url.QueryUnescape(text); err == nil {
			require.Equal(t, want, got)
		}
		var want string
		if got = string(unescape(nil, b)); utf8.Valid(b) && json.Unmarshal([]byte(`"`+text+`"`), &want) == nil {
			require.Equal(t, want, got)
		}
	})
}
