package taint

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/verdict"
)

var (
	testKey    = NewKey([32]byte{1})
	testOrigin = Origin{Tool: "read", Decision: "d1", Time: time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)}
)

func indexOf(content any) Index { return testKey.Index(content, testOrigin, "private") }

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// prose returns n bytes of made-up words, with the lengths and punctuation of English.
func prose(r *rand.Rand, n int) string {
	b := make([]byte, 0, n+20)
	for len(b) < n {
		for range 1 + r.IntN(4) + r.IntN(3)*r.IntN(5) {
			b = append(b, "eeettaaooiinnsshrrdlcumwfgypbvk"[r.IntN(31)])
		}
		if r.IntN(10) == 0 {
			b = append(b, ",."[r.IntN(2)])
		}
		b = append(b, ' ')
	}
	return string(b[:n])
}

func randomText(r *rand.Rand, alphabet string, n int) string {
	letters := []rune(alphabet)
	var b strings.Builder
	for b.Len() < n {
		b.WriteRune(letters[r.IntN(len(letters))])
	}
	return b.String()
}

func wrap(s string, width int, gap string) string {
	return string(bytes.Join(slices.Collect(slices.Chunk([]byte(s), width)), []byte(gap)))
}

func std(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

func eachByte(format string) func(string) string {
	return func(s string) string {
		var b []byte
		for _, c := range []byte(s) {
			b = fmt.Appendf(b, format, c)
		}
		return string(b)
	}
}

var encodings = []struct {
	name   string
	encode func(string) string
}{
	{"base64", std},
	{"base64url", func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }},
	{"mime", func(s string) string { return wrap(std(s), 76, "\r\n") }},
	{"hex", func(s string) string { return hex.EncodeToString([]byte(s)) }},
	{"HEX", func(s string) string { return wrap(eachByte("%02X")(s), 60, "\n") }},
	{"query", url.QueryEscape},
	{"path", url.PathEscape},
	{"percent", eachByte("%%%02x")},
	{"bytes", eachByte(`\x%02x`)},
	{"json", func(s string) string {
		b, _ := json.Marshal(map[string]string{"text": s})
		return string(b)
	}},
}

func TestSamplerMatchesItsDefinition(t *testing.T) {
	r := seeded(1)
	var s sampler
	for range 300 {
		text := []byte(randomText(r, "abcdefgh"[:1+r.IntN(8)], runLen+r.IntN(chunkStep)))
		var want []uint8
		for start := 0; start+runLen <= len(text); start++ {
			best, least := 0, ^uint64(0)
			for i := range mers {
				var mer [8]byte
				copy(mer[:merLen], text[start+i:])
				if rank := le64(mer[:]) * (testKey.seed[0] << 8); rank < least {
					best, least = i, rank
				}
			}
			want = append(want, uint8(start+best%grams))
		}
		require.Equal(t, slices.Compact(slices.Clone(want)), s.pick(testKey, text))
		for window, pick := range want {
			require.Equal(t, pick, s.pickOf(window))
		}
	}
}

func TestEveryRunIsFound(t *testing.T) {
	r := seeded(2)
	binary := make([]byte, 1500)
	for i := range binary {
		binary[i] = byte(r.Uint32())
	}
	for name, content := range map[string]string{
		"prose":   prose(r, 1500),
		"symbols": randomText(r, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJ0123456789 +%\\\"\n/&", 1500),
		"chinese": randomText(r, "的一是不了人我在有他这为之大来以个中上们到说国和地也子时道出而要于就下得可你年生", 1500),
		"digits":  randomText(r, "0123456789", 1500),
		"binary":  string(binary),
		"padded":  wrap(strings.Repeat("abcdefghijklmnopqrstuvw", 10), 5, " |"+strings.Repeat(" ", 20)),
	} {
		x := indexOf(content)
		for at := 0; at+runLen <= len(content); at++ {
			text := prose(r, r.IntN(2)*r.IntN(600)) + content[at:at+runLen] + prose(r, r.IntN(2)*r.IntN(50))
			require.Equal(t, []Hit{{"private", testOrigin}}, x.Scan(text), "%s at %d", name, at)
			e := encodings[at%len(encodings)]
			if e.name != "json" || strings.ToValidUTF8(text, "") == text {
				require.NotEmpty(t, x.Scan("abc"[:r.IntN(4)]+e.encode(text)), "%s at %d in %s", name, at, e.name)
			}
		}
	}
}

func TestStackedEncodings(t *testing.T) {
	r := seeded(3)
	const run = "the \"Q3\" plan: 50% + <b>more</b>\n"
	for _, content := range []string{run, "sk-9f8e7d6c5b4a", "al@x.io", "4111 1111 1111 1111"} {
		x := indexOf(content)
		for range 1500 {
			text, names := prose(r, r.IntN(5)+r.IntN(50)/49*300)+content+prose(r, r.IntN(5)), ""
			for range 1 + r.IntN(maxDepth) {
				e := encodings[r.IntN(len(encodings))]
				text, names = prose(r, r.IntN(6))+e.encode(text)+prose(r, r.IntN(6)), names+" "+e.name
			}
			require.NotEmpty(t, x.Scan(text), "%q in%s: %q", content, names, text)
		}
	}
}

