package canon

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzFields(f *testing.F) {
	for _, seed := range []string{
		`{}`, ` { "a" : [1, {"b": "}\"]"}] , "c":null } `, `{"a":{"x":1,"x":2}}`, `{"a":1,"a":2}`, `[1]`, `{"a":`, `null`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := Fields(data)
		var want map[string]json.RawMessage
		switch {
		case json.Unmarshal(data, &want) != nil || want == nil:
			require.Error(t, err)
		case err != nil:
			require.Regexp(t, "repeated|UTF-8", err.Error())
		default:
			require.Equal(t, want, got)
		}
	})
}
