package canon

import (
	"bytes"
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func requireEncodersBytes(t *testing.T, value any) {
	t.Helper()
	var want bytes.Buffer
	encoder := json.NewEncoder(&want)
	encoder.SetEscapeHTML(false)
	require.NoError(t, encoder.Encode(value))
	got, err := Marshal(value)
	require.NoError(t, err)
	require.Equal(t, want.String(), string(got)+"\n")
}

func TestMarshalSpellsAsTheEncoderDoes(t *testing.T) {
	var deep any = "end"
	for range maxJSONDepth {
		deep = map[string]any{"in": []any{deep}}
	}
	everyByte := map[string]any{}
	for c := range 256 {
		text := string([]byte{'a', byte(c)})
		everyByte[text] = text
	}
	values := []any{
		nil, true, "", "é\u2028<&>", -7, int64(math.MinInt64), uint64(math.MaxUint64), 2.0, 1e21, json.Number("1.0"),
		[]any(nil), []any{}, map[string]any(nil), map[string]any{}, []byte("x"), []string{"y"}, json.RawMessage(`{ "a" : 1 }`),
		time.Unix(0, 0).UTC(), struct{ A any }{map[string]any{"b": 1}}, everyByte, deep,
	}
	for _, value := range values {
		requireEncodersBytes(t, value)
		requireEncodersBytes(t, map[string]any{"z": value, "a": values})
	}
}

func TestMarshalFailsCleanly(t *testing.T) {
	earlier, err := Marshal([]any{"kept"})
	require.NoError(t, err)
	cycle := map[string]any{}
	cycle["a"], cycle["b"] = cycle, cycle
	for _, value := range []any{cycle, []any{1, math.NaN()}, map[string]any{"f": func() {}}} {
		text, err := Marshal(value)
		require.Error(t, err)
		require.Empty(t, text)
		requireEncodersBytes(t, []any{"next", 1.5})
	}
	require.Equal(t, `["kept"]`, string(earlier))
}

func FuzzMarshal(f *testing.F) {
	f.Add("eight by\"tes\\ at a\x1f time é\u2028\xff\ufffd")
	f.Fuzz(func(t *testing.T, text string) { requireEncodersBytes(t, map[string]any{text: []any{text}}) })
}