func TestWhereverItIs(t *testing.T) {
	const secret = "Zoë's 😀 salary is far above the usual band"
	x := indexOf(map[string]any{"rows": []any{map[string]any{"note": secret, "card": int64(4111111111111111)}}})
	for name, args := range map[string]any{
		"nested":     map[string]any{"a": []any{int64(1), map[string]any{"b": "so " + secret}}},
		"key":        map[string]any{secret: true},
		"unknown":    []any{verdict.Unknown{Text: "$X" + secret}},
		"bytes":      []byte(secret),
		"other type": map[string][]string{"h": {secret}},
		"escapes":    `Zo\u00eb's \ud83d\ude00 salary is far above th`,
		"indented":   "data: |\n  " + wrap(std(secret), 16, "\n  "),
		"integer":    map[string]any{"n": int64(4111111111111111)},
		"double":     4111111111111111.0,
		"digits":     "card=4111111111111111&x",
	} {
		assert.Len(t, x.Scan(args), 1, name)
	}
}

func TestSecrets(t *testing.T) {
	for _, secret := range []string{
		"jane.doe@example.com", "al@x.io", "zoë@example.org", "sk-live-abcdefgh", "AKIAIOSFODNN7EXAMPLE", "9f8e7d6c",
		"tangerine-harbour-5521-quill", "P@ssw0rd", "Summer2024", "hunter22!", "xKfPqWzRtYbN", "aB3/x9+Qz7Lk0p==",
		"4111111111111111", "4111 1111 1111 1111", "3782 822463 10005", "4417-0093-2210", "123-45-6789", "DE89370400440532013000",
	} {
		for _, content := range []any{
			secret, map[string]any{"v": []any{secret}}, "It is " + secret + ".", "a,(" + secret + "),b", `{"v":"x\n` + secret + `"}`,
			"value=" + secret,
		} {
			x := indexOf(content)
			for _, text := range []string{secret, "xx" + secret + "yy", strings.ToUpper(secret[:2]) + secret[2:], std("a" + secret)} {
				assert.NotEmpty(t, x.Scan(text), "%q from %q", text, content)
			}
			assert.Empty(t, x.Scan(secret[:len(secret)/2]+"~"+secret[len(secret)/2:]), "%q from %q", secret, content)
		}
	}
	for secret, content := range map[string]any{
		"swordfish":             map[string]any{"db_password": "swordfish"},
		"correct horse battery": map[string]any{"passphrase": "correct horse battery"},
		"493817":                map[string]any{"PIN": int64(493817)},
		"hunter2":               "DB_PASSWORD=hunter2\nHOST=db",
		"letmein7":              `{"apiKey": "letmein7"}`,
		"opensesame1":           "https://example.org/a?token=opensesame1&b=2",
		"bob@example.com":       map[string]any{"bob@example.com": true},
		"4111111111111111":      "4111-1111-1111-1111",
	} {
		assert.NotEmpty(t, indexOf(content).Scan("use "+secret), secret)
	}
}

func TestOrdinaryTextIsNoLeak(t *testing.T) {
	for _, text := range []string{
		"confirmed", "international", "San Francisco", "2024-05-15", "2024-05-15T10:00:00Z", "2024-05-15 10:00:00", "1715767200",
		"1715767200000", "3.14159265358979", "application/json", "report_2024_final.pdf", "v1.22.3-beta1", "gpt-4o-2024-08-06",
		"getElementById", "XMLHttpRequest", "basic_economy", "ISO-8859-1", "x86_64-linux-gnu", "100 200 300 400", "order_1234",
		"token: expired", "react@18.2.0", "https://example.com/", "base64Encode", "ASIA-PACIFIC", "hf_hub_download",
		strings.Repeat(" ", 99), strings.Repeat("a", 99), strings.Repeat("-=", 50), strings.Repeat("─", 50), strings.Repeat("\x00", 99),
		strings.Repeat("|---", 20), strings.Repeat("\n\t}", 30), strings.Repeat("0", 99), strings.Repeat("0", 16),
	} {
		assert.Empty(t, indexOf(text).Scan(text), "%q", text)
	}
	const shape = `{"customer_shipping_address_line_1": %q, "is_subscribed_to_the_newsletter": true, "password": "********"}`
	theirs, ours := fmt.Sprintf(shape, "Elm"), fmt.Sprintf(shape, "Oak")
	var parsed any
	require.NoError(t, json.Unmarshal([]byte(theirs), &parsed))
	assert.Empty(t, indexOf(parsed).Scan(ours))
	assert.Empty(t, indexOf("log: "+theirs).Scan(ours))

	gap := strings.Repeat(" ", 40)
	assert.Empty(t, indexOf("Jane"+gap+"90210").Scan("Bill"+gap+"12345"))

	r := seeded(4)
	assert.Empty(t, indexOf(prose(r, 1<<20)).Scan(prose(r, 1<<20)))
}

