package canon

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseKeepsWholeNumbersExact(t *testing.T) {
	for text, want := range map[string]any{
		"0": int64(0), "-7": int64(-7), "2.0": 2.0, "1e3": 1000.0, "0.1": 0.1,
		"9007199254740993":     int64(9007199254740993),
		"9007199254740993.0":   int64(9007199254740993),
		"9.007199254740993e15": int64(9007199254740993),
		"1e19":                 1e19,
		"18446744073709551615": uint64(math.MaxUint64),
		"18446744073709551616": 18446744073709551616.0,
	} {
		got, err := Parse([]byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestParseNamesTheCause(t *testing.T) {
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	for text, want := range map[string]string{
		`{"a":1,"a":2}`:              "a key is repeated at byte 7",
		`{"x":[{"a":1,"\u0061":2}]}`: "a key is repeated at byte 13",
		"\"\xff\"":                   "a string is not UTF-8 at byte 1",
		`{"a":1`:                     "the JSON ends too early at byte 6",
		`{"a":1,}`:                   "invalid JSON: expected a key in double quotes at byte 7",
		`{} {}`:                      "text follows the JSON value at byte 3",
		`1e999`:                      "a number is too large at byte 0",
		strings.Repeat("1", 401):     "a number is longer than 400 characters at byte 0",
		nested(maxJSONDepth + 1):     "nesting is deeper than 200 levels at byte 200",
	} {
		_, err := Parse([]byte(text))
		assert.EqualError(t, err, want)
	}
	_, err := Parse([]byte(nested(maxJSONDepth)))
	assert.NoError(t, err)
}

func TestArgsTakesEveryForm(t *testing.T) {
	want := map[string]any{"n": int64(1)}
	for _, args := range []any{
		`{"n":1}`, []byte(`{"n":1}`), json.RawMessage(` {"n":1} `), map[string]int{"n": 1},
		struct {
			N float64 `json:"n"`
		}{1},
	} {
		_, got, err := Args(args)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, none := range []any{nil, "", json.RawMessage(nil), map[string]any(nil), "null"} {
		raw, got, err := Args(none)
		require.NoError(t, err)
		assert.Equal(t, "{}", string(raw))
		assert.Empty(t, got)
	}
	for _, bad := range []any{"[1]", 7, map[string]any{"n": math.NaN()}, make([]byte, MaxJSONSize+1)} {
		_, _, err := Args(bad)
		assert.Error(t, err)
	}
}

func TestExactKeepsDoubles(t *testing.T) {
	raw, got, err := Exact(map[string]any{
		"rate": 2.0, "n": uint8(2), "by": map[string]float32{"a": 1}, "ids": []string{"x"},
		"at": time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC),
	})
	require.NoError(t, err)
	assert.Equal(t, `{"at":"2027-01-02T03:04:05Z","by":{"a":1.0},"ids":["x"],"n":2,"rate":2.0}`, string(raw))
	assert.Equal(t, map[string]any{
		"rate": 2.0, "n": int64(2), "by": map[string]any{"a": 1.0}, "ids": []any{"x"}, "at": "2027-01-02T03:04:05Z",
	}, got)

	loop := map[string]any{}
	loop["self"] = loop
	_, _, err = Exact(loop)
	assert.ErrorContains(t, err, "nesting")
}

func TestHashIgnoresSpellingOnly(t *testing.T) {
	of := func(tool, text string) uint64 {
		_, args, err := Args(text)
		require.NoError(t, err)
		return Hash(tool, args)
	}
	same := of("t", `{"a":1,"b":["x","y"]}`)
	assert.Equal(t, same, of("t", `{ "b": ["\u0078", "y"], "a": 1.0 }`))
	assert.NotEqual(t, same, of("u", `{"a":1,"b":["x","y"]}`))
	assert.NotEqual(t, same, of("t", `{"a":1,"b":["y","x"]}`))
	assert.NotEqual(t, same, of("t", `{"b":1,"a":["x","y"]}`))
	assert.NotEqual(t, same, of("t", `{"a":"1","b":["x","y"]}`))
}

// FuzzParse holds Parse to encoding/json, which decodes the judged bytes.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-2.5e+3,true,false,null,{}],"b":"\u00e9\ud83d\ude00\n\\\/é"}`, `"\ud83d"`, `"\ud83d\u0041"`,
		`"\u+123"`, `01`, `-`, `1.`, `[1,]`, `[1 2]`, "\"a\nb\"", `tru`, "", "\x00", `"\`, `[1,2,3,4,5,6,7,8,9]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := Parse(data)
		var want any
		if json.Unmarshal(data, &want) != nil || !utf8.Valid(data) {
			require.Error(t, err)
			return
		}
		if err != nil {
			require.Regexp(t, "repeated|deeper|longer", err.Error())
			return
		}
		again, err := json.Marshal(got)
		require.NoError(t, err)
		var rounded any
		require.NoError(t, json.NewDecoder(bytes.NewReader(again)).Decode(&rounded))
		require.Equal(t, want, rounded)
	})
}

func TestLimitsOfJSONFromBothSides(t *testing.T) {
	for cause, text := range map[string]func(more int) string{
		"16 MiB":         func(more int) string { return `{"a":"` + strings.Repeat("x", MaxJSONSize-8+more) + `"}` },
		"400 characters": func(more int) string { return `{"a":0.` + strings.Repeat("1", maxNumberLen-2+more) + `}` },
		"1,000,000":      func(more int) string { return `{"a":[` + strings.Repeat("[],", maxContainers-2+more) + `0]}` },
		"200 levels": func(more int) string {
			return strings.Repeat(`{"a":`, maxJSONDepth+more) + "0" + strings.Repeat("}", maxJSONDepth+more)
		},
	} {
		_, _, err := Args(text(0))
		require.NoError(t, err, cause)
		_, _, err = Args(text(1))
		assert.ErrorContains(t, err, cause)
	}
}

func TestNobodyCanChangeWhatWasJudged(t *testing.T) {
	given := []byte(`{"to":"ada"}`)
	raw, values, err := Args(given)
	require.NoError(t, err)
	clear(given)
	assert.JSONEq(t, `{"to":"ada"}`, string(raw))
	clear(raw[:cap(raw)])
	assert.Equal(t, map[string]any{"to": "ada"}, values)
}

func TestPlainEndFindsEachByteInEachPlace(t *testing.T) {
	for c := range 256 {
		for at := range 19 {
			text := []byte("nineteen plain ones\x00")
			want := 19
			if text[at] = byte(c); !plain[c] {
				want = at
			}
			require.Equal(t, want, plainEnd(string(text), 0), "%q", text)
		}
	}
}
