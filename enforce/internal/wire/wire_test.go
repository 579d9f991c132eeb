package wire

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

func FuzzTheJSONMeansWhatIsJudged(f *testing.F) {
	f.Add("a\"\\\n\x01é", "\t<b>")
	f.Add("\xff\x00", "x")
	f.Add("", "\xff")
	f.Fuzz(func(t *testing.T, body, header string) {
		var r Request
		args, err := r.Read(&http.Request{
			URL: &url.URL{Path: header}, Body: io.NopCloser(strings.NewReader(body)),
			Header: http.Header{"A": {header}, "a": {"1"}, "B": nil},
		})
		require.NoError(t, err)
		if args.Err != nil {
			return
		}
		_, parsed, err := canon.Args(args.JSON)
		require.NoError(t, err)
		require.Equal(t, args.Values, parsed)
		r.Restore(parsed)
		restored, _ := parsed["body"].(string)
		require.Equal(t, body, restored)
	})
}

func FuzzASecretIsMaskedHoweverItIsCut(f *testing.F) {
	f.Add("sk-sk-secretsk-secret sk-se", uint8(3))
	f.Add("sk-secret", uint8(8))
	f.Fuzz(func(t *testing.T, body string, cut uint8) {
		at := min(int(cut), len(body))
		from := io.MultiReader(strings.NewReader(body[:at]), iotest.OneByteReader(strings.NewReader(body[at:])))
		got, err := io.ReadAll(Secrets{[]byte("sk-secret")}.Mask(&http.Response{Body: io.NopCloser(from)}))
		require.NoError(t, err)
		require.Equal(t, strings.ReplaceAll(body, "sk-secret", "*********"), string(got))
	})
}

func TestScreenShowsWhatLiesAcrossTwoPieces(t *testing.T) {
	const first, second = "data: {\"a\":\"\\u00e9\"}\nfirst ", "half"
	var shown []string
	passed, err := io.ReadAll(Screen(io.MultiReader(strings.NewReader(first), strings.NewReader(second)), func(content []any) error {
		shown = append(shown, fmt.Sprint(content...))
		return nil
	}))
	require.NoError(t, err)
	assert.Equal(t, first+second, string(passed))
	assert.Equal(t, []string{"map[a:é]first ", "first half"}, shown)
}

func TestLimitOfABodyFromBothSides(t *testing.T) {
	spaces := strings.Repeat(" ", maxBody+1)
	refusal := func(body io.Reader, encoding string) error {
		args, err := new(Request).Read(&http.Request{
			URL: new(url.URL), Body: io.NopCloser(body), Header: http.Header{"Content-Encoding": {encoding}},
		})
		require.NoError(t, err)
		return args.Err
	}
	zipped := func(text string) io.Reader {
		var out bytes.Buffer
		w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
		_, _ = io.WriteString(w, text)
		require.NoError(t, w.Close())
		return &out
	}
	assert.NoError(t, refusal(strings.NewReader(spaces[1:]), "identity"))
	assert.ErrorContains(t, refusal(strings.NewReader(spaces), "identity"), "64 MiB")
	assert.ErrorContains(t, refusal(zipped(spaces), "gzip"), "64 MiB")
}