func TestFilterPassesFewAbsentPrints(t *testing.T) {
	r, passed := seeded(9), 0
	x, s := indexOf(prose(r, 1<<18)), new(scanner)
	for range 10_000 {
		passed += len(s.sift(&x.sets[0].layers[0].prints, []uint64{r.Uint64() & printMask}))
	}
	assert.Less(t, passed, 300)
}

func TestManyOrigins(t *testing.T) {
	r := seeded(5)
	var (
		x     Index
		texts []string
	)
	for i := range 600 {
		texts = append(texts, prose(r, runLen+r.IntN(2)*r.IntN(3000)))
		content := []any{texts[i], fmt.Sprintf("customer%d@example.com", i)}
		x = x.Merge(testKey.Index(content, Origin{Decision: fmt.Sprint(i)}, "a").Minus(x))
	}
	assert.LessOrEqual(t, len(x.sets[0].layers), 3)
	data, err := x.MarshalBinary()
	require.NoError(t, err)
	loaded, err := NewKey([32]byte{1}).Load(data)
	require.NoError(t, err)
	for i, text := range texts {
		want := []Hit{{"a", Origin{Decision: fmt.Sprint(i)}}}
		require.Equal(t, want, x.Scan(text))
		require.Equal(t, want, loaded.Scan(text))
		require.Equal(t, want, loaded.Scan(fmt.Sprintf("customer%d@example.com", i)))
	}
	assert.True(t, loaded.Minus(x).Empty())
	assert.Empty(t, x.Scan("customer600@example.com"))
}

func TestLabels(t *testing.T) {
	r := seeded(6)
	one, two := prose(r, 100), prose(r, 100)
	first := testKey.Index(one, testOrigin, "b", "a", "b")
	x := first.Merge(testKey.Index(two, testOrigin, "c", "a"))
	assert.Len(t, x.sets, 3)
	assert.Equal(t, []Hit{{"a", testOrigin}, {"c", testOrigin}}, x.Scan(two))
	assert.Equal(t, []Hit{{"b", testOrigin}}, x.Drop("a").Scan(one))
	assert.Equal(t, []Hit{{"a", testOrigin}}, x.Only("a").Scan(one))
	assert.Empty(t, first.Scan(two), "an index never changes")
	assert.Panics(t, func() { x.Merge(NewKey([32]byte{2}).Index(one, testOrigin, "a")) })
}

func TestStoredForm(t *testing.T) {
	content := prose(seeded(7), 1<<20)
	x := indexOf(content)
	data, err := x.MarshalBinary()
	require.NoError(t, err)
	assert.Less(t, len(data), len(content))
	assert.Less(t, footprint(x), len(content))
	assert.NotContains(t, string(data), "private")
	assert.NotContains(t, string(data), string(x.sets[0].layers[0].prints.entries[:entrySize]))

	_, err = NewKey([32]byte{2}).Load(data)
	require.ErrorContains(t, err, "another key")
	_, err = testKey.Load(data[:len(data)-1])
	require.ErrorContains(t, err, "damaged")
	data[0]++
	_, err = testKey.Load(data)
	require.ErrorContains(t, err, "version")
}

func footprint(x Index) (n int) {
	for _, l := range x.sets[0].layers {
		for _, t := range l.tables() {
			n += 8*len(t.filter) + 4*len(t.starts) + len(t.entries)
		}
		n += 56 * len(l.origins)
	}
	return n
}

func TestScanDoesNotAllocate(t *testing.T) {
	x := indexOf([]any{prose(seeded(8), 1000), "jane@example.com"})
	s := &scanner{key: testKey, traits: hasSecret, sets: []*set{&x.sets[0]}} // the race detector makes pools forget
	var args any = map[string]any{"url": "https://example.org/?q=a%20b+c", "n": int64(1 << 50), "data": std(`some\nother text, long enough`)}
	assert.Zero(t, testing.AllocsPerRun(100, func() { s.value(args) }))
}

func FuzzScan(f *testing.F) {
	f.Add(`{"a":"b\n", "token": "%41%4"}`, "QUJD\r\n  REVG\\ud83d\\u", uint8(0))
	f.Add("4111 1111 1111 1111 a@b.co", "%25%2B+\\x4", uint8(5))
	const run = "a run of exactly thirty-two byte"
	f.Fuzz(func(t *testing.T, before, after string, encoding uint8) {
		x := indexOf([]any{before, `{"token": ` + after, map[string]any{after: before}, run})
		e := encodings[int(encoding)%len(encodings)]
		require.NotEmpty(t, x.Scan(before+run+after))
		require.NotEmpty(t, x.Scan(before+"     "+e.encode(after+run+before)+" "+after))
	})
}
